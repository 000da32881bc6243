// Set-ups side by side: the options of /recommend and /runnable, upgrades, tiers, deployments, and points of /sweep.

import { amount, costs, leftOut, priceTerms, shopLink, systemAmount } from "./costs.js";
import { copyable, h } from "./dom.js";
import { count, dotted, gib, joined, shortDevice } from "./format.js";
import { bullets, explained, sentence, warnings } from "./messages.js";
import { FITS, figure, plainFigure, rangeBar, tag, turnMs, waitFigure, warningsOf } from "./parts.js";

const BASES = { vendor: "vendor's own", estimate: "estimate" };

/** What a list's scores are. Their credits go in the small print. */
export function scoreNote(more = undefined) {
  return h(
    "p.note",
    "A score links public benchmarks on one scale, where the best open model has 100.",
    more,
  );
}

export function memoryCaution({ prediction: { fit }, host_ram_gb: ramGb }) {
  if (fit.reason) return h("p.caution", sentence(fit.reason));
  if (ramGb && fit.verdict !== "overflow") return h("p.caution", `Needs ${ramGb} GB of system RAM`);
  return fit.verdict !== "fits" && h("p.caution", FITS[fit.verdict]?.[1]);
}

/** A floor that only the middle of the range meets. */
function floorCaution({ marginal }, field) {
  return marginal?.includes(field) && h("p.caution", "May be too slow");
}

/** "llama.cpp on CUDA": what the figures need. */
export function software({ engine, backend, prediction }) {
  return [engine || prediction.resolved.engine, backend].filter(Boolean).join(" on ");
}

export function tunedWith({ tuned }) {
  return tuned?.length > 0 && `Tuning chose ${joined(tuned)}.`;
}

/** A wait among other requests is longer than one that is predicted. */
export function isBatched(rows) {
  return rows.some((row) => row.prediction?.resolved.batch > 1);
}

function priceCell(row, { isBrief }) {
  const { price } = row;
  if (!price) return "No price known";
  const whole = systemAmount(row);
  return [
    h("span.amount", price.estimated && "about ", h("b", amount(price)), " ", shopLink(row)),
    " ",
    whole && h("span.whole", `${row.system.estimated ? "about " : ""}${whole} with a PC `),
    priceTerms(price, isBrief),
  ];
}

/** In a brief list, only a score that is not independent says what it is. */
function scoreCell({ quality }, { isBrief }) {
  if (!quality) return h("span.note", "Unscored");
  const basis =
    quality.basis === "independent" ? !isBrief && quality.basis : h("span.caution", BASES[quality.basis]);
  return plainFigure(`${Math.round(quality.score)}`, basis);
}

/**
 * A column has a class, a name, a width where there is room for columns, and `cell(row, list)`. One that `waits`
 * leaves out queueing. Only a `wide` one is drawn for a set-up that does not run, and when narrow it has its own line.
 */
export const COLUMNS = {
  price: { kind: "price.note", name: "Price", width: "22%", wide: true, cell: priceCell },
  score: { kind: "score", name: "Score", width: "80px", cell: scoreCell },
  decode: {
    kind: "decode",
    name: "Decode",
    width: "18%",
    cell: (row, { mostTps, floorTps }) => [
      figure(row.prediction.decode_tps),
      rangeBar(row.prediction.decode_tps, mostTps, floorTps),
      floorCaution(row, "min_decode_tps"),
    ],
  },
  prefill: {
    kind: "prefill",
    name: "Prefill",
    width: "88px",
    cell: (row) => [figure(row.prediction.prefill_tps), floorCaution(row, "min_prefill_tps")],
  },
  wait: {
    kind: "wait",
    name: "First token",
    width: "70px",
    waits: true,
    cell: (row) => waitFigure(row.prediction.cold_ttft_ms),
  },
  turn: {
    kind: "turn",
    name: "Whole reply",
    width: "80px",
    waits: true,
    cell: (row) => waitFigure(row.turn_s && turnMs(row.turn_s)),
  },
};

/** What is said once: the reply's own lines of a `kind`, and those that every row shares. */
function sharedLines(reply, rows, kind) {
  const lists = rows.filter((row) => row.prediction).map((row) => row.prediction[kind]);
  return (lists[0] ?? [])
    .filter((line) => lists.every((list) => list.includes(line)))
    .concat(reply[kind] ?? []);
}

/** `warned` goes beside the headline, and the rest of `said` under the lists. */
export function saidOnce(reply, rows) {
  const said = sharedLines(reply, rows, "assumptions");
  if (rows.some((row) => row.prediction?.decode_tps))
    said.push("“First token” is the wait from a cold cache, with all that is in the context still to read.");
  const reasons = [reply.reason, ...rows.map((row) => row.prediction?.fit.reason)]; // these have their own place
  const left = (lines) => lines.filter((line) => !reasons.includes(line));
  return { said: left(said), warned: left(sharedLines(reply, rows, "warnings")) };
}

/** The assumptions of a row that it shows nowhere else. */
export function ownAssumptions({ assumptions: lines, warnings: warned, fit }, said) {
  return lines.filter((line) => ![...said, ...warned, fit.reason].includes(line));
}

/** What there is to know of a row beyond its cells, as sentences. */
export function notesOf(row, said) {
  const { prediction, price, quality, twins = [], notes = [] } = row;
  const product = price?.product ? ` of ${price.product}` : "";
  const lines = [
    ...notes,
    leftOut(row),
    twins.length && `Much the same, for more: ${twins.join(", ")}.`,
    price?.source && `Price${product} from ${price.source}.`,
    quality && `Scored from ${quality.source} (${quality.date}). ${quality.note ?? ""}`,
    ...ownAssumptions(prediction, said),
  ];
  return lines.filter(Boolean);
}

export function fullLink({ request }, pageLink) {
  return request && h("a.full", pageLink("predict", request), "See the full prediction");
}

function details(row, { said, pageLink }) {
  const command = row.command ?? row.prediction.command;
  return h(
    "details",
    h(
      "summary",
      { title: "Command and notes" },
      h("span", "Command and notes"),
      h("span.unseen", `: ${row.name}`),
    ),
    h(
      "div",
      command && copyable(command, "the command"),
      bullets([...(row.tags?.length ? row.reservations : []), tunedWith(row), ...notesOf(row, said)].filter(Boolean)),
      costs(row),
      fullLink(row, pageLink),
    ),
  );
}

export function rowTitle(row, list) {
  const held = row.tags?.map((text) => tag("warn", text));
  return h("div.tags", h("h4", shortDevice(row.name)), list.praise?.(row), held);
}

/** A row's name, its set-up in a line, and what to beware of. */
export function subjectCell(row, list) {
  const { fit, resolved, decode_tps: decode } = row.prediction;
  const memory = decode && `${count(fit.required_gib)} of ${gib(fit.available_gib)}`;
  const watts = row.power_w ? `${count(Math.round(row.power_w))} W` : null;
  const whole = (text) => text?.replaceAll(" ", "\u00a0");
  const facts = dotted(resolved.quant, row.engine && software(row), row.note, whole(memory), whole(watts));
  return [rowTitle(row, list), h("p.note", facts), memoryCaution(row)];
}

function optionRow(row, list) {
  const { prediction, error, why, reservations } = row;
  const explain = (problem) => explained({ ...problem, field: "devices", entry: row.value }, list);
  const reason = why && h("p.why", sentence(why));
  if (!prediction || row.isOneLine)
    return h(
      "li.option",
      rowTitle(row, list),
      error ? h("div.caution.wide", error.errors.map(explain)) : h("div.brief", reason, list.footer?.(row)),
    );
  const cell = ({ kind, name, wide, cell: fill }) =>
    (wide || prediction.decode_tps) &&
    h(`div.${kind}${wide ? ".whole-line" : ""}`, h("span.cell-name", `${name} `), fill(row, list));
  const isSaid = (line) => list.warned.includes(line) || why?.includes(line);
  // A row's tags stand for its reservations, which are then among its notes.
  const held = !row.tags?.length && reservations?.filter((line) => !isSaid(line)).join(" ");
  return h(
    "li.option",
    h("div.what", (list.subjectCell ?? subjectCell)(row, list)),
    list.columns.map(cell),
    reason,
    held && h("p.why", sentence(held)),
    warnings(warningsOf(prediction).filter((line) => !isSaid(line))),
    list.footer?.(row),
    details(row, list),
  );
}

/**
 * `list` has the answer's context, its `columns`, and what `saidOnce` gives. It may have `floorTps`, `praise(row)`,
 * `footer(row)`, `isBrief`, and the first column's `subject`, `subjectWidth` and `subjectCell(row, list)`.
 */
export function optionList(rows, list) {
  const { columns, subject = "Device", subjectWidth = "minmax(0, 1fr)" } = list;
  const mostTps = Math.max(list.floorTps ?? 0, ...rows.map((row) => row.prediction?.decode_tps?.high ?? 0));
  const waits = columns.filter((column) => column.waits).map(({ name }) => `“${name}”`);
  const node = h(
    "div",
    h(
      "div.columns",
      { "aria-hidden": "true" },
      [subject, ...columns.map(({ name }) => name)].map((name) => h("span", name)),
    ),
    h(
      "ol.options",
      rows.map((row) => optionRow(row, { ...list, mostTps })),
    ),
    waits.length > 0 &&
      isBatched(rows) &&
      h("p.note.under", `${joined(waits)} ${waits.length > 1 ? "leave" : "leaves"} out queueing.`),
  );
  node.style.setProperty("--columns", [subjectWidth, ...columns.map(({ width }) => width)].join(" "));
  return node;
}
