// The figures that a run measures: what they are called, and how a typed one is read.

import { GB, SPEED, WAIT, readAmount } from "../shared/amounts.js";
import { ApiError } from "../shared/api.js";

const amountOf = (unit) => (text) => readAmount(text, unit);
const waitMs = amountOf(WAIT);
const speed = { unit: "tok/s", read: amountOf(SPEED), like: "45" };

/** `label` and `hint` are for the form, and `title` and `unit` for an answer. An error quotes `like`. */
export const FIGURES = {
  decode_tps: { ...speed, title: "Decode", label: "Your speed, tok/s", hint: "Decode" },
  prefill_tps: { ...speed, title: "Prefill", label: "Prefill, tok/s", like: "900" },
  ttft_ms: { title: "First token", label: "First token, ms", unit: "ms", read: waitMs, like: "300 or 1.2 s" },
  peak_vram_gib: {
    title: "Peak memory",
    label: "Peak use, GiB",
    unit: "GiB",
    read: amountOf(GB),
    like: "14.5",
  },
  decode_total_tps: { ...speed, title: "Decode, whole batch", label: "All users, tok/s" },
  e2e_total_tps: { ...speed, title: "End to end", label: "End to end, tok/s" },
};

export function hasFigure(fields) {
  return Object.keys(FIGURES).some((name) => fields[name]);
}

/** {setup, measured}: the request's fields, and the figures as numbers. Throws if one cannot be read. */
export function splitFigures(fields) {
  const [setup, measured, problems] = [{}, {}, []];
  for (const [field, text] of Object.entries(fields)) {
    const figure = FIGURES[field];
    if (figure) measured[field] = figure.read(text);
    else setup[field] = text;
    if (figure && !(measured[field] > 0 && measured[field] < Infinity)) {
      const beside = `Write a number above 0, such as ${figure.like}.`;
      problems.push({ field, beside, message: `${figure.label}: "${text}" cannot be read. ${beside}` });
    }
  }
  if (problems.length) throw new ApiError("", problems);
  return { setup, measured };
}
