// "I measured": the reader's own runs, how far they moved a prediction, and a form that adds one.

import { ApiError } from "../shared/api.js";
import { h, show } from "../shared/dom.js";
import { FIELDS, MODEL, forServer, withDropped } from "../shared/fields.js";
import { field } from "../shared/form.js";
import { count, dotted, percent, plural, rate } from "../shared/format.js";
import { sentence } from "../shared/messages.js";
import { tag } from "../shared/parts.js";
import { stated } from "../shared/questions.js";
import { FIGURES, hasFigure, splitFigures } from "./check-figures.js";
import { combobox } from "./combobox.js";
import { SEARCHES } from "./searches.js";

const words = (text) => text.split(" ");
const only = (fields, names) => stated(names.map((name) => [name, fields[name]]));

// A run inherits the machine. It states the rest, so that a later question can differ from it.
const MACHINE = words(
  "device device_count device_memory_gb usable_memory_gb bandwidth_gbs fp16_tflops " +
    "cpu ram ram_gb ram_bandwidth_gbs os",
);
const OF_ANY_MODEL = words("power_limit_w threads engine backend engine_version as_of");
const OF_THIS_MODEL = [
  ...Object.keys(MODEL).filter((name) => name !== "model_path"),
  ...words("quant vision context batch kv_type flash_attention ubatch split gpu_layers cpu_moe_layers eager"),
  ...words("speculative speculative_method draft_tokens acceptance_rate accepted_length"),
];
const [PROMPT_TOKENS, REPLY_TOKENS] = [512, 128]; // of a run that states neither
const UNMOVED = 0.005;
const RUN_NAME = /\bown_runs\.(\d+)/g;

/** Only for text that the server has taken. One run stands for a list of one. */
function runsIn({ own_runs: text }) {
  return [JSON.parse(text ?? "null") ?? []].flat();
}

const asText = (runs) => (runs.length ? JSON.stringify(runs) : "");

/** The prediction, with its runs numbered as the list has them, and without what the list says already. */
export function inReadersWords(prediction) {
  const listed = prediction.own_runs?.runs.flatMap((run) => run.set_aside) ?? [];
  const reworded = (lines) =>
    lines
      .filter((line) => !listed.some((reason) => line.endsWith(reason)))
      .map((line) => line.replace(RUN_NAME, (_, index, at) => `${at ? "run" : "Your run"} ${+index + 1}`));
  const { warnings, assumptions } = prediction;
  return { ...prediction, warnings: reworded(warnings), assumptions: reworded(assumptions) };
}

/** The form lists a folded field by its text, which for runs is JSON. */
export function countRunsInForm(form, fields) {
  const start = `${FIELDS.own_runs.label}: `;
  const chips = [...form.querySelectorAll(".in-force button")].map((button) => button.lastChild);
  const chip = chips.find(({ textContent }) => textContent.startsWith(start));
  try {
    if (chip) chip.textContent = start + runsIn(fields).length;
  } catch {
    // The answer says what is wrong with the text.
  }
}

const against = (ratio) =>
  Math.abs(ratio - 1) < UNMOVED
    ? "level with"
    : `${percent(Math.abs(ratio - 1))} ${ratio > 1 ? "above" : "below"}`;

function movement({ own_runs: own, decode_tps: decode, prefill_tps: prefill }) {
  const all = own.runs.length === 1 ? "run" : `${own.runs.length} runs`;
  const subject = own.used < own.runs.length ? `${own.used} of your ${all}` : `Your ${all}`;
  const ending = own.used === 1 ? "s" : "";
  if (!own.used) return "No run could be used, so this is for a typical machine of its kind.";
  if (!decode) return "Runs move speeds, and never what fits.";
  const phases = { decode: [decode, own.decode_ratio], prefill: [prefill, own.prefill_ratio] };
  const moves = Object.entries(phases)
    .filter(([, [speed, ratio]]) => speed && Math.abs(ratio - 1) >= UNMOVED)
    .map(([name, [{ value }, ratio]], index) => [
      index > 0 && ", and ",
      `${name} from ${rate(value / ratio)} to `,
      h("b", `${rate(value)} tok/s`),
      ` (${ratio > 1 ? "+" : "−"}${percent(Math.abs(ratio - 1))})`,
    ]);
  if (moves.length) return [`${subject} move${ending} `, moves, "."];
  return `${subject} leave${ending} these speeds at those of a typical machine.`;
}

function runEntry(run, result, number, remove) {
  const figures = Object.entries(run.measured)
    .filter(([name, value]) => FIGURES[name] && value)
    .map(([name, value]) => `${FIGURES[name].title} ${count(+value)} ${FIGURES[name].unit}`);
  const [phase, ratio] = result.decode_ratio
    ? ["Decode", result.decode_ratio]
    : ["Prefill", result.prefill_ratio];
  const [depth, prompt] = [+(run.depth ?? 0), +(run.prompt_tokens ?? PROMPT_TOKENS)];
  const work = [depth > 0 && `depth ${count(depth)}`, prompt > 0 && `prompt ${count(prompt)}`];
  const name = `${number}. ${result.model} ${result.quant}`;
  return h(
    "li",
    h(
      "div",
      h("p", h("b", name), " ", !result.used && tag("warn", "Not used")),
      h("p.note", dotted(...figures, run.engine, ...work)),
      ratio && !result.set_aside.length && h("p.note", `${phase} is ${against(ratio)} a typical machine's.`),
      result.set_aside.map((reason) => h("p.set-aside", sentence(reason))),
    ),
    h("button", { type: "button", onclick: remove }, "Remove", h("span.unseen", ` run ${name}`)),
  );
}

/** The set-up that was measured: the question's, but for what was typed. Another model shares no settings. */
function setupOf(typed, fields, { resolved }) {
  const isThisModel = !typed.model || typed.model.toLowerCase() === fields.model?.toLowerCase();
  const { prompt_tokens: promptTokens, ...names } = typed;
  const kept = { ...fields, ...withDropped(fields, names) };
  const setup = { ...only(kept, [...OF_ANY_MODEL, ...(isThisModel ? OF_THIS_MODEL : [])]), ...typed };
  if (+(promptTokens ?? PROMPT_TOKENS) + REPLY_TOKENS > resolved.context) delete setup.context;
  // A context without a depth would be taken as full.
  return setup.context ? { ...setup, depth: "0" } : setup;
}

/** The question's runs and the typed one, as text. The server sees it first, so a slip costs no answer. */
async function withTyped(values, call, fields, prediction) {
  if (!hasFigure(values)) {
    const beside = "Give the speed that you measured.";
    throw new ApiError("", [{ field: "decode_tps", beside }]);
  }
  const { setup: typed, measured } = splitFigures(values);
  const setup = setupOf(forServer(typed), fields, prediction);
  const { resolved } = await call("predict", { ...only(fields, MACHINE), ...setup });
  const run = {
    quant: resolved.quant,
    engine: resolved.engine,
    backend: resolved.backend,
    ...setup,
    measured,
  };
  for (const name of ["hf_config", "gguf_metadata"]) if (run[name]) run[name] = JSON.parse(run[name]);
  const text = asText([...runsIn(fields), run]);
  await call("predict", { ...fields, own_runs: text });
  return text;
}

function runForm(prediction, call, { fields, change }) {
  const { resolved } = prediction;
  const specs = {
    decode_tps: { label: "Decode, tok/s", hint: "Writing the reply" },
    prefill_tps: { label: "Prefill, tok/s", hint: "Optional" },
    prompt_tokens: { label: "With a prompt of", hint: `${PROMPT_TOKENS} tokens` },
    model: { label: "On the model", hint: "This one" },
    quant: { label: "At the quant", hint: resolved.quant },
    engine: { label: "In the engine", hint: resolved.engine },
  };
  const inputs = {};
  const refusal = h("p.fault", { role: "alert" });

  // The ids differ from those of the question's form, which has fields of the same names.
  function input([name, spec]) {
    const node = field(`measured-${name}`, spec);
    inputs[name] = node.lastChild;
    if (FIGURES[name]) inputs[name].inputMode = "decimal";
    const search = (text, typing) => SEARCHES[name](text, call, typing);
    if (SEARCHES[name]) node.append(combobox(inputs[name], search, () => edited(name)));
    return node;
  }

  /** The quant of this model says nothing of another's. */
  function edited(name) {
    if (name === "model") inputs.quant.placeholder = inputs.model.value.trim() ? "Usual" : resolved.quant;
  }

  function markInvalid(problems) {
    for (const [name, control] of Object.entries(inputs)) {
      const problem = problems.find((each) => each.field === name);
      control.setAttribute("aria-invalid", !!problem);
      show(control.previousSibling, problem?.beside);
    }
    // The server's advice on describing an unlisted model is for the question's form.
    const said = ({ message, suggestions }) => [
      sentence(message.replace(/ To describe a model .*/, "")),
      suggestions?.length > 0 ? ` Did you mean ${suggestions.join(", ")}? ` : " ",
    ];
    show(refusal, problems.filter((each) => !each.beside).map(said));
    inputs[problems[0]?.field]?.focus();
  }

  // Enter clicks the button, as in the question's form.
  async function add(event) {
    event.preventDefault();
    const button = event.currentTarget;
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      const values = stated(Object.entries(inputs).map(([name, { value }]) => [name, value]));
      const text = await withTyped(values, call, fields, prediction);
      if (button.isConnected) change({ own_runs: text }, { keep: true });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      markInvalid(error.problems.length ? error.problems : [{ message: error.message }]);
      button.ariaBusy = null;
    }
  }

  const form = h(
    "form",
    { autocomplete: "off" },
    h(
      "p.note",
      "Any model's speed will do: the answer then fits your machine. Only this page's link keeps it.",
    ),
    h("div.fields", Object.entries(specs).map(input)),
    refusal,
    h("button.primary", { onclick: add }, "Add this run"),
  );
  inputs.model.addEventListener("input", () => edited("model"));
  return form;
}

/** One folded line until the reader has a run. */
export function measuredPart(prediction, call, context) {
  const { own_runs: own, decode_tps: decode } = prediction;
  const title = own ? "I measured another speed" : "I measured a speed on this machine";
  // Most readers never open it, so the form is made when one does.
  function onclick({ currentTarget: summary }) {
    if (!summary.nextSibling) summary.after(runForm(prediction, call, context));
  }
  const fold = decode && h("details", h("summary", { onclick }, title));
  if (!own) return fold && h("div.own-runs", fold);
  const runs = runsIn(context.fields);
  const without = (index) => () =>
    context.change({ own_runs: asText(runs.filter((_, other) => other !== index)) }, { keep: true });
  const list = h(
    "ul",
    runs.map((run, index) => runEntry(run, own.runs[index], index + 1, without(index))),
  );
  const isLong = runs.length > 3 && own.used === runs.length;
  return h(
    "section.part.own-runs.in-use",
    h("h3", "Your machine"),
    h("p.moved", movement(prediction)),
    isLong ? h("details", h("summary", `Show the ${plural(runs.length, "run")}`), list) : list,
    fold,
  );
}
