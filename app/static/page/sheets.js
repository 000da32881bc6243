// Tables and charts as files, for those that the server does not export.
//
// A sheet is {title, notes, credits}, with `headings` and `rows` of text for a table, or `plan` and `key` for a
// chart. `credits` are {credit, url, licence}.

import { drawAt } from "../shared/chart.js";
import { svg } from "../shared/dom.js";

const WIDTH_PX = 760;
const PAD_PX = 20;
const LINE_PX = 17;
const FONT = "Helvetica, Arial, sans-serif";
// A file has no stylesheet and no dark theme, and drawing programs know neither variables nor color-mix().
const [PAPER, INK, SOFT, ACCENT] = ["#ffffff", "#1d1c19", "#605c53", "#0a6a66"];
const PAINTS = {
  grid: { stroke: "#e2ddd1" },
  axis: { stroke: "#8f8a7e" },
  band: { fill: ACCENT, "fill-opacity": 0.2 },
  dot: { fill: ACCENT },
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

export function asMarkdown({ title, headings, rows, notes, credits }) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  const grid = [
    headings.map(inMarkdown),
    headings.map(() => "---"),
    ...rows.map((row) => row.map(inMarkdown)),
  ];
  const blocks = [
    `### ${inMarkdown(title)}`,
    grid.map(line).join("\n"),
    ...notes.map(inMarkdown),
    madeBy() + (credits.length ? " Data from:" : ""),
    credits.map((credit) => `- ${inMarkdown(credited(credit))}`).join("\n"),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

/** A spreadsheet would run text that starts like a formula. */
function inCsv(cell) {
  const text = typeof cell === "number" ? `${cell}` : oneLine(cell).replace(/^[=+\-@]/, "'$&");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every line is a record, so the date and the credits are columns. The credits are in the first row alone. */
export function asCsv({ headings, rows, credits }) {
  const sources = ["tokcast", ...credits.map(credited)].join("; ");
  const records = [
    [...headings, "Date", "Credits"],
    ...rows.map((row, index) => [...row, today(), index ? "" : sources]),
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

/** `key` is the legend's entries, drawn in a row. */
function keyRow(key, y, measure) {
  let x = 0;
  return key.map(([kind, text]) => {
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
}

export function asSvg({ title, plan, key, notes, credits }) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `12px ${FONT}`;
  const measure = (text) => pen.measureText(text).width;
  const plot = drawAt(plan, WIDTH_PX, measure);
  const [plotTop, keyTop] = [30, plan.height + 50];
  const named = credits.length ? ` Data from ${credits.map(({ credit }) => credit).join("; ")}.` : "";
  const lines = [...notes, madeBy() + named].flatMap((text) => wrapped(text, measure));
  const [width, height] = [WIDTH_PX + 2 * PAD_PX, keyTop + (lines.length + 1) * LINE_PX + 2 * PAD_PX];
  const file = svg(
    "svg",
    { role: "img", width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 12 },
    svg("title", {}, oneLine(title)),
    svg("desc", {}, [oneLine(plan.description), ...credits.map(credited)].join("\n")),
    svg("rect", { width, height, fill: PAPER }),
    svg(
      "g",
      { transform: `translate(${PAD_PX} ${PAD_PX})`, fill: SOFT },
      svg("text", { y: 14, "font-size": 17, "font-weight": 700, fill: INK }, oneLine(title)),
      svg("g", { transform: `translate(0 ${plotTop})` }, [...plot.children]),
      keyRow(key, keyTop, measure),
      lines.map((text, index) => svg("text", { y: keyTop + (index + 1.6) * LINE_PX }, text)),
    ),
  );
  for (const mark of file.querySelectorAll("[class]")) {
    for (const [name, value] of Object.entries(PAINTS[mark.classList[0]] ?? {}))
      mark.setAttribute(name, value);
  }
  return `${new XMLSerializer().serializeToString(file)}\n`;
}
