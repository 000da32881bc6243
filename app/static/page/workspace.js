// The form and the answer of whichever view the URL names.

import { client } from "../shared/api.js";
import { drawChart } from "../shared/charts.js";
import { h } from "../shared/dom.js";
import { withDropped } from "../shared/fields.js";
import { questionForm } from "../shared/form.js";
import { answerPanel } from "../shared/panel.js";
import { stated } from "../shared/questions.js";
import { checking, hasRuns } from "./check.js";
import { sourceInputs } from "./check-sources.js";
import { detector } from "./detect.js";
import { fillForm } from "./inputs.js";
import { VIEWS, readState, stateUrl, writeState } from "./location.js";

/** `onState(state)` is called whenever the state changes. `go(changes)` changes it. */
export function workspace(base, onState) {
  let state = readState();
  const form = questionForm((changes) => change(changes, state.view === "check" ? sources.values() : {}));
  const sources = sourceInputs((isNew) => {
    form.send();
    if (isNew) revealCheck();
  });
  const useMachine = (machine) => change({ ...form.values(), ...machine }, { keep: true });
  const offerDetection = detector(client(base), useMachine);
  const views = { ...VIEWS, check: checking(() => state) };
  const panel = answerPanel(base, form.markInvalid);
  const ask = h("div.ask", form.node);
  const pageLink = (view, fields) => ({ href: stateUrl({ view, fields, theme: state.theme }) });

  function render(redraw) {
    const question = views[state.view];
    document.documentElement.dataset.theme = state.theme ?? "auto";
    if (redraw) {
      ask.hidden = !question.inputs.length;
      sources.fill(state);
      if (!ask.hidden) fillForm(form, client(base), state, question, state.view === "check" && sources.node);
      if (!ask.hidden) offerDetection(form.node);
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

  /** Brings a check's answer onto the screen, if it starts off it or low down, as on a phone. */
  function revealCheck({ focus = true } = {}) {
    const { top } = panel.node.getBoundingClientRect();
    if (state.view !== "check" || !hasRuns(state) || (top >= 0 && top < innerHeight / 2)) return;
    // The focus follows, which also closes a phone's keyboard.
    if (focus) panel.node.focus({ preventScroll: true });
    panel.node.scrollIntoView();
  }

  // A menu or a suggestion asks too, but then the reader has not finished with the form.
  form.node.addEventListener("click", ({ target }) => target.matches(".primary") && revealCheck());
  addEventListener("popstate", () => {
    state = readState();
    render(true);
  });
  return { ask, panel, go, revealCheck, start: () => render(true) };
}
