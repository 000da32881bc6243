// Set-ups side by side: a list of rows, and price against speed. A row is an option of /recommend or
// /runnable, or a point of /sweep.

import { chart, legend, linearAxis, logAxis } from "./chart.js";
import { floorLine } from "./curve.js";
import { copyable, h, outsideLink, section, svg } from "./dom.js";
import { dotted, gib, money, month, range, rate, shortDevice } from "./format.js";
import { bullets, figure, fitTag, rangeBar, tag, waitFigure } from "./parts.js";

export function amount(price) {
  return money(price.amount, price.currency);
}

/** What a price is: new or used, card or whole machine, street or launch, and its date. */
export function priceTerms({ condition, what, count, kind, date, in_stock, verified, ...price }) {
  const thing = (what === "machine" ? "whole machine" : what) + (count > 1 ? "s" : "");
  const extra = (cost, name) => cost && `with ${money(cost, price.currency)} of ${name}`;
  return [
    [count > 1 && count, condition, thing].filter(Boolean).join(" "),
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

export function shopLink({ price, name }) {
  const link = outsideLink(price?.url, "Shop", "nofollow sponsored");
  link?.setAttribute("aria-label", `Shop for ${name}`);
  return link;
}

export function cautions({ prediction, host_ram_gb, marginal }) {
  const floors = marginal?.map((field) => (field.includes("prefill") ? "prefill" : "speed"));
  return [
    host_ram_gb ? tag("warn", `Needs ${host_ram_gb} GB of RAM`) : prediction.fit.verdict !== "fits" && fitTag(prediction.fit),
    floors?.map((floor) => tag("warn", `May miss your ${floor}`)),
  ];
}

/** The assumptions that every row shares are said once, under the list. */
export function sharedAssumptions(rows) {
  const lists = rows.filter((row) => row.prediction).map((row) => row.prediction.assumptions);
  return (lists[0] ?? []).filter((line) => lists.every((list) => list.includes(line)));
}

function details(row, { said, pageLink }) {
  const { prediction, price, not_included: missing = [], twins = [], notes = [] } = row;
  const lines = [
    ...notes,
    missing.length && `Not in the price: ${missing.join(", ")}.`,
    twins.length && `Much the same, for more: ${twins.join(", ")}.`,
    price?.source && `Price${price.product ? ` of ${price.product}` : ""} from ${price.source}.`,
    ...prediction.assumptions.filter((line) => !said.includes(line)),
  ];
  return h(
    "details",
    h("summary", prediction.command ? "Command and notes" : "Why", h("span.unseen", `: ${row.name}`)),
    h(
      "div",
      prediction.command && copyable(prediction.command, "the command"),
      bullets(lines.filter(Boolean)),
      h("a", pageLink("predict", row.request), "See the full prediction"),
    ),
  );
}

function optionRow(row, list) {
  const { prediction, price } = row;
  const title = h("h4", shortDevice(row.name));
  if (!prediction) {
    return h("li.option", h("div.what", title, h("div.tags", tag("bad", "No answer")), h("p.note", row.error.detail)));
  }
  const { fit, resolved, decode_tps: decode } = prediction;
  const cell = (kind, name, ...content) => h(`div.${kind}`, h("span.cell-name", `${name} `), content);
  const memory = decode && `${gib(fit.required_gib).slice(0, -4)} of ${gib(fit.available_gib)}`;
  return h(
    "li.option",
    h(
      "div.what",
      title,
      h("p.note", dotted(resolved.quant, row.note, memory, row.power_w && `${Math.round(row.power_w)} W`)),
      h("div.tags", list.praise?.(row), cautions(row)),
    ),
    list.priced && h("p.price.note", price ? [h("b", amount(price)), " ", priceTerms(price), " ", shopLink(row)] : "No price known"),
    decode && [
      cell("decode", "Decode", figure(decode), rangeBar(decode, list.mostTps, list.floorTps)),
      cell("prefill", "Prefill", figure(prediction.prefill_tps)),
      cell("wait", "First token, cold", waitFigure(prediction.cold_ttft_ms)),
    ],
    list.footer?.(row),
    details(row, list),
  );
}

/** `list` has `said` (assumptions shown elsewhere), `pageLink`, and optionally `floorTps`, `praise(row)`, `footer(row)`. */
export function optionList(rows, list, subject = "Device") {
  const priced = rows.some((row) => row.price);
  const mostTps = Math.max(list.floorTps ?? 0, ...rows.map((row) => row.prediction?.decode_tps?.high ?? 0));
  const columns = [subject, priced && "Price", "Decode, with range", "Prefill", "First token, cold"].filter(Boolean);
  return h(
    priced ? "div.priced" : "div",
    h("div.columns", { "aria-hidden": "true" }, columns.map((name) => h("span", name))),
    h("ol.options", rows.map((row) => optionRow(row, { ...list, priced, mostTps }))),
  );
}

const MARKS = {
  dot: "Nothing cheaper is as fast",
  other: "Something cheaper is as fast",
  hollow: "Launch price: today's may be far higher",
};

export function priceChart(rows, floorTps) {
  const shown = rows.filter((row) => row.price?.amount > 0 && row.prediction?.decode_tps);
  if (shown.length < 2) return null;
  const speed = (row) => row.prediction.decode_tps;
  const street = shown.filter((row) => row.price.kind === "street");
  const beats = (a, b) => a.price.amount < b.price.amount && speed(a).value >= speed(b).value;
  const beaten = (row) => row.unbeaten === false || street.some((other) => beats(other, row));
  const kind = (row) => (street.includes(row) ? (beaten(row) ? "other" : "dot") : "hollow");
  const tell = (row) => `${row.name}: ${amount(row.price)}, ${rate(speed(row).value)} tok/s (${range(speed(row))})`;
  function marks(plot) {
    const { x, y, avoid, label } = plot;
    const at = (row) => [x(row.price.amount), y(speed(row).value)];
    shown.forEach((row) => avoid(...at(row)));
    const whisker = (row) => {
      const [x1] = at(row);
      return svg("line", { class: "whisker", x1, x2: x1, y1: y(speed(row).low), y2: y(speed(row).high) });
    };
    const dot = (row) => svg("circle", { class: kind(row), cx: at(row)[0], cy: at(row)[1], r: 5 }, svg("title", {}, tell(row)));
    function name(row) {
      const whole = shortDevice(row.name);
      const brief = whole.replace(/ ?\(.*?\)|\b(Radeon|RTX|Ryzen|Tesla) /g, "");
      return label(...at(row), [whole, brief], kind(row) === "other" ? "minor" : "label");
    }
    // The best buys get the first choice of room for their names.
    const byMerit = [...shown].sort((a, b) => beaten(a) - beaten(b));
    return [shown.map(whisker), floorLine(plot, floorTps), shown.map(dot), byMerit.map(name)];
  }
  const prices = shown.map((row) => row.price.amount);
  const [least, most] = [Math.min(...prices), Math.max(...prices)];
  const cost = (value) => money(value, shown[0].price.currency);
  const kinds = Object.entries(MARKS).filter(([mark]) => shown.some((row) => kind(row) === mark));
  return section(
    "Price against speed",
    chart({
      xAxis: most / least > 1.5 ? logAxis("Price, on a log scale", prices, cost) : linearAxis("Price", most, cost),
      yAxis: linearAxis("Decode, tok/s", Math.max(...shown.map((row) => speed(row).high)), rate),
      marks,
      height: 300,
      description: `Price against decode speed. ${shown.map(tell).join("; ")}.`,
    }),
    legend([...kinds, ["band", "Likely range"], ...(floorTps ? [["floor", `Your ${rate(floorTps)} tok/s`]] : [])]),
  );
}
