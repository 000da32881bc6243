// The form and the answer of whichever view the URL names.

import { client } from "../shared/api.js";
import { drawChart } from "../shared/charts.js";
import { h } from "../shared/dom.js";
import { withDropped } from "../shared/fields.js";
import { questionForm } from "../shared/form.js";
import { answerPanel } from "../shared/panel.js";
import { stated } from "../shared/questions.js";
import { editedSource, setSource, sourceInputs } from "./check.js";
import { fillForm } from "./inputs.js";
import { VIEWS, readState, stateUrl, writeState } from "./location.js";

/** `onState(state)` is called whenever the state changes. `go(changes)` changes it. */
export function workspace(base, onState) {
  let state = readState();
  const form = questionForm((changes) => change(changes, { source: editedSource() }));
  const sources = sourceInputs((source) => change(form.values(), { source }));
  const panel = answerPanel(base, form.markInvalid);
  const ask = h("div.ask", sources, form.node);
  const pageLink = (view, fields) => ({ href: stateUrl({ view, fields, theme: state.theme }) });

  function render(redraw) {
    const question = VIEWS[state.view];
    document.documentElement.dataset.theme = state.theme ?? "auto";
    if (redraw) {
      ask.hidden = !question.inputs.length;
      sources.hidden = state.view !== "check";
      if (!sources.hidden) setSource(state.source);
      if (!ask.hidden) fillForm(form, client(base), state, question);
      panel.run(question, { fields: state.fields, change, pageLink, reach: form.reach, chart: drawChart });
      if (question.takes.includes(state.focus) && !ask.hidden) form.reach(state.focus);
    }
    onState(state);
  }

  function go(changes, redraw = true) {
    state = { ...state, focus: undefined, ...changes };
    writeState(state);
    render(redraw);
  }

  /** What hung on a changed field is dropped, unless `keep` says that the field still means the same. */
  function change(changes, { redraw = true, keep = false, ...others } = {}) {
    const edits = keep ? changes : withDropped(state.fields, changes, panel.resolved());
    go({ fields: stated(Object.entries({ ...state.fields, ...edits })), ...others }, redraw);
  }

  addEventListener("popstate", () => {
    state = readState();
    render(true);
  });
  return { ask, panel, go, start: () => render(true) };
}
