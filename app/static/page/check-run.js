// One checked run: its verdict, its figures against the prediction, and what may explain them.

import { h } from "../shared/dom.js";
import { count, dotted, range, rate, rigName } from "../shared/format.js";
import { bullets, sentence, warnings } from "../shared/messages.js";
import { rangeBar, tag, takenAs } from "../shared/parts.js";
import { FIGURES } from "./check-figures.js";

/** The verdicts, gravest first, with plausible runs told apart. Each is [tone, tag, words after a count]. */
export const KINDS = {
  impossible: ["bad", "Impossible", "impossible"],
  suspicious: ["warn", "Suspicious", "suspicious"],
  slow: ["warn", "Plausible, but slow", "plausible but slow"],
  unverifiable: ["plain", "Unverifiable", "unverifiable"],
  reserved: ["plain", "Plausible, with reservations", "plausible with reservations"],
  plausible: ["good", "Plausible", "plausible"],
};

// A check shows no launch command, so a note about one is left out.
const ABOUT_COMMAND = /(?<!as )\bthe command\b/i;

export function kindOf({ verdict, pace, reservations }) {
  if (verdict !== "plausible") return verdict;
  if (pace === "slow") return "slow";
  return reservations.length ? "reserved" : "plausible";
}

function metricRow([key, { measured, predicted, low, high, ceiling, verdict, percentile }]) {
  const { title, unit } = FIGURES[key];
  // Under concurrency a wait may hold any amount of queueing, so its range has no end worth drawing.
  const openEnded = key === "ttft_ms" && high > 100 * predicted;
  const ranged = predicted && low && high && !openEnded;
  const most = Math.max(measured, high ?? 0) * 1.08;
  const bar = ranged && rangeBar({ value: predicted, low, high }, most);
  if (bar) bar.append(h("i.measured", { style: { left: `${(100 * measured) / most}%` } }));
  const against = dotted(
    predicted && `predicted ${rate(predicted)}${ranged ? ` (${range({ low, high })})` : ""}`,
    predicted && openEnded && "longer in a queue",
    verdict === "impossible"
      ? ceiling && `physical limit ${rate(ceiling)}`
      : percentile !== null && `percentile ${Math.round(percentile)}`,
  );
  const reading = measured < 1 ? rate(measured) : count(measured);
  return h("div.metric", h("p", `${title} `, h("b", reading), ` ${unit} `, h("span.note", against)), bar);
}

function causeList({ verdict, causes }, open) {
  const title = verdict === "plausible" ? "What to look at" : "Likely causes";
  const item = ({ message, fix }) => h("li", h("p", sentence(message)), fix && h("p.fix", sentence(fix)));
  return (
    causes.length > 0 &&
    h("details.causes", { open }, h("summary", `${title} (${causes.length})`), h("ol", causes.map(item)))
  );
}

function heading(run) {
  const { where, external_id: id, prediction, measurement } = run;
  const resolved = prediction?.resolved;
  const device = resolved ? rigName(resolved) : (measurement.device ?? "an unnamed device");
  const { quant, engine, batch, depth } = resolved ?? measurement;
  const [tone, verdict] = KINDS[kindOf(run)];
  const work = [batch > 1 && `batch ${count(+batch)}`, depth > 0 && `depth ${count(+depth)}`];
  const place = dotted(where, id && `id ${id}`);
  const setup = dotted(quant, engine, ...work);
  return h(
    "div",
    h(
      "h4",
      tag(tone, verdict),
      ` ${measurement.model ?? resolved?.model ?? "An unnamed model"} on ${device}`,
    ),
    h("p.note", place && [h("b.where", place), setup && " · "], setup),
  );
}

/** What to say of a run, the answer first. A normal speed is no answer if something else is amiss. */
export function sayings({ verdict, message, standing, pace }) {
  if (verdict === "plausible") return [standing ?? message];
  return verdict === "suspicious" && standing && pace !== "normal" ? [standing, message] : [message];
}

/** `isAlone` if the headline is about this run, and has its `sayings`. */
export function runEntry(run, isAlone) {
  const { verdict, message, metrics, prediction, reservations } = run;
  const shown = (lines, said) =>
    lines?.filter((line) => !(said.includes(line) || ABOUT_COMMAND.test(line))) ?? [];
  const warned = shown(prediction?.warnings, message);
  const guesses = shown(prediction?.assumptions, prediction?.warnings);
  const taken = takenAs(prediction?.resolved);
  const assumed = [!isAlone && taken, bullets(guesses)].filter(Boolean);
  return h(
    "li",
    { tabindex: -1 },
    heading(run),
    isAlone ? taken : h("p", sentence(sayings(run).at(-1))),
    Object.entries(metrics).map(metricRow),
    causeList(run, isAlone && verdict !== "plausible"),
    warnings([...reservations, ...warned]),
    assumed.length > 0 && h("details", h("summary", "What this assumes"), assumed),
  );
}
