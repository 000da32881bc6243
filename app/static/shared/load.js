// A server under a rate of requests: the answer of /capacity with a `request_rate`.

import { copyable, h, section } from "./dom.js";
import { count, dotted, exact, plural, rate, sentences, shortDevice, smallMoney, wait } from "./format.js";
import { COLUMNS, optionList, rowTitle } from "./options.js";
import { figure, fold, openIf, plainFigure, stats, tag } from "./parts.js";

const FIRST_DEVICES = 5;

const perSecond = (requests) => `${exact(requests)} request${requests === 1 ? "" : "s"} a second`;

/** Where the slow end of the range would saturate, the wait has no upper bound. */
function loadedWait(point, key) {
  if (!point?.[key]) return figure(null);
  const { value, low, unit } = wait(point[key]);
  const open = h(
    "span.figure",
    h("span", h("b", rate(value)), ` ${unit}`),
    " ",
    h("span.range", `${rate(low)} or more`),
  );
  return point.may_saturate ? open : figure(wait(point[key]));
}

const tokenCost = ({ cost_per_million_tokens: cost, price }) =>
  cost !== null && smallMoney(cost, price.currency);

export function loadTitle({ deployment: { name, replicas }, request_rate: asked, compared }) {
  if (replicas)
    return [
      `${perSecond(asked)}: `,
      h("em.own-line", `${plural(replicas, "replica")} of ${shortDevice(name)}`),
    ];
  const subject = compared === "devices" ? "These devices" : shortDevice(name);
  return `${subject} cannot serve ${perSecond(asked)} as asked`;
}

/** The server's summary, less what the title and the figures under it say. */
export function loadSummary({ summary, replicas }) {
  const isShown = (line) => replicas && /^(For \d[^:]*$|Expect )/.test(line);
  return sentences(summary)
    .filter((line) => !isShown(line))
    .join(" ");
}

/** The waits are those of each replica, at its share of the rate. */
function loadFigures({ deployment }) {
  const { each, max_request_rate: most } = deployment;
  const cost = tokenCost(deployment);
  const waits = each?.ttft_p50_ms && [
    ["First token", loadedWait(each, "ttft_p50_ms"), "median, with queueing"],
    ["Slowest 1%", loadedWait(each, "ttft_p99_ms"), "of first tokens"],
    ["Each user", figure(each.decode_tps), "writing the reply"],
  ];
  const last = cost
    ? ["A million tokens", plainFigure(cost), "of output"]
    : ["Saturates at", figure(most, "req/s"), "for one replica"];
  return most && stats(...(waits || []), last);
}

const LOAD_COLUMNS = [
  { kind: "replicas", name: "Replicas", width: "56px", cell: (row) => plainFigure(count(row.replicas)) },
  {
    kind: "tokens",
    name: "1M tokens",
    width: "92px",
    cell: (row) =>
      row.price
        ? plainFigure(tokenCost(row), `${smallMoney(row.cost_per_hour, row.price.currency)} an hour`)
        : h("span.note", "No price known"),
  },
  { kind: "wait", name: "Slowest 1%", width: "76px", cell: (row) => loadedWait(row.each, "ttft_p99_ms") },
  { ...COLUMNS.decode, name: "Each user", width: "70px", cell: (row) => figure(row.each.decode_tps) },
  { kind: "most", name: "Saturates", width: "66px", cell: (row) => figure(row.max_request_rate, "req/s") },
];

function deploymentList({ options, compared, replicas }, list) {
  if (options.length < 2) return null;
  const rows = options.map((row) => ({
    ...row,
    isOneLine: !row.replicas,
    why: row.reason,
  }));
  const subjectCell = (row, context) => {
    const { quant, engine } = row.prediction.resolved;
    return [rowTitle(row, context), h("p.note", dotted(quant, engine, row.price?.label))];
  };
  const praise = (row) => row === rows[0] && tokenCost(row) && tag("good", "Cheapest");
  const table = (some) =>
    optionList(some, { ...list, subject: "One replica", columns: LOAD_COLUMNS, subjectCell, praise });
  // Where the size that was given cannot do it, the others are the answer.
  if (compared === "sizes")
    return openIf(!replicas, fold("sizes", `Parallel sizes (${rows.length})`, table(rows)));
  const rest = rows.slice(FIRST_DEVICES);
  return [
    section("By the cost of a token", table(rows.slice(0, FIRST_DEVICES))),
    rest.length > 0 && fold("devices", `Other devices (${rest.length})`, table(rest)),
  ];
}

/** `list` is as for `optionList`. */
export function loadParts(load, list, chart) {
  // Where the machine that was given cannot do it, another size may.
  const { command, replicas, name } = load.replicas ? load.deployment : load.options[0];
  const subject = replicas > 1 ? "each replica" : "it";
  return [
    loadFigures(load),
    chart("load", load),
    replicas &&
      command &&
      section(
        load.replicas ? `Run ${subject}` : `Run ${subject} on ${shortDevice(name)}`,
        copyable(command, "the command"),
      ),
    deploymentList(load, list),
  ];
}
