// The Check view: paste or drop benchmark output, and read the verdicts.

import { h, section, show } from "../shared/dom.js";
import { count, dotted, plural, range, rate, rigName } from "../shared/format.js";
import { legend } from "../shared/legend.js";
import { bullets, sentence, warnings } from "../shared/messages.js";
import { headline, rangeBar, tag, takenAs } from "../shared/parts.js";
import { REQUEST } from "../shared/questions.js";

const TONES = { impossible: "bad", suspicious: "warn", unverifiable: "plain", plausible: "good" };
const METRICS = {
  decode_tps: ["Decode", "tok/s"],
  decode_total_tps: ["Decode, whole batch", "tok/s"],
  e2e_total_tps: ["End to end", "tok/s"],
  prefill_tps: ["Prefill", "tok/s"],
  ttft_ms: ["First token", "ms"],
  peak_vram_gib: ["Peak memory", "GiB"],
};
const PAGE_SIZE = 50;
// Made up, to show each verdict. It is not a measurement.
const SAMPLE = `model,quant,device,batch,decode_tps
Llama 3.1 8B,Q4_K_M,RTX 4090,1,135
Llama 3.1 8B,Q4_K_M,RTX 3060 12GB,1,6
Qwen3 32B,Q4_K_M,RTX 3090,1,160
Qwen3 8B,Q4_K_M,,1,60
`;

/** What is being checked: pasted text, or a File, which is sent as bytes in whatever encoding it has. */
let source = "";

const textarea = h("textarea", {
  id: "output",
  spellcheck: "false",
  placeholder: "llama-bench, Ollama, vLLM, MLX, CSV, JSON…",
});
const picker = h("input", { type: "file", id: "file" });

export function setSource(value) {
  source = value;
  textarea.value = typeof value === "string" ? value : "";
  if (picker.files[0] !== value) picker.value = "";
}

/** Typed text replaces a file. */
export function editedSource() {
  return textarea.value.trim() || typeof source === "string" ? textarea.value : source;
}

/** The inputs for the output itself. `submit(source)` is called when there is something new to check. */
export function sourceInputs(submit) {
  picker.addEventListener("change", () => picker.files[0] && submit(picker.files[0]));
  textarea.addEventListener("paste", () => setTimeout(() => submit(textarea.value)));
  const node = h(
    "div.drop",
    h("div.field", h("label", { for: "output" }, "Paste or drop benchmark output"), textarea),
    h("div.field", h("label.unseen", { for: "file" }, "Choose a file of benchmark output"), picker),
    h("div.buttons", h("button", { type: "button", onclick: () => submit(SAMPLE) }, "Try a made-up sample")),
    h("p.note", "Nothing is stored. The fields below fill in what the output leaves out."),
  );
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (node.hidden || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop" && event.dataTransfer.files[0]) submit(event.dataTransfer.files[0]);
    });
  }
  return node;
}

function metricRow([key, { measured, predicted, low, high, ceiling, verdict }]) {
  const [name, unit] = METRICS[key] ?? [key, ""];
  // Under concurrency a wait may hold any amount of queueing, so its range has no end worth drawing.
  const openEnded = key === "ttft_ms" && high > 100 * predicted;
  const ranged = predicted && low && high && !openEnded;
  const most = Math.max(measured, high ?? 0) * 1.08;
  const bar = ranged && rangeBar({ value: predicted, low, high }, most);
  if (bar) bar.append(h("i.measured", { style: { left: `${(100 * measured) / most}%` } }));
  const against = dotted(
    predicted && `predicted ${rate(predicted)}${ranged ? ` (${range({ low, high })})` : ""}`,
    predicted && openEnded && "longer in a queue",
    ceiling && verdict === "impossible" && `physical limit ${rate(ceiling)}`,
  );
  const reading = measured < 1 ? rate(measured) : count(measured);
  return h("div.metric", h("p", `${name} `, h("b", reading), ` ${unit} `, h("span.note", against)), bar);
}

function verdictEntry({ verdict, message, causes, metrics, prediction, measurement }) {
  const resolved = prediction?.resolved;
  const device = resolved ? rigName(resolved) : (measurement.device ?? "an unnamed device");
  const { quant, engine, batch, depth } = resolved ?? measurement;
  const warned = prediction?.warnings.filter((line) => !message.includes(line)) ?? [];
  const guesses = prediction?.assumptions.filter((line) => !prediction.warnings.includes(line)) ?? [];
  return h(
    "li",
    h(
      "div",
      h(
        "h4",
        tag(TONES[verdict] ?? "plain", verdict[0].toUpperCase() + verdict.slice(1)),
        ` ${measurement.model ?? resolved?.model ?? "An unnamed model"} on ${device}`,
      ),
      h(
        "p.note",
        dotted(quant, engine, batch > 1 && `batch ${count(batch)}`, depth && `depth ${count(depth)}`),
      ),
      takenAs(resolved),
    ),
    h("p", sentence(message)),
    warnings(warned),
    Object.entries(metrics).map(metricRow),
    causes.length > 0 &&
      h("div", h("p.note", h("b", "Likely causes")), bullets(causes.map((cause) => cause.message))),
    guesses.length > 0 && h("details", h("summary", plural(guesses.length, "assumption")), bullets(guesses)),
  );
}

/** A leaderboard can have thousands of rows: they are drawn a page at a time. */
function verdictList(results, linkLabels) {
  const list = h("ol.entries.verdicts");
  const footer = h("div.buttons");
  function extend() {
    const drawn = list.children.length;
    list.append(...results.slice(drawn, drawn + PAGE_SIZE).map(verdictEntry));
    linkLabels();
    const left = results.length - list.children.length;
    button.textContent = `Show more (${count(left)} left)`;
    if (!left) show(footer);
  }
  const button = h("button", { type: "button", onclick: extend });
  show(footer, button);
  extend();
  return [list, footer];
}

function title(tally, total) {
  const flagged = tally.impossible + tally.suspicious;
  if (!total) return "No measurements were found";
  if (flagged)
    return [
      h("em", `${count(flagged)} of ${plural(total, "run")}`),
      ` need${flagged > 1 ? "" : "s"} a second look`,
    ];
  if (tally.plausible === total)
    return [total > 1 ? `All ${count(total)} runs look ` : "This run looks ", h("em", "plausible")];
  return `${count(total - tally.plausible)} of ${plural(total, "run")} cannot be verified`;
}

function checkAnswer({ format, results, notices }, { linkLabels }) {
  const order = Object.keys(TONES);
  const tally = Object.fromEntries(
    order.map((name) => [name, results.filter(({ verdict }) => verdict === name).length]),
  );
  const sorted = [...results].sort((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
  const counts = order.filter((name) => tally[name]).map((name) => `${count(tally[name])} ${name}`);
  const lines = notices
    .slice(0, PAGE_SIZE)
    .map(({ line, message }) => (line ? `Line ${line}: ${message}` : message));
  if (notices.length > PAGE_SIZE) lines.push(`And ${count(notices.length - PAGE_SIZE)} more.`);
  return [
    headline(
      { kicker: dotted(source.name, `Read as ${format}`), title: title(tally, results.length) },
      counts.length > 0 && `${counts.join(", ")}. `,
      tally.unverifiable && sentence("Give `model` or `device` to check runs that leave it out."),
    ),
    results.length > 0 &&
      section(
        "Verdicts, gravest first",
        legend([
          ["measured", "Measured"],
          ["line", "Predicted"],
          ["band", "Likely range"],
        ]),
        verdictList(sorted, linkLabels),
      ),
    lines.length > 0 && section("Notes from reading it", bullets(lines)),
  ];
}

export const check = {
  title: "Check",
  action: "Check",
  inputs: ["model", "device"],
  takes: REQUEST,
  lacks: () => typeof source === "string" && !source.trim() && "Is that benchmark real?",
  invitation:
    "Paste or drop a benchmark's output. Each run is set against its prediction and against what the hardware " +
    "can physically do, and comes back as plausible, suspicious, impossible or unverifiable, with likely causes.",
  ask(call, fields) {
    const upload = new FormData();
    upload.append("file", new Blob([source]), source.name ?? "pasted");
    return call("check/file", fields, upload);
  },
  answer: checkAnswer,
};
