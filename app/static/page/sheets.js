// Tables and charts as files, for those that the server does not export.
//
// A sheet is {title, notes, credits}, with `headings` and `rows` of text for a table, or `plan` and `key` for a
// chart, or both. `credits` are {credit, url, licence}. A table's `printed` are its headings and rows for Markdown,
// where those differ.

import { drawAt } from "../shared/chart.js";
import { svg } from "../shared/dom.js";

const WIDTH_PX = 760;
const PAD_PX = 20;
const LINE_PX = 17;
const MOST_PRINTED_CREDITS = 8; // more would dwarf a chart
const FONT = "Helvetica, Arial, sans-serif";
// A file has no stylesheet and no dark theme, and drawing programs know neither variables nor color-mix().
const [PAPER, INK, SOFT, ACCENT] = ["#ffffff", "#1d1c19", "#605c53", "#0a6a66"];
const PAINTS = {
  grid: { stroke: "#e2ddd1" },
  axis: { stroke: "#8f8a7e" },
  band: { fill: ACCENT, "fill-opacity": 0.2 },
  dot: { fill: ACCENT },
  weights: { fill: ACCENT },
  projector: { fill: "#1d6b34" },
  draft: { fill: "#8a4c00" },
  cache: { fill: "#df9a2b" },
  recurrent: { fill: "#7f62b3" },
  buffers: { fill: "#8f8a7e" },
  host: { fill: ACCENT, "fill-opacity": 0.35 },
  floor: { stroke: INK, "stroke-dasharray": "4 4" },
  cloud: { fill: "none", stroke: ACCENT, "stroke-width": 3.5, "stroke-linecap": "round", opacity: 0.45 },
};

/** The reader's own date, as 2026-12-31. */
export function today() {
  const now = new Date();
  return new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

const oneLine = (text) => `${text ?? ""}`.replace(/[\s\p{Cc}]+/gu, " ").trim();
const madeBy = () => `Made with tokcast on ${today()}.`;

function credited({ credit, url, licence }) {
  return [credit, licence && `licence: ${licence}`, url].filter(Boolean).join(", ");
}

/** Nothing in `text` can start a link, a tag, emphasis or a new cell. */
function inMarkdown(text) {
  return oneLine(text).replace(/[\\`*_[\]<>|&~$]/g, "\\$&");
}

export function asMarkdown({ title, notes, credits, printed, ...table }) {
  const { headings, rows } = printed ?? table;
  const line = (cells) => `| ${cells.join(" | ")} |`;
  const grid = [
    headings.map(inMarkdown),
    headings.map((_, column) => (rows.every((row) => typeof row[column] === "number") ? "---:" : "---")),
    ...rows.map((row) => row.map(inMarkdown)),
  ];
  const blocks = [
    `### ${inMarkdown(title)}`,
    grid.map(line).join("\n"),
    ...notes.map(inMarkdown),
    madeBy() + (credits.length ? ` Data from ${inMarkdown(credits.map(credited).join("; "))}` : ""),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

/** A spreadsheet would run text that starts like a formula. */
function inCsv(cell) {
  const text = typeof cell === "number" ? `${cell}` : oneLine(cell).replace(/^[=+\-@]/, "'$&");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every line is a record, so the date, notes and credits are columns. The last two are in the first row alone. */
export function asCsv({ title, headings, rows, notes, credits }) {
  const sources = ["tokcast", ...credits.map(credited)].join("; ");
  const about = [`${title}.`, ...notes].join(" ");
  const records = [
    [...headings, "Date", "About", "Credits"],
    ...rows.map((row, index) => [...row, today(), ...(index ? ["", ""] : [about, sources])]),
  ];
  return records.map((record) => `${record.map(inCsv).join(",")}\r\n`).join("");
}

function wrapped(text, measure) {
  const lines = [];
  for (const word of oneLine(text).split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && measure(longer) <= WIDTH_PX) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** `key` is the legend's entries. Gives their marks, and the baseline of their last line. */
function keyRows(key, top, measure) {
  let [x, y] = [0, top];
  const marks = key.map(([kind, text]) => {
    if (x + measure(text) + 20 > WIDTH_PX) [x, y] = [0, y + LINE_PX];
    const left = x;
    x += measure(text) + 40;
    const swatch =
      kind === "floor"
        ? svg("line", { class: kind, x1: left, x2: left + 14, y1: y - 4, y2: y - 4 })
        : svg("rect", {
            class: kind,
            x: left + 4,
            y: y - 9,
            width: 10,
            height: 10,
            rx: kind === "dot" ? 5 : 2,
          });
    return [swatch, svg("text", { x: left + 20, y }, text)];
  });
  return [marks, y];
}

export function asSvg({ title, plan, key, notes, credits }) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `12px ${FONT}`;
  const measure = (text) => pen.measureText(text).width;
  const plot = drawAt(plan, WIDTH_PX, measure);
  const plotTop = 30;
  const [keyMarks, keyEnd] = keyRows(key, plan.height + 50, measure);
  const sources =
    credits.length > MOST_PRINTED_CREDITS
      ? `${credits.length} public sources, each credited in this file's description and in tokcast's Accuracy view`
      : credits.map(({ credit }) => credit).join("; ");
  const named = sources && ` Data from ${sources}.`;
  const lines = [...notes, madeBy() + named].flatMap((text) => wrapped(text, measure));
  const [width, height] = [WIDTH_PX + 2 * PAD_PX, keyEnd + (lines.length + 1) * LINE_PX + 2 * PAD_PX];
  const titleSize = Math.min(17, (11 * WIDTH_PX) / measure(oneLine(title))); // a long one shrinks to fit
  const file = svg(
    "svg",
    { role: "img", width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 12 },
    svg("title", {}, oneLine(title)),
    svg("desc", {}, [oneLine(plan.description), ...credits.map(credited)].join("\n")),
    svg("rect", { width, height, fill: PAPER }),
    svg(
      "g",
      { transform: `translate(${PAD_PX} ${PAD_PX})`, fill: SOFT },
      svg(
        "text",
        { y: 14, "font-size": titleSize.toFixed(1), "font-weight": 700, fill: INK },
        oneLine(title),
      ),
      svg("g", { transform: `translate(0 ${plotTop})` }, [...plot.children]),
      keyMarks,
      lines.map((text, index) => svg("text", { y: keyEnd + (index + 1.6) * LINE_PX }, text)),
    ),
  );
  for (const mark of file.querySelectorAll("[class]")) {
    for (const [name, value] of Object.entries(PAINTS[mark.classList[0]] ?? {}))
      mark.setAttribute(name, value);
  }
  return `${new XMLSerializer().serializeToString(file)}\n`;
}
