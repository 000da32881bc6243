// The server's sentences, in the form's own words.

import { h } from "./dom.js";
import { FIELDS } from "./fields.js";

// The server names a field in backticks (\x60), with its value, or bare. What it quotes is the user's own text.
const MENTION = /("[^"]*"|\x60[^\x60]+\x60|\b[a-z]\w*(?:=[\w.-]*\w|_\w+\b(?!=)))/;
/** What may stand between the entries of a list of machines. It has one group, so `split` keeps it. */
export const BETWEEN_MACHINES =
  /((?:\s*(?:[,;&|/\n]|(?<![a-z])(?:vs\.?|versus|against|and|or)(?![a-z]))\s*)+)/i;
const ANSWERS = { true: "yes", false: "no" };

/** A field that `text` names becomes its label, which the answer's panel links to its control. */
export function sentence(text) {
  return text.split(MENTION).map((part, index) => {
    if (!(index % 2)) return part;
    const bare = part.replaceAll("\x60", "");
    const [name, value] = bare.split(/=(.*)/);
    if (!FIELDS[name]) return bare === part ? part : h("code", bare);
    const { label, menu = ANSWERS } = FIELDS[name];
    const words = [label, value && [label.endsWith("?") ? " " : ": ", menu[value.toLowerCase()] ?? value]];
    return h("a", { "data-field": name, "data-value": value }, "“", words, "”");
  });
}

/** `fullLinks` maps a line to the full prediction of the set-up that it is about. */
export function bullets(lines, kind = "bullets", fullLinks = undefined) {
  const items = [...new Set(lines)].map((line) =>
    h("li", { "data-full": fullLinks?.get(line) }, sentence(line)),
  );
  return items.length > 0 && h(`ul.${kind}`, items);
}

/** What an owner would be misled without. */
export function warnings(lines) {
  return bullets(lines, "warnings");
}

/** In a list, a suggestion replaces only the entry at fault: the given one, or the one that the message quotes. */
function corrected({ field, message, entry }, suggestion, fields) {
  if (field !== "devices") return suggestion;
  const said = entry ?? message.split('"')[1] ?? "";
  // One machine may take several parts of the list, as "RTX 3900, 64GB DDR5" does.
  const parts = fields.devices.split(BETWEEN_MACHINES);
  const words = (text) => text.replace(RegExp(BETWEEN_MACHINES, "gi"), " ").trim();
  for (let first = 0; first < parts.length; first += 2)
    for (let last = first; last < parts.length; last += 2)
      if (parts[first] && words(parts.slice(first, last + 1).join("")) === words(said))
        return parts.toSpliced(first, last - first + 1, suggestion).join("");
  const at = parts.findIndex((part) => part.includes(said));
  return at < 0 ? fields.devices.replace(said, () => suggestion) : parts.with(at, suggestion).join("");
}

/** A problem with a field, and its suggestions as buttons. */
export function explained(problem, { fields, change }) {
  const { field, message, suggestions = [] } = problem;
  // A correction is about the same thing, so what hung on the field stays.
  const use = (text) => () => change({ [field]: corrected(problem, text, fields) }, { keep: true });
  // A suggestion for one entry of `prices` is not a value for the whole field.
  const usable = field in fields && field !== "prices";
  const offer = (text) => {
    if (FIELDS[text.split("=")[0]] && text.includes("=")) return sentence(text); // it is for another field
    return usable ? h("button", { type: "button", onclick: use(text) }, text) : h("code", text);
  };
  const label =
    !problem.entry && FIELDS[field] && h("b", h("a", { "data-field": field }, FIELDS[field].label), ": ");
  return [
    h("p", label, sentence(message.replace(/^(Input|String) should/, "This should"))),
    suggestions.length > 0 && h("div.buttons", h("span.note", "Did you mean"), suggestions.map(offer)),
  ];
}
