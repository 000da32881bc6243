// "Export": one folded control under an answer, with a line for each of its tables and charts.

import { ApiError } from "../shared/api.js";
import { h, show } from "../shared/dom.js";
import { fold } from "../shared/parts.js";
import { stated } from "../shared/questions.js";
import { memorySheets } from "./answer-sheets.js";
import { servedSheets } from "./served-sheets.js";
import { asCsv, asMarkdown, asSvg, today } from "./sheets.js";

const FORMATS = {
  markdown: { label: "Markdown", ending: "md", type: "text/markdown", write: asMarkdown },
  csv: { label: "CSV", ending: "csv", type: "text/csv", write: asCsv },
  svg: { label: "SVG", ending: "svg", type: "image/svg+xml", write: asSvg },
};
const MOST_NAME_CHARS = 80;
const KEPT_MS = 60_000; // a browser may ask where to save before it reads the file

function fileName(words, ending) {
  const slug =
    words
      .filter(Boolean)
      .join(" ")
      .toLowerCase()
      .match(/[a-z\d]+(\.\d+)?/g) ?? [];
  return `${["tokcast", ...slug].join("-").slice(0, MOST_NAME_CHARS)}-${today()}.${ending}`;
}

function download(text, name, type) {
  // Without the mark, Excel reads a CSV in the system's old code page.
  const mark = type === "text/csv" && !text.startsWith("\ufeff") ? "\ufeff" : "";
  const url = URL.createObjectURL(new Blob([mark, text], { type: `${type};charset=utf-8` }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEPT_MS);
}

/** `sheets()` gives what there is to save. A sheet that the server writes has `formats` and `fetch(format)`. */
function exportControl(sheets, subject) {
  const said = h("p.note", { role: "status" });
  async function save(index, format) {
    // Afresh, as a chart may have been redrawn since the list was.
    const sheet = sheets()[index];
    const { ending, type, write } = FORMATS[format];
    const name = fileName([subject, sheet.name], ending);
    said.textContent = "Saving…";
    try {
      download(sheet.fetch ? await sheet.fetch(format) : write(sheet), name, type);
      said.textContent = `Saved as ${name}.`;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      said.textContent = `It could not be saved. ${error.message}`;
    }
  }
  function line(
    { name, rows, plan, formats = [...(rows ? ["markdown", "csv"] : []), ...(plan ? ["svg"] : [])] },
    index,
  ) {
    const button = (format) =>
      h(
        "button",
        { type: "button", onclick: () => save(index, format) },
        h("span.unseen", `${name} as `),
        FORMATS[format].label,
      );
    return h("li", h("span", name), h("div.buttons", formats.map(button)));
  }
  const lines = sheets().map(line);
  show(said, "Each file carries its date and its credits.");
  return lines.length > 0 && fold("export", "Export", h("ul.exports", lines), said);
}

const exportables = new WeakMap();

/**
 * `question`, with the control at the end of its answer. The server writes the sheets of the calls that `ask` made.
 * `question.sheets(reply, parts)` adds those that the page writes, and `parts` are the answer's elements.
 */
export function exportable(question) {
  if (exportables.has(question)) return exportables.get(question);
  const served = new WeakMap();
  async function ask(call, asked, ...rest) {
    const sheets = [];
    async function noted(route, fields, body) {
      const reply = await call(route, fields, body);
      const fetch = (more) => call(route, stated(Object.entries({ ...fields, ...more })), body);
      sheets.push(...servedSheets(route, reply, fetch, asked));
      return reply;
    }
    const reply = await question.ask(noted, asked, ...rest);
    served.set(reply, [...sheets]);
    return reply;
  }
  function answer(reply, context) {
    const parts = [question.answer(reply, context)].flat(Infinity).filter(Boolean);
    const sheets = () => [...served.get(reply), ...(question.sheets ?? memorySheets)(reply, parts)];
    const control = exportControl(sheets, context.fields.model ?? context.fields.device);
    // A long list of credits is the page's small print, and stays last.
    const last = parts.at(-1).matches(".last") && parts.pop();
    return [parts, control, last];
  }
  exportables.set(question, { ...question, ask, answer });
  return exportables.get(question);
}
