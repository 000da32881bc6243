// The page's state, kept in its URL.

import { QUESTIONS, address, impliedView, stated, taken } from "../shared/questions.js";
import { accuracy } from "./accuracy.js";
import { check } from "./check.js";
import { OPENING } from "./examples.js";
import { predict } from "./predict.js";

// Chat programs and link shorteners cut longer links. Longer output stays in the browser's history entry.
export const MOST_LINKED_CHARS = 4000;

// A history entry cannot hold a file, so it holds a key to this. A reload forgets them.
const filesByKey = new Map();

export const VIEWS = { ...QUESTIONS, predict, check, accuracy };

/** {view, fields, theme, focus}, and the Check view's `output` and `files`. `focus` is a field to go to. */
export function readState({ search, hash } = location) {
  const given = stated(new URLSearchParams(search));
  const theme = ["light", "dark"].includes(given.theme) ? given.theme : undefined;
  const output = history.state?.output ?? new URLSearchParams(hash.slice(1)).get("output") ?? "";
  const kept = { theme, output, files: filesByKey.get(history.state?.filesKey) ?? [] };
  const named = Object.hasOwn(VIEWS, given.view ?? "") && given.view;
  const view = named || impliedView(given);
  const fields = taken(VIEWS[view], given);
  if (named || Object.keys(fields).length) return { view, fields, ...kept, focus: given.focus };
  return { view: "predict", fields: OPENING.predict, ...kept };
}

export function stateUrl({ view, fields, theme, output }) {
  const linked = view === "check" && output && output.length <= MOST_LINKED_CHARS;
  // The fragment is never sent to a server, so pasted output stays out of logs.
  return address(view, { ...fields, theme }) + (linked ? `#${new URLSearchParams({ output })}` : "");
}

/** Asking the same thing again adds no step to the history, and nor does anything with `replace`. */
export function writeState(state, replace = false) {
  const [url, before] = [stateUrl(state), readState()];
  const { output, files } = state.view === "check" ? state : { output: "", files: [] };
  const sameFiles = files === before.files || !(files.length || before.files.length);
  const filesKey = sameFiles ? history.state?.filesKey : Math.random();
  if (files.length) filesByKey.set(filesKey, files);
  const same = url === stateUrl(before) && output === before.output && sameFiles;
  const write = (kept) => history[same || replace ? "replaceState" : "pushState"](kept, "", url);
  try {
    write({ output, filesKey });
  } catch {
    write(null); // Browsers cap the size of a history entry.
  }
}
