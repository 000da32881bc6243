// What the page's form has beyond the widget's: type-ahead, and the fields under "More options".

import { h, show } from "../shared/dom.js";
import { FIELDS } from "../shared/fields.js";
import { field } from "../shared/form.js";
import { count, dotted, rate, shortDevice } from "../shared/format.js";
import { combobox } from "./combobox.js";

const SUGGESTED = 7;

const MORE = {
  predict: [
    "ram",
    "engine",
    "kv_type",
    "prompt_tokens",
    "output_tokens",
    "batch",
    "speculative",
    "params_b",
    "active_params_b",
  ],
  buy: [
    "sort",
    "condition",
    "vendor",
    "segment",
    "ram",
    "min_prefill_tps",
    "max_power_w",
    "pc_price",
    "ram_price_per_gb",
    "prices",
    "currency",
  ],
  compare: ["ram", "engine", "kv_type", "condition", "currency", "prices"],
  runnable: ["q", "quant", "engine", "sort", "offload"],
  users: ["quant", "kv_type"],
  check: ["quant", "engine", "ram", "batch", "prompt_tokens", "speculative"],
};

const SPECS = {
  ...FIELDS,
  kv_type: { label: "KV cache type", hint: "f16" },
  batch: { label: "Batch", hint: "1", number: true },
  params_b: { label: "Billion parameters", hint: "If unlisted", number: true },
  active_params_b: { label: "Of them active", hint: "All", number: true },
  min_prefill_tps: { label: "Prefill at least", hint: "tok/s", number: true },
  max_power_w: { label: "Power at most", hint: "watts", number: true },
  pc_price: { label: "Add for the PC", hint: "0", number: true },
  ram_price_per_gb: { label: "RAM, for each GB", hint: "0", number: true },
  currency: { label: "Currency", hint: "USD" },
  prices: { label: "Your own prices", wide: true, hint: "RTX 3090=750 used 2026-12; …" },
  q: { label: "Only models like", wide: true, hint: "qwen" },
  limit: { label: "Rows", number: true },
  vendor: { label: "Vendor", hint: "Any" },
  segment: { label: "Segment", hint: "Desktop" },
  sort: { label: "Rank by", options: { "": "Price", speed: "Speed", value: "Value" } },
  "runnable sort": { label: "Rank by", options: { "": "Size", speed: "Speed" } },
  condition: { label: "Condition", options: { "": "Any", new: "New", used: "Used" } },
  speculative: { label: "Speculative", options: { "": "Unstated", true: "Yes", false: "No" } },
  offload: { label: "Use system RAM", options: { "": "Yes", false: "No" } },
};

function fixed(...values) {
  return async () => values.map((value) => ({ value }));
}

function catalogue(route, describe) {
  return async (text, call) => (await call(route, { q: text.trim(), limit: SUGGESTED })).items.map(describe);
}

const devices = catalogue("devices", ({ name, memory_gb: sizes, bandwidth_gbs: gbs }) => ({
  value: shortDevice(name),
  note: dotted(sizes.length && `${sizes.join(", ")} GB`, gbs && `${count(Math.round(gbs))} GB/s`),
}));

const SEARCHES = {
  model: catalogue("models", ({ id, params_b: size, hf_id: repo }) => ({
    value: id,
    note: dotted(`${rate(size)}B`, repo),
  })),
  device: devices,
  devices,
  quant: catalogue("quants", ({ name }) => ({ value: name })),
  context: fixed("4k", "8k", "16k", "32k", "64k", "128k", "256k"),
  engine: fixed("llama.cpp", "ollama", "mlx", "vllm", "sglang", "exllama"),
  kv_type: fixed("f16", "q8_0", "q4_0", "fp8"),
  vendor: fixed("NVIDIA", "AMD", "Intel", "Apple"),
  segment: fixed("consumer", "workstation", "datacenter", "laptop", "embedded", "all"),
};

/** Fills `form` for a view. Whatever is in force gets an input, even a field that only a link can set. */
export function fillForm(form, call, { view, fields }, question) {
  const { send } = form;
  const spec = (name) => SPECS[`${view} ${name}`] ?? SPECS[name] ?? {};
  // A menu cannot show a value that it does not list.
  const isMenu = (name) => Object.hasOwn(spec(name).options ?? {}, fields[name] ?? "");

  function input(name) {
    if (isMenu(name)) {
      const options = Object.entries(spec(name).options).map(([value, text]) => h("option", { value }, text));
      return field(name, spec(name), h("select", { onchange: send }, options));
    }
    const node = field(name, spec(name));
    if (SEARCHES[name]) node.append(combobox(node.lastChild, (text) => SEARCHES[name](text, call), send));
    return node;
  }

  const more = [...new Set([...MORE[view], ...Object.keys(fields)])].filter(
    (name) => !question.inputs.includes(name),
  );
  const inputs = () => [
    question.inputs.map(input),
    h("details.wide", h("summary"), h("div.fields", more.map(input))),
  ];
  form.fill(fields, `${view} ${more} ${more.map(isMenu)}`, inputs, question.action);
  const inForce = more
    .filter((name) => fields[name])
    .map((name) => `${spec(name).label ?? name}: ${fields[name]}`);
  const said = dotted(...inForce).replace(/^(.{120}).+/s, "$1…");
  show(form.node.querySelector("summary"), "More options", said && h("span.in-force", ` ${said}`));
}
