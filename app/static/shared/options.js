// Set-ups side by side. A row is an option of /recommend or /runnable, or a point of /sweep.

import { copyable, h, outsideLink } from "./dom.js";
import { count, dotted, gib, money, month, shortDevice } from "./format.js";
import { bullets, explained, sentence, warnings } from "./messages.js";
import { FITS, figure, rangeBar, waitFigure, warningsOf } from "./parts.js";

export function amount(price) {
  return money(price.amount, price.currency);
}

/** What a price is: new or used, card or whole machine, street or launch, and its date. */
export function priceTerms({ condition, what, count: units, kind, date, in_stock, verified, ...price }) {
  const thing = (what === "machine" ? "whole machine" : what) + (units > 1 ? "s" : "");
  const extra = (cost, name) => cost && `with ${money(cost, price.currency)} of ${name}`;
  return [
    [units > 1 && units, condition, thing].filter(Boolean).join(" "),
    !condition && "new or used unstated",
    `${kind} price`,
    date ? month(date).replace(" ", "\u00a0") : "undated",
    extra(price.pc_amount, "PC"),
    extra(price.ram_amount, "RAM"),
    !in_stock && "out of stock",
    !verified && "unverified",
  ]
    .filter(Boolean)
    .join(", ");
}

export function leftOut({ not_included: items }) {
  return items?.length > 0 && `Not in the price: ${items.join(", ")}.`;
}

export function shopLink({ price, name }) {
  const link = outsideLink(price?.url, "Shop", "nofollow sponsored");
  link?.setAttribute("aria-label", `Shop for ${name}`);
  return link;
}

export function memoryCaution({ prediction: { fit }, host_ram_gb: ramGb }) {
  if (fit.reason) return h("p.caution", sentence(fit.reason));
  if (ramGb && fit.verdict !== "overflow") return h("p.caution", `Needs ${ramGb} GB of system RAM`);
  return fit.verdict !== "fits" && h("p.caution", FITS[fit.verdict]?.[1]);
}

/** A floor that only the middle of the range meets. */
export function floorCaution({ marginal }, field = "min_decode_tps") {
  return marginal?.includes(field) && h("p.caution", "May be too slow");
}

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

function details(row, { said, pageLink }) {
  const { prediction, price, twins = [], notes = [] } = row;
  const product = price?.product ? ` of ${price.product}` : "";
  const lines = [
    ...notes,
    leftOut(row),
    twins.length && `Much the same, for more: ${twins.join(", ")}.`,
    price?.source && `Price${product} from ${price.source}.`,
    ...ownAssumptions(prediction, said),
  ];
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
      prediction.command && copyable(prediction.command, "the command"),
      bullets(lines.filter(Boolean)),
      h("a.full", pageLink("predict", row.request), "See the full prediction"),
    ),
  );
}

function priceCell(row) {
  const { price } = row;
  if (!price) return h("p.price.note", "No price known");
  const terms = h(price.kind === "street" ? "span" : "span.caution", priceTerms(price));
  return h("p.price.note", h("span.amount", h("b", amount(price)), " ", shopLink(row)), " ", terms);
}

function optionRow(row, list) {
  const { prediction } = row;
  const title = h("div.tags", h("h4", shortDevice(row.name)), list.praise?.(row));
  if (!prediction) {
    const explain = (error) => explained({ ...error, field: "devices", entry: row.value }, list);
    return h("li.option", title, h("div.caution.wide", row.error.errors.map(explain)));
  }
  const { fit, resolved, decode_tps: decode } = prediction;
  const cell = (kind, name, ...content) => h(`div.${kind}`, h("span.cell-name", `${name} `), content);
  const memory = decode && `${count(fit.required_gib)} of ${gib(fit.available_gib)}`;
  const facts = dotted(resolved.quant, row.note, memory, row.power_w && `${Math.round(row.power_w)} W`);
  return h(
    "li.option",
    h("div.what", title, h("p.note", facts), memoryCaution(row)),
    list.priced && priceCell(row),
    decode && [
      cell(
        "decode",
        "Decode",
        figure(decode),
        rangeBar(decode, list.mostTps, list.floorTps),
        floorCaution(row),
      ),
      cell("prefill", "Prefill", figure(prediction.prefill_tps), floorCaution(row, "min_prefill_tps")),
      cell("wait", "First token", waitFigure(prediction.cold_ttft_ms)),
    ],
    warnings(warningsOf(prediction).filter((line) => !list.warned.includes(line))),
    list.footer?.(row),
    details(row, list),
  );
}

/**
 * `list` has the answer's context, and what `saidOnce` gives. It may have `floorTps`, `praise(row)`,
 * `footer(row)`, and `priced`, which keeps the price column even where no row has one.
 */
export function optionList(rows, list, subject = "Device") {
  const priced = list.priced ?? rows.some((row) => row.price);
  const mostTps = Math.max(list.floorTps ?? 0, ...rows.map((row) => row.prediction?.decode_tps?.high ?? 0));
  const columns = [subject, priced && "Price", "Decode, range", "Prefill", "First token"].filter(Boolean);
  return h(
    priced ? "div.priced" : "div",
    h(
      "div.columns",
      { "aria-hidden": "true" },
      columns.map((name) => h("span", name)),
    ),
    h(
      "ol.options",
      rows.map((row) => optionRow(row, { ...list, priced, mostTps })),
    ),
  );
}
