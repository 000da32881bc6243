// The sheets of a prediction and of a check. See sheets.js.

import { linearAxis } from "../shared/chart.js";
import { svg } from "../shared/dom.js";
import { count, dotted, gib, rigName } from "../shared/format.js";
import { memoryParts, setupLine } from "../shared/parts.js";
import { FIGURES } from "./check-figures.js";
import { KINDS, sayings } from "./check-run.js";

const RANGES = "Predictions are medians. Each range, from low to high, should hold 8 runs in 10.";

const figure = (value) => (Number.isFinite(value) ? +value.toPrecision(value < 1000 ? 3 : 6) : "");
const predicted = (value) => (Number.isFinite(value) ? +value.toPrecision(3) : "");

/** Those who measured the runs nearest to these predictions. */
function nearestCredits(predictions) {
  const runs = predictions.flatMap((prediction) => prediction?.evidence.runs ?? []);
  return [...new Map(runs.map(({ credit, url }) => [credit, { credit, url }])).values()];
}

/** The memory bar, on an axis. What is in system RAM starts where the device's memory ends. */
function memoryChart(fit) {
  const parts = memoryParts(fit);
  let usedGib = 0;
  const blocks = parts.map(([kind, , size]) => {
    const from = kind === "host" ? Math.max(usedGib, fit.available_gib) : usedGib;
    usedGib = from + size;
    return [kind, from, usedGib];
  });
  const marks = ({ x, top, bottom }) => [
    blocks.map(([kind, from, to]) =>
      svg("rect", {
        class: kind,
        x: x(from),
        y: top,
        width: (x(to) - x(from)).toFixed(1),
        height: bottom - top,
      }),
    ),
    svg("line", {
      class: "floor",
      x1: x(fit.available_gib),
      x2: x(fit.available_gib),
      y1: top - 10,
      y2: bottom,
    }),
  ];
  const key = [...parts, ["floor", "Capacity", fit.available_gib]].map(([kind, name, size]) => [
    kind,
    `${name} ${gib(size)}`,
  ]);
  const plan = {
    xAxis: linearAxis("GiB", Math.max(usedGib, fit.available_gib), count),
    yAxis: { title: "", ticks: [0], format: () => "", place: () => 0 },
    marks,
    height: 110,
    description: key.map(([, text]) => text).join("; "),
  };
  return { plan, key };
}

const predictedBy = (prediction) => `The predictor is ${prediction.predictor_version}.`;
const setupOf = (resolved) => dotted(`${resolved.model_name} on ${rigName(resolved)}`, setupLine(resolved));

/** For any reply that has one prediction, and so a memory bar. */
export function memorySheets({ prediction }) {
  if (!prediction || prediction.fit.reason) return [];
  const { resolved, fit, warnings } = prediction;
  const parts = [...memoryParts(fit), ["", "Capacity", fit.available_gib]];
  const table = { headings: ["Part", "GiB"], rows: parts.map(([, name, size]) => [name, +size.toFixed(2)]) };
  return [
    {
      name: "Memory",
      title: `Memory of ${setupOf(resolved)}`,
      ...table,
      ...memoryChart(fit),
      notes: [...warnings, predictedBy(prediction)],
      credits: [],
    },
  ];
}

export function predictionSheets({ prediction }) {
  const { resolved, evidence, warnings } = prediction;
  const setup = setupOf(resolved);
  const credits = nearestCredits([prediction]);
  const queueing = resolved.batch > 1 ? ", without queueing" : "";
  const speeds = [
    ["Decode, tok/s", prediction.decode_tps],
    ["Decode for the whole batch, tok/s", resolved.batch > 1 && prediction.decode_total_tps],
    ["Prefill, tok/s", prediction.prefill_tps],
    [`First token from a cold cache${queueing}, ms`, prediction.cold_ttft_ms],
  ].filter(([, interval]) => interval);
  return [
    {
      name: "Speeds",
      title: `Speed of ${setup}`,
      headings: ["Figure", "Predicted", "Low", "High"],
      rows: speeds.map(([name, { value, low, high }]) => [name, ...[value, low, high].map(predicted)]),
      notes: [RANGES, ...warnings, predictedBy(prediction)],
      credits,
    },
    ...memorySheets({ prediction }),
    {
      name: "Nearest measured runs",
      title: `Measured runs nearest to ${setup}`,
      headings:
        "Model|Quant|Device|Cards|Engine|Depth|Batch|Decode, tok/s|Prefill, tok/s|Measured on|Measured by".split(
          "|",
        ),
      rows: evidence.runs.map((run) => [
        ...[run.model, run.quant, run.device, run.device_count],
        dotted(run.engine, run.offloaded && "offloaded", run.speculative_method),
        ...[run.depth, run.batch, figure(run.decode_tps), figure(run.prefill_tps), run.date, run.credit],
      ]),
      notes: [],
      credits,
    },
  ].filter(({ rows }) => rows.length);
}

/** Every run, and not only those on show. A figure has its columns if any run measured it. */
export function verdictSheet(runs) {
  const keys = Object.keys(FIGURES).filter((key) => runs.some(({ metrics }) => metrics[key]));
  function headings(key) {
    const { title, unit } = FIGURES[key];
    return [`${title}, ${unit}`, ...["predicted", "low", "high"].map((end) => `${title}, ${end}`)];
  }
  function row(run, index) {
    const { measurement, metrics, causes } = run;
    const resolved = run.prediction?.resolved;
    const { quant, engine } = resolved ?? measurement;
    return [
      dotted(run.where, run.external_id && `id ${run.external_id}`) || index + 1,
      ...[
        measurement.model ?? resolved?.model,
        resolved ? rigName(resolved) : measurement.device,
        quant,
        engine,
      ],
      KINDS[run.kind][1],
      ...keys.flatMap((key) => {
        const metric = metrics[key] ?? {};
        return [metric.measured, ...[metric.predicted, metric.low, metric.high].map(predicted)];
      }),
      [sayings(run).at(-1), ...run.reservations].join(" "),
      causes[0]?.message,
    ];
  }
  return {
    name: "Verdicts",
    title: "Measured speeds against their predictions",
    headings: [
      "Run",
      "Model",
      "Device",
      "Quant",
      "Engine",
      "Verdict",
      ...keys.flatMap(headings),
      "Why",
      "First cause",
    ],
    rows: runs.map(row),
    notes: [RANGES],
    credits: nearestCredits(runs.map(({ prediction }) => prediction)),
  };
}
