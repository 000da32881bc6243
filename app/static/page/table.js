// A table of figures. When it is narrow, each row becomes a block and its cells carry their own headings.

import { h } from "../shared/dom.js";

/** The first cell names its row, and the others are numbers. */
export function table(label, headings, rows) {
  const cell = (content, column) =>
    column ? h("td", { "data-heading": headings[column] }, content) : h("th", { scope: "row" }, content);
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  return h(
    headings.length > 2 ? "table.folding" : "table",
    { "aria-label": label },
    h("thead", head),
    h("tbody", body),
  );
}
