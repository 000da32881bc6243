// The Check view: is a typed speed normal, and are the runs in pasted output or files believable?

import { ApiError } from "../shared/api.js";
import { QUESTIONS, REQUEST } from "../shared/questions.js";
import { checkAnswer, checkSheets } from "./check-answer.js";
import { FIGURES, hasFigure, splitFigures } from "./check-figures.js";
import { fileLabels, isReadable } from "./check-sources.js";
import { JSON_FIELDS } from "./inputs.js";

const UNREADABLE =
  "The browser cannot read it: it was edited or moved after it was chosen, or it is a folder. " +
  "Choose or drop the file again.";

export function hasOutput({ output, files }) {
  return Boolean(output.trim() || files.length);
}

export function hasRuns(state) {
  return hasOutput(state) || hasFigure(state.fields);
}

/** In a body, a field that is JSON text in a query is the object itself. */
function asBody(setup) {
  const body = { ...setup };
  for (const name of JSON_FIELDS.filter((each) => each in setup)) {
    try {
      body[name] = JSON.parse(setup[name]);
    } catch {
      // The server says what is wrong with it.
    }
  }
  return body;
}

async function checkTyped(call, setup, measured, isAlone) {
  const result = await call("check", {}, { ...asBody(setup), measured });
  // A check only describes an unknown name. A prediction refuses it, with suggestions to click.
  if (isAlone && !result.prediction) await call("predict", setup);
  return { label: "Typed speed", results: [{ ...result, measurement: setup }], notices: [] };
}

/** A file is sent as bytes, whatever its encoding or format. Its `fault` does not stop the others. */
async function checkFile(call, setup, label, file) {
  const unread = { label, isFile: file instanceof File, results: [], notices: [] };
  if (!(await isReadable(file))) return { ...unread, fault: UNREADABLE };
  const upload = new FormData();
  upload.append("file", file, "output");
  try {
    return { label, ...(await call("check/file", setup, upload)) };
  } catch (error) {
    const { problems, message } = error;
    if (!problems?.every(({ field }) => ["file", "body", ""].includes(field))) throw error;
    if (!problems.length) return { ...unread, fault: message, serverError: error };
    return { ...unread, fault: problems.map((problem) => problem.message).join(" ") };
  }
}

/** {parts}: each thing that was checked, with its `label`, and its `results` and `notices` or a `fault`. */
async function ask(call, fields, sources) {
  const { setup, measured } = splitFigures(fields);
  const labels = fileLabels(sources.files);
  const uploads = sources.files.map((file, index) => [labels[index], file]);
  if (sources.output.trim()) uploads.unshift(["Pasted output", new Blob([sources.output])]);
  const parts = hasFigure(fields) ? [await checkTyped(call, setup, measured, !uploads.length)] : [];
  // In turn, as the server limits how many uploads a client has under way.
  for (const [label, file] of uploads) parts.push(await checkFile(call, setup, label, file));
  if (parts.some(({ fault }) => !fault)) return { parts };
  const problems = parts.map(({ label, fault }) => ({ field: "file", message: `"${label}": ${fault}` }));
  throw parts.find(({ serverError }) => serverError)?.serverError ?? new ApiError("", problems);
}

export const check = {
  title: "Check",
  action: "Check",
  inputs: ["model", "device", "decode_tps", "quant"],
  takes: [...REQUEST, ...Object.keys(FIGURES)],
  invitation:
    "Give a model, a device and the speed that you get, to hear how it compares with machines like it " +
    "and what may be holding it back. Or paste a benchmark's output, or drop its files, for a verdict on " +
    "each run: the fields then fill in what it leaves out. Nothing is stored.",
  answer: checkAnswer,
  sheets: checkSheets,
};

/** The view's question about `sources`, which are {output, files}. */
export function checking(sources) {
  function lacks(fields) {
    if (hasOutput(sources())) return false;
    return hasFigure(fields) ? QUESTIONS.predict.lacks(fields) : "Is my speed normal?";
  }
  return { ...check, lacks, ask: (call, fields) => ask(call, fields, sources()) };
}
