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
import { exportable } from "./export.js";
import { fillForm } from "./inputs.js";
import { VIEWS, readState, stateUrl, writeState } from "./location.js";

/**
 * `onState(state)` is called whenever the state changes, and `visit(changes)` goes to another question.
 * `typed()` is the fields with what the reader has typed and not sent, and `settle()` sends that and waits for
 * its answer.
 */
export function workspace(base, onState) {
  let state = readState();
  // By address: where the reader was in each answer that they left, and what they had typed.
  const left = new Map();
  const here = () => stateUrl({ ...state, theme: undefined });
  const form = questionForm(change, () => (state.view === "check" ? revealCheck() : panel.showIfBelow()));
  const sources = sourceInputs((isNew) => {
    form.send();
    if (isNew) revealCheck();
  });
  const offerDetection = detector(client(base), (machine) => form.send(machine, { keep: true }));
  const views = { ...VIEWS, check: checking(() => state) };
  const panel = answerPanel(base, form.markInvalid);
  const ask = h("div.ask", form.node);
  const pageLink = (view, fields) => ({ href: stateUrl({ view, fields, theme: state.theme }) });

  function announce() {
    document.documentElement.dataset.theme = state.theme ?? "auto";
    onState(state);
  }

  function render() {
    const question = views[state.view];
    const context = { fields: state.fields, change, pageLink, reach: form.reach, chart: drawChart };
    ask.hidden = !question.inputs.length;
    sources.fill(state);
    if (!ask.hidden) fillForm(form, client(base), state, question, state.view === "check" && sources.node);
    if (!ask.hidden) offerDetection(form.node);
    panel.run(exportable(question), context);
    if (question.takes.includes(state.focus) && !ask.hidden) form.reach(state.focus);
    announce();
  }

  function remember() {
    left.set(here(), { place: panel.place(), unsent: ask.hidden ? {} : form.unsent() });
  }

  function go(changes, replace = false, redraw = true) {
    state = { ...state, focus: undefined, ...(state.view === "check" && sources.values()), ...changes };
    writeState(state, replace);
    if (redraw) render();
    else announce();
  }

  function visit(changes) {
    remember();
    form.forget();
    go(changes);
  }

  /** What hung on a changed field is dropped, unless `keep` says that the field still means the same. */
  function withChanges(changes, keep) {
    const edits = keep ? changes : withDropped(state.fields, changes, panel.resolved());
    return stated(Object.entries({ ...state.fields, ...edits }));
  }

  /** With `redraw` false, the answer has already drawn the change. */
  function change(changes, { keep, replace, redraw = true } = {}) {
    remember();
    go({ fields: withChanges(changes, keep) }, replace, redraw);
  }

  function setTheme(theme) {
    state = { ...state, theme };
    writeState(state, true);
    announce();
  }

  const typed = () => withChanges(ask.hidden ? {} : form.unsent());

  async function settle() {
    const hasOutput = state.view === "check" && sources.values().output !== state.output;
    if (hasOutput || (!ask.hidden && Object.keys(form.unsent()).length)) form.send();
    await panel.settled();
    return state;
  }

  /** Brings a check's answer onto the screen, if it starts off it or low down, as on a phone. */
  function revealCheck({ focus = true } = {}) {
    const { top } = panel.node.getBoundingClientRect();
    if (state.view !== "check" || !hasRuns(state) || (top >= 0 && top < innerHeight / 2)) return;
    // The focus follows, which also closes a phone's keyboard.
    if (focus) panel.node.focus({ preventScroll: true });
    panel.node.scrollIntoView();
  }

  addEventListener("popstate", () => {
    remember();
    form.forget();
    // The theme is the reader's choice for the page, and no part of a step.
    const { theme } = state;
    state = readState();
    if (state.theme !== theme) setTheme(theme);
    render();
    const { place, unsent } = left.get(here()) ?? {};
    if (!place) return;
    form.type(unsent);
    panel.restore(place);
    announce();
  });
  return { ask, panel, visit, setTheme, typed, settle, revealCheck, start: render };
}
