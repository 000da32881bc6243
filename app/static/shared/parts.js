// The pieces that every answer is made of.

import { h, section } from "./dom.js";
import { dotted, gib, range, rate, shortDevice, tokens, wait } from "./format.js";
import { legend } from "./legend.js";
import { bullets, sentence, warnings } from "./messages.js";

export const FITS = {
  fits: ["good", "Fits"],
  tight: ["warn", "Tight fit"],
  offload: ["warn", "Part in system RAM"],
  overflow: ["bad", "Overflows its memory"],
  no: ["bad", "Does not fit"],
};

export function tag(tone, text) {
  return h(`span.tag.${tone}`, text);
}

/** What is there on request. `name` tells the same fold in the next answer. */
export function fold(name, title, ...contents) {
  return h("details.fold", { "data-fold": name }, h("summary", title), h("div.part", contents));
}

/** A fold that starts open if the reader has asked for what it holds. */
export function openIf(isWanted, folded) {
  if (folded) folded.open = Boolean(isWanted);
  return folded;
}

export function moreButton(onclick) {
  return h("div.buttons", h("button", { type: "button", onclick }, "Show more"));
}

/**
 * The answer in a sentence, under a line that says what was asked. `taken` and `warned` qualify it. A `caveat` undoes
 * the question, so it is read before the answer.
 */
export function headline({ kicker, caveat, title, taken, warned = [] }, ...summary) {
  return h(
    "header.headline",
    h("p.kicker", kicker),
    h("h2", caveat && h("span.caveat", sentence(caveat), " "), title),
    taken,
    summary.flat().some(Boolean) && h("p.summary", summary),
    warnings(warned.filter((line) => line !== caveat)),
  );
}

/** What the texts were taken to mean: the machine in words, and the shape that the model shares. */
export function takenAs({ machine, model_name: name, model } = {}) {
  const letters = (text) => text.toLowerCase().replace(/.*\/|[^a-z\d]/g, "");
  const shape = name &&
    !letters(name).includes(letters(model)) && [`${name} has the shape of `, h("b", model), "."];
  return (
    (machine || shape) && h("p.taken", machine && ["Taken as ", h("b", shortDevice(machine)), ". "], shape)
  );
}

/** A prediction's warnings, but for the reason that its verdict gives. */
export function warningsOf({ warnings: lines, fit }) {
  return lines.filter((line) => line !== fit.reason);
}

export function setupLine({ quant, engine, context, batch, kv_type, os }) {
  const cache = kv_type !== "f16" && `${kv_type} cache`;
  return dotted(
    quant,
    engine,
    os === "windows" && "Windows",
    `${tokens(context)} context`,
    cache,
    batch > 1 && `${batch} at once`,
  );
}

/** A predicted figure, always with its range. */
export function figure(interval, unit = interval?.unit ?? "tok/s") {
  if (!interval) return h("span.figure", h("span.range", "n/a"));
  return h(
    "span.figure",
    h("span", h("b", rate(interval.value)), ` ${unit}`),
    " ",
    h("span.range", range(interval)),
  );
}

export function waitFigure(durationMs) {
  return figure(durationMs && wait(durationMs));
}

/** A whole reply's wait, which the server gives in seconds, in milliseconds. */
export function turnMs({ value, low, high }) {
  return { value: 1000 * value, low: 1000 * low, high: 1000 * high };
}

/** A figure that is not a prediction, with what there is to say under it. */
export function plainFigure(text, under) {
  return h("span.figure", h("b", text), " ", under && h("span", under));
}

/** Large figures side by side, each [name, figure, what it means]. */
export function stats(...entries) {
  const stat = ([name, value, meaning]) => h("div", h("dt", name), h("dd", value), h("dd.note", meaning));
  return h("dl.stats", entries.filter(Boolean).map(stat));
}

function share(part, whole) {
  return `${(100 * Math.min(part / whole, 1)).toFixed(2)}%`;
}

/** A speed and its range on a scale that ends at `mostTps`. The figure beside it says the same in text. */
export function rangeBar({ value, low, high }, mostTps, floorTps) {
  return h(
    "span.range-bar",
    { "aria-hidden": "true" },
    h("i.span", { style: { left: share(low, mostTps), width: share(high - low, mostTps) } }),
    floorTps && h("i.floor", { style: { left: share(floorTps, mostTps) } }),
    h("i.middle", { style: { left: share(value, mostTps) } }),
  );
}

/** What takes up memory, each as [class, name, GiB]. */
export function memoryParts(fit) {
  return [
    ["weights", "Weights", fit.weights_gib],
    ["projector", "Vision projector", fit.projector_gib],
    ["draft", "Draft", fit.draft_gib],
    ["cache", "KV cache", fit.kv_cache_gib],
    ["recurrent", "Recurrent state", fit.recurrent_gib],
    ["buffers", "Buffers and overhead", fit.compute_gib + fit.overhead_gib],
    // What overflows the device is drawn past the capacity mark.
    ["host", "In system RAM", fit.verdict === "offload" && fit.host_gib],
  ].filter(([, , size]) => size > 0.005);
}

/** What the device's memory holds, against its capacity, and what is left to the host. */
export function memoryBar(fit) {
  if (fit.reason) return null; // no amount of memory would help
  const parts = memoryParts(fit);
  const host = parts.find(([kind]) => kind === "host");
  const deviceGib = Math.max(fit.available_gib, fit.required_gib);
  const whole = deviceGib + (host?.[2] ?? 0);
  const block = ([kind, , size]) => h(`i.${kind}`, { style: { width: share(size, whole) } });
  const usage = `${gib(fit.required_gib)} of ${gib(fit.available_gib)} usable`;
  return section(
    "Memory",
    h(
      "p.usage",
      tag(...(FITS[fit.verdict] ?? ["plain", fit.verdict])),
      h("span", usage, host && `, and ${gib(fit.host_gib)} of system RAM`),
    ),
    h(
      "div.memory",
      { role: "img", "aria-label": `Memory: ${usage}` },
      parts.filter((part) => part !== host).map(block),
      h("i.free", { style: { width: share(deviceGib - fit.required_gib, whole) } }),
      host && block(host),
      h("i.capacity", { style: { left: share(fit.available_gib, whole) } }),
    ),
    legend([
      ...parts.map(([kind, name, size]) => [kind, `${name} `, h("b", gib(size))]),
      ["capacity", "Capacity ", h("b", gib(fit.available_gib))],
    ]),
  );
}

/** `said` is what the answer shows higher up. */
export function assumptions(lines, said) {
  const list = bullets(lines.filter((line) => !said.includes(line)));
  return list && section("What this assumes", list);
}

/** The same on request, with the credits of what the answer rests on. `fullLinks` is as for `bullets`. */
export function smallPrint(lines, said, credits = [], fullLinks = undefined) {
  const left = lines.filter((line) => !said.includes(line));
  const list = bullets(left, "bullets", fullLinks);
  const title = credits.length ? "What this assumes, and credits" : "What this assumes";
  const credited = credits.map((line) => h("p.note.credit", line));
  return (list || credits.length > 0) && fold("assumptions", title, list, credited);
}
