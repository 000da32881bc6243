// The Accuracy view: the evaluation's table and plot, and the credits of the data.

import { chart, logAxis } from "../shared/chart.js";
import { h, outsideLink, section, show, svg } from "../shared/dom.js";
import { count, percent, plural, rate } from "../shared/format.js";
import { legend } from "../shared/legend.js";
import { headline, stats } from "../shared/parts.js";
import { table } from "./table.js";

const BASELINES = { roofline: "Roofline alone", naive: "Naive rule", llmfit: "llmfit", whichllm: "whichllm" };
const CLOSE = 1.5;

function large(text) {
  return h("span.figure", h("b", text));
}

function errorTable(slices) {
  const row = (slice) => [
    [
      slice.label,
      h("span.note", `${plural(slice.rows, "run")}, ${plural(slice.contributors, "contributor")}`),
    ],
    h("b", percent(slice.error)),
    percent(slice.weighted_error),
    percent(slice.within_1_5x),
    percent(slice.coverage),
    `${slice.width.toFixed(1)}×`,
  ];
  const headings = ["Runs", "Median error", "By contributor", "Within 1.5×", "Inside range", "Range width"];
  return section(
    "Error by kind of run",
    table("Error by kind of run", headings, slices.map(row)),
    h(
      "p.note",
      "“By contributor” weights the runs so that no one rig dominates. The range should hold 80% of runs; ",
      "its width is the high end over the low end.",
    ),
  );
}

/** Another tool may answer only some of the runs, so its fair comparison is on those. */
function partialBaselines({ baselines = {} }) {
  return Object.entries(baselines)
    .filter(([, { our_error: ours }]) => ours)
    .map(
      ([key, { rows, our_error: ours }]) =>
        `${BASELINES[key] ?? key} is scored on the ${plural(rows, "run")} that it answers, where tokcast's error is ${percent(ours)}. `,
    );
}

function baselineTable(slices) {
  const used = Object.keys(BASELINES).filter((key) => slices.some((slice) => slice.baselines?.[key]));
  function row({ label, error, baselines }) {
    const errors = [error, ...used.map((key) => baselines?.[key]?.error)];
    const best = Math.min(...errors.filter(Number.isFinite));
    const cell = (value) =>
      Number.isFinite(value) ? h(value === best ? "b" : "span", percent(value)) : "n/a";
    return [label, ...errors.map(cell)];
  }
  const headings = ["Runs", "tokcast", ...used.map((key) => BASELINES[key])];
  return (
    used.length > 0 &&
    section(
      "Against other estimates",
      table("Median error of other estimates", headings, slices.map(row)),
      h("p.note", "Median error, with the lowest in each row in bold. ", slices.flatMap(partialBaselines)),
    )
  );
}

function holdoutTable({ slices, holdouts = [] }) {
  function row({ id, label, error }) {
    const errors = holdouts.map((holdout) => holdout.slices.find((slice) => slice.id === id)?.error);
    return [label, ...[error, ...errors].map((value) => (Number.isFinite(value) ? percent(value) : "n/a"))];
  }
  const headings = ["Runs", "New contributors", ...holdouts.map(({ label }) => label)];
  return (
    holdouts.length > 0 &&
    section(
      "Harder tests",
      table("Median error under harder tests", headings, slices.map(row)),
      h("p.note", "Median error when more is hidden from the fit."),
    )
  );
}

function cloud(points, slice) {
  const values = points.flatMap(([, measured, predicted]) => [measured, predicted]);
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  function marks({ x, y }) {
    const [near, far] = [least * CLOSE, most / CLOSE];
    const band = [
      [least, least],
      [least, near],
      [far, most],
      [most, most],
      [most, far],
      [near, least],
    ];
    return [
      near < most && svg("polygon", { class: "band", points: band.map(([a, b]) => [x(a), y(b)]).join(" ") }),
      // One path of round line ends: thousands of circles would make the page slow.
      svg("path", { class: "cloud", d: points.map(([, a, b]) => `M${x(a)} ${y(b)}h0`).join("") }),
      svg("line", { class: "floor", x1: x(least), y1: y(least), x2: x(most), y2: y(most) }),
    ];
  }
  return chart({
    xAxis: logAxis("Measured, tok/s", values, rate),
    yAxis: logAxis("Predicted, tok/s", values, rate),
    marks,
    height: 400,
    description:
      `Predicted against measured speed for ${plural(points.length, "run")}: ${slice.label}. ` +
      `${percent(slice.within_1_5x)} are within a factor of 1.5.`,
  });
}

function plot({ slices, points }, chosenId, change) {
  const plotted = slices.filter((slice) => points.some(([id]) => id === slice.id));
  if (!plotted.length) return null;
  const frame = h("div");
  const first = plotted.find((slice) => slice.id === chosenId) ?? plotted[0];
  const draw = (slice) =>
    show(
      frame,
      cloud(
        points.filter(([id]) => id === slice.id),
        slice,
      ),
    );
  function choose(event) {
    const slice = plotted[event.target.selectedIndex];
    draw(slice);
    change({ slice: slice.id }, { redraw: false });
  }
  const options = plotted.map((slice) => h("option", { selected: slice === first }, slice.label));
  return section(
    "Predicted against measured",
    h(
      "div.field.cloud-filter",
      h("label", { for: "slice" }, "Runs shown"),
      h("select", { id: "slice", onchange: choose }, options),
    ),
    draw(first),
    legend([
      ["dot", "One run"],
      ["floor", "A perfect prediction"],
      ["band", "Within 1.5×"],
    ]),
  );
}

function exclusions(excluded) {
  const rows = Object.entries(excluded ?? {}).map(([rule, runs]) => [rule.replaceAll("_", " "), count(runs)]);
  return rows.length > 0 && section("Runs left out", table("Runs left out", ["Rule", "Runs"], rows));
}

function credits(sources) {
  const distinct = new Map(sources.map((source) => [`${source.credit} ${source.url}`, source]));
  const entry = ({ credit, url, licence }) =>
    h("li", outsideLink(url, credit) ?? credit, h("span.note", `Licence: ${licence || "none stated"}`));
  return section(
    "Who measured the data",
    h("p.note", "Every prediction rests on speeds that these people and projects measured and published."),
    h("ul.credits", [...distinct.values()].sort((a, b) => a.credit.localeCompare(b.credit)).map(entry)),
  );
}

function accuracyAnswer(reply, { fields, change }) {
  const [main] = reply.slices;
  if (!main) {
    const advice = "This installation has no evaluation. Run “tokcast evaluate” to make one.";
    return [headline({ kicker: "Accuracy", title: "Not evaluated yet" }, advice), credits(reply.credits)];
  }
  const within = h("em", `within\u00a0${percent(main.error)}`);
  return [
    headline(
      { kicker: main.label, title: ["Half of predictions land ", within, " of the measured speed"] },
      `That is over ${plural(main.rows, "run")} from ${plural(main.contributors, "contributor")}, each scored by a `,
      "fit that had never seen that contributor. Other kinds of run can be harder: the table gives each.",
      reply.predictor_version &&
        reply.serving_version !== reply.predictor_version &&
        h(
          "span.note",
          `Measured for predictor ${reply.predictor_version}. This server runs ${reply.serving_version}.`,
        ),
    ),
    stats(
      ["Median error", large(percent(main.error)), "predicted against measured"],
      ["Within 1.5×", large(percent(main.within_1_5x)), "of the measured speed"],
      ["Inside the range", large(percent(main.coverage)), "where 80% is the aim"],
    ),
    plot(reply, fields.slice, change),
    errorTable(reply.slices),
    baselineTable(reply.slices),
    holdoutTable(reply),
    exclusions(reply.excluded),
    credits(reply.credits),
  ];
}

export const accuracy = {
  title: "Accuracy",
  inputs: [],
  takes: ["slice"],
  ask: (call) => call("accuracy"),
  answer: accuracyAnswer,
};
