// The page's state, kept in its URL.

import { QUESTIONS, address, impliedView, stated, taken } from "../shared/questions.js";
import { accuracy } from "./accuracy.js";
import { buy } from "./buy.js";
import { check } from "./check.js";
import { OPENING } from "./examples.js";
import { predict } from "./predict.js";

// Chat programs and link shorteners cut longer links. Longer output stays in the browser's history entry.
const MOST_LINKED_CHARS = 4000;

export const VIEWS = { ...QUESTIONS, predict, buy, check, accuracy };

/** {view, fields, theme, source, focus}. `source` is the Check view's text or file, and `focus` a field to go to. */
export function readState({ search, hash } = location) {
  const given = stated(new URLSearchParams(search));
  const theme = ["light", "dark"].includes(given.theme) ? given.theme : undefined;
  const source = history.state?.source ?? new URLSearchParams(hash.slice(1)).get("output") ?? "";
  const named = Object.hasOwn(VIEWS, given.view ?? "") && given.view;
  const view = named || impliedView(given);
  const fields = taken(VIEWS[view], given);
  if (named || Object.keys(fields).length) return { view, fields, theme, source, focus: given.focus };
  return { view: "predict", fields: OPENING.predict, theme, source };
}

export function stateUrl({ view, fields, theme, source }) {
  const linked =
    view === "check" && source && typeof source === "string" && source.length <= MOST_LINKED_CHARS;
  // The fragment is never sent to a server, so pasted output stays out of logs.
  return address(view, { ...fields, theme }) + (linked ? `#${new URLSearchParams({ output: source })}` : "");
}

/** Asking the same thing again adds no step to the history. */
export function writeState(state) {
  const [url, before] = [stateUrl(state), readState()];
  const source = state.view === "check" ? state.source : "";
  const same = url === stateUrl(before) && source === before.source;
  const write = (kept) => history[same ? "replaceState" : "pushState"](kept, "", url);
  try {
    write({ source });
  } catch {
    write(null); // Browsers cap the size of a history entry.
  }
}
