// The Accuracy view: the evaluation's table and plot, and the credits of the data.

import { chart, logAxis } from "../shared/chart.js";
import { h, outsideLink, section, show, svg } from "../shared/dom.js";
import { count, dotted, percent, plural, rate } from "../shared/format.js";
import { legend } from "../shared/legend.js";
import { fold, headline, stats } from "../shared/parts.js";
import { table, tableText } from "./table.js";

const BASELINES = {
  roofline: "Without the trees",
  priors: "Physics, not fitted",
  naive: "Naive rule",
  llmfit: "llmfit",
  whichllm: "whichllm",
};
const CLOUD_KEY = [
  ["dot", "One run"],
  ["floor", "A perfect prediction"],
  ["band", "Within 1.5×"],
];
const CLOSE = 1.5;
const NO_ANSWER = 1e6; // an error past this stands for "does not fit"

const folded = (title, ...contents) => fold(title.toLowerCase().replaceAll(" ", "-"), title, contents);

function large(text) {
  return h("span.figure", h("b", text));
}

/** What a buyer would call a kind of run. The first release's reports have only the technical label. */
function name(slice) {
  return slice.plain_label ?? slice.label;
}

/** Those reports do not count machines either. */
function basis({ machines, contributors }) {
  return machines ? plural(machines, "machine") : plural(contributors, "contributor");
}

function share(value) {
  return Number.isFinite(value) && value < NO_ANSWER ? percent(value) : "n/a";
}

function factor(value) {
  return Number.isFinite(value) ? `${value.toFixed(1)}×` : "n/a";
}

/** The 95% confidence interval of a figure, where the report has one. */
function likely(figures, key) {
  const ends = figures.ci95?.[key];
  return ends && `${Math.round(ends[0] * 100)}\u00a0to\u00a0${share(ends[1])}`;
}

function withInterval(figures, key, tag = "span") {
  const interval = likely(figures, key);
  return [h(tag, share(figures[key])), interval && h("div.note", interval)];
}

/** `frame(title, ...contents)` holds it. All but the main table are on request. */
function notedTable(title, caption, headings, rows, note, frame = folded) {
  return frame(title, table(caption, headings, rows), h("p.note", ...note));
}

function errorTable(slices) {
  const row = (slice) => [
    [name(slice), h("span.note", `${basis(slice)}, ${plural(slice.rows, "run")}`)],
    withInterval(slice, "weighted_error", "b"),
    withInterval(slice, "weighted_coverage"),
    factor(slice.weighted_width ?? slice.width),
    withInterval(slice, "error"),
  ];
  const headings = ["Runs", "Typical miss", "Inside the range", "Range width", "Miss by run"];
  const note = [
    "Half of predictions miss by less than the typical miss. Each machine counts once, except in the last ",
    "column, where a few heavily tested ones dominate. The range should hold 80% of speeds, and its width is ",
    "its high end over its low. ",
    slices.some((slice) => slice.ci95) &&
      "The small figures say where the result could lie with other machines (95% confidence).",
  ];
  return notedTable("Error by kind of run", "Error by kind of run", headings, slices.map(row), note, section);
}

function ownRunsTable({ own_runs: slices = [] }) {
  function row(slice) {
    const { before, after } = slice;
    return [
      [name(slice), h("span.note", basis(slice))],
      withInterval(before, "weighted_error"),
      withInterval(after, "weighted_error", "b"),
      withInterval(after, "weighted_coverage"),
      [factor(after.weighted_width), h("div.note", `from ${factor(before.weighted_width)}`)],
    ];
  }
  const headings = ["Runs", "Miss without", "Miss with them", "Inside the range", "Range width"];
  return (
    slices.length > 0 &&
    notedTable("With your own runs", "Error with a machine's own runs", headings, slices.map(row), [
      "The same predictions, before and after tokcast is given up to three runs of other models from that ",
      "machine. Only machines that ran several models can be tested.",
    ])
  );
}

/** Another tool may answer only some of the runs, so its fair comparison is on those. */
function partialBaselines(slice) {
  const tools = Object.entries(slice.baselines ?? {}).filter(([, tool]) => tool.our_weighted_error);
  const each = tools.map(
    ([key, { rows, our_weighted_error: ours }]) =>
      `${BASELINES[key] ?? key} answers ${plural(rows, "run")}, where tokcast misses by ${percent(ours)}`,
  );
  return each.length > 0 && `${name(slice)}: ${each.join("; ")}. `;
}

function baselineTable(slices) {
  const used = Object.keys(BASELINES).filter((key) => slices.some((slice) => slice.baselines?.[key]));
  function row(slice) {
    const errors = [slice, ...used.map((key) => slice.baselines?.[key])].map((each) => each?.weighted_error);
    const best = share(Math.min(...errors.filter(Number.isFinite)));
    return [name(slice), ...errors.map(share).map((text) => h(text === best ? "b" : "span", text))];
  }
  const headings = ["Runs", "tokcast", ...used.map((key) => BASELINES[key])];
  return (
    used.length > 0 &&
    notedTable("Against other estimates", "Typical miss of other estimates", headings, slices.map(row), [
      "The typical miss, with the lowest in each row in bold. ",
      slices.map(partialBaselines),
    ])
  );
}

function holdoutTable({ slices, holdouts = [] }) {
  const cell = (slice) =>
    slice
      ? [
          h("b", share(slice.weighted_error)),
          [likely(slice, "weighted_error"), `${share(slice.weighted_coverage)} inside`, basis(slice)].map(
            (text) => text && h("div.note", text),
          ),
        ]
      : "n/a";
  const row = (slice) => [
    name(slice),
    ...holdouts.map((holdout) => cell(holdout.slices.find(({ id }) => id === slice.id))),
  ];
  const headings = ["Runs", ...holdouts.map(({ label }) => label)];
  return (
    holdouts.length > 0 &&
    notedTable("Harder tests", "Typical miss under harder tests", headings, slices.map(row), [
      "The typical miss, and the share inside the range, when more is hidden from the fit. This is nearer ",
      "to what to expect for a model, a device or a build that has just come out.",
    ])
  );
}

function cloudPlan(allPoints, slice) {
  const points = allPoints.filter(([id]) => id === slice.id);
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
  return {
    xAxis: logAxis("Measured, tok/s", values, rate),
    yAxis: logAxis("Predicted, tok/s", values, rate),
    marks,
    height: 400,
    description:
      `Predicted against measured speed for ${plural(points.length, "run")}: ${name(slice)}. ` +
      `${percent(slice.within_1_5x)} of runs are within a factor of 1.5.`,
  };
}

function plottedSlices({ slices, points }) {
  return slices.filter((slice) => points.some(([id]) => id === slice.id));
}

function plot(reply, chosenId, change) {
  const plotted = plottedSlices(reply);
  if (!plotted.length) return null;
  const frame = h("div");
  const first = plotted.find((slice) => slice.id === chosenId) ?? plotted[0];
  const draw = (slice) => show(frame, chart(cloudPlan(reply.points, slice)));
  function choose(event) {
    const slice = plotted[event.target.selectedIndex];
    draw(slice);
    change({ slice: slice.id }, { redraw: false });
  }
  const options = plotted.map((slice) => h("option", { selected: slice === first }, name(slice)));
  return section(
    "Predicted against measured",
    h(
      "div.field.cloud-filter",
      h("label", { for: "slice" }, "Runs shown"),
      h("select", { id: "slice", onchange: choose }, options),
    ),
    draw(first),
    legend(CLOUD_KEY),
  );
}

function exclusions(excluded) {
  const rows = Object.entries(excluded ?? {}).map(([rule, runs]) => [rule.replaceAll("_", " "), count(runs)]);
  return rows.length > 0 && folded("Runs left out", table("Runs left out", ["Rule", "Runs"], rows));
}

function distinct(sources) {
  const byName = new Map(sources.map((source) => [`${source.credit} ${source.url}`, source]));
  return [...byName.values()].sort((a, b) => a.credit.localeCompare(b.credit));
}

function credits(sources) {
  const entry = ({ credit, url, licence }) =>
    h("li", outsideLink(url, credit) ?? credit, h("span.note", `Licence: ${licence || "none stated"}`));
  return h(
    "section.part.last",
    h("h3", "Who measured the data"),
    h("p.note", "Every prediction rests on speeds that these people and projects measured and published."),
    h("ul.credits", distinct(sources).map(entry)),
  );
}

function accuracyAnswer(reply, { fields, change }) {
  const [main] = reply.slices;
  if (!main) {
    const advice = "This installation has no evaluation. Run “tokcast evaluate” to make one.";
    return [headline({ kicker: "Accuracy", title: "Not evaluated yet" }, advice), credits(reply.credits)];
  }
  const within = h("em", `within\u00a0${percent(main.weighted_error)}`);
  const recent = reply.slices.find(({ id }) => id === "recent_decode");
  const stat = (title, slice, key, meaning) => {
    const interval = likely(slice, key);
    return [title, large(percent(slice[key])), dotted(meaning, interval && `likely ${interval}`)];
  };
  return [
    headline(
      { kicker: name(main), title: ["Half of predictions land ", within, " of the measured speed"] },
      `That is over ${basis(main)}, with each machine counted once and predicted by a fit that had never `,
      "seen its owner's runs. Other kinds of run can be harder: the table gives each.",
      reply.note && h("span.note", reply.describes_serving ? reply.note : h("b", reply.note)),
    ),
    stats(
      stat("Typical miss", main, "weighted_error", basis(main)),
      stat("Inside the range", main, "weighted_coverage", "80% is the aim"),
      recent && stat("Miss on the last year's models", recent, "weighted_error", basis(recent)),
    ),
    errorTable(reply.slices),
    plot(reply, fields.slice, change),
    holdoutTable(reply),
    ownRunsTable(reply),
    baselineTable(reply.slices),
    exclusions(reply.excluded),
    credits(reply.credits),
  ];
}

/** Each table as it is drawn, and the plot of the runs that are chosen. */
function accuracySheets(reply, parts) {
  const credited = distinct(reply.credits);
  return parts.flatMap((part) => {
    const [heading, drawn, menu] = ["h3, summary", "table", "select"].map((tag) => part.querySelector(tag));
    if (!drawn && !menu) return [];
    const notes = [part.querySelector("table + .note")?.textContent, reply.note].filter(Boolean);
    const sheet = { name: heading.textContent, title: heading.textContent, notes, credits: credited };
    if (drawn) return { ...sheet, ...tableText(drawn) };
    const slice = plottedSlices(reply)[menu.selectedIndex];
    const plan = cloudPlan(reply.points, slice);
    return { ...sheet, notes: [plan.description, ...notes], plan, key: CLOUD_KEY };
  });
}

export const accuracy = {
  title: "Accuracy",
  inputs: [],
  takes: ["slice"],
  ask: (call) => call("accuracy"),
  answer: accuracyAnswer,
  sheets: accuracySheets,
};
