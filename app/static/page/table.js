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

/** A drawn table as a sheet's. Small print has its own column, so that a figure stands alone, or is `printed` after it. */
export function tableText(node) {
  function parted(cell) {
    const copy = cell.cloneNode(true);
    const notes = [...copy.querySelectorAll(".note")];
    for (const note of notes) note.remove();
    return [copy.textContent, notes.map((note) => note.textContent).join("; ")];
  }
  const [head, ...body] = [...node.rows].map((row) => [...row.cells].map(parted));
  const isNoted = head.map((_, column) => body.some((cells) => cells[column][1]));
  const whole = ([text, note]) => (note ? `${text} (${note})` : text);
  return {
    printed: { headings: head.map(whole), rows: body.map((cells) => cells.map(whole)) },
    headings: head.flatMap(([text], column) => (isNoted[column] ? [text, `${text}: detail`] : [text])),
    rows: body.map((cells) => cells.flatMap((parts, column) => parts.slice(0, isNoted[column] ? 2 : 1))),
  };
}
