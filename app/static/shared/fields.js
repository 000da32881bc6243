// The fields of a request: what the form calls them, how they are read, and which hang on which.

import {
  BILLIONS,
  BYTES,
  COUNT,
  GB,
  GB_S,
  MONEY,
  NUMBER,
  SPEED,
  TOKENS,
  WATTS,
  currencyIn,
  readAmount,
} from "./amounts.js";
import { ApiError } from "./api.js";

export const MODEL = {
  model: { wide: true, hint: "Name, file or Ollama tag" },
  params_b: { label: "Billion parameters", unit: BILLIONS },
  active_params_b: { label: "Billion active", unit: BILLIONS },
  bpw: { label: "Bits a weight", unit: NUMBER },
  model_bytes: { label: "File size", unit: BYTES },
  model_path: { label: "File or folder", wide: true },
  hf_config: { label: "Text of config.json", wide: true },
  gguf_metadata: { label: "GGUF metadata", wide: true },
  draft_model: { wide: true },
};
export const DEVICE = {
  device: { wide: true, hint: "RTX 4090, 2x 3090, M4 Max 64GB" },
  device_memory_gb: { label: "Memory, GB", unit: GB },
  usable_memory_gb: { label: "Usable memory, GB", unit: GB },
  bandwidth_gbs: { label: "Bandwidth, GB/s", unit: GB_S },
  fp16_tflops: { label: "FP16 TFLOPS", unit: NUMBER },
  gpu_layers: { label: "GPU layers", unit: COUNT },
  cpu_moe_layers: { label: "Expert layers in RAM", unit: COUNT },
  own_runs: { wide: true },
};
export const SETTINGS = {
  quant: { hint: "Usual" },
  vision: { hint: "yes or no" },
  device_count: { label: "Number of cards", unit: COUNT },
  power_limit_w: { label: "Power limit, W", unit: WATTS },
  cpu: { label: "CPU", wide: true },
  threads: { unit: COUNT },
  ram: { label: "System RAM", wide: true, hint: "64GB DDR5-6000" },
  ram_gb: { label: "RAM size, GB", unit: GB },
  ram_bandwidth_gbs: { label: "RAM speed, GB/s", unit: GB_S },
  os: { label: "Operating system", hint: "Usual" },
  engine: { hint: "Usual" },
  backend: {},
  engine_version: { label: "Version" },
  as_of: { label: "Software date" },
  context: { hint: "4k", unit: TOKENS },
  depth: { unit: TOKENS },
  prompt_tokens: { hint: "512", unit: TOKENS },
  output_tokens: { label: "Reply tokens", hint: "128", unit: TOKENS },
  decode_depth: { label: "Reply starts at", unit: TOKENS },
  kv_type: { label: "KV cache type" },
  flash_attention: {},
  ubatch: { label: "Prompt step", unit: TOKENS },
  split: {},
  eager: {},
  speculative: {},
  speculative_method: {},
  draft_tokens: { unit: TOKENS },
  acceptance_rate: {},
  accepted_length: { unit: NUMBER },
};
export const FLOORS = {
  min_decode_tps: { label: "At least, tok/s", unit: SPEED },
  min_prefill_tps: { label: "Prefill at least", unit: SPEED },
  offload: { label: "Use system RAM" },
  sort: { label: "Rank by" },
  limit: { label: "Rows", unit: COUNT },
};
export const PRICES = {
  devices: { label: "Devices, with commas", wide: true, hint: "RTX 5090, M4 Max" },
  currency: {},
  condition: {},
  prices: { label: "Your own prices", wide: true },
};
export const BUYER = {
  budget: { hint: "Any", unit: MONEY },
  other_limit: { label: "Unranked rows", unit: COUNT },
  vendor: {},
  segment: {},
  max_power_w: { label: "Power at most", unit: WATTS },
  pc_price: { label: "Add for the PC", unit: MONEY },
  ram_price_per_gb: { label: "RAM, for each GB", unit: MONEY },
  twins: { label: "List near-twins" },
};
export const FIELDS = {
  __proto__: null, // a message may quote any word, "constructor" too
  ...MODEL,
  ...DEVICE,
  ...SETTINGS,
  ...FLOORS,
  ...PRICES,
  ...BUYER,
  batch: { unit: NUMBER },
  q: { label: "Only models like", wide: true },
};
// A field with no label of its own goes by its name.
for (const name in FIELDS) FIELDS[name].label ??= name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

// A device's text may describe the whole machine, so the figures of its host go with it.
const MACHINE = [
  ...Object.keys(DEVICE),
  "device_count",
  "power_limit_w",
  "backend",
  "split",
  "threads",
  "ram_gb",
  "ram_bandwidth_gbs",
];
const ACCEPTED = ["acceptance_rate", "accepted_length"];
/** What was stated about a field's old value, and would override or contradict its new one. */
export const HANGS_ON = {
  model: [...Object.keys(MODEL), "vision", "gpu_layers", "cpu_moe_layers", ...ACCEPTED],
  quant: ["bpw", "model_bytes", "model_path"],
  device: MACHINE,
  devices: MACHINE,
  cpu: ["threads", "ram_bandwidth_gbs"],
  ram: ["ram_gb", "ram_bandwidth_gbs"],
  engine: ["engine_version", "backend", "split", "usable_memory_gb"],
  context: ["depth", "decode_depth"],
  speculative: ["speculative_method", "draft_model", "draft_tokens", ...ACCEPTED],
  speculative_method: ["draft_model", "draft_tokens", ...ACCEPTED],
};

/**
 * `changes`, with a blank for all that hung on a changed field and was not itself changed. `resolved` is what
 * `fields` were taken to mean, if that is known.
 */
export function withDropped(fields, changes, resolved = undefined) {
  const said = (value) => `${value ?? ""}`.trim().toLowerCase();
  const changed = Object.keys(changes).filter((name) => said(changes[name]) !== said(fields[name]));
  // A Mac's or a CPU's memory is its RAM, and a device's text may state the RAM too: the later word holds.
  const memoryIsRam = resolved?.ram_bandwidth_gbs === null || resolved?.backend === "cpu";
  const restated = {
    ram: memoryIsRam && ["device_memory_gb", "usable_memory_gb"],
    ram_gb: memoryIsRam && ["device_memory_gb", "usable_memory_gb"],
    device: /\b(lp)?ddr|(\b|gb?)ram\b/i.test(changes.device) && ["ram"],
  };
  const dropped = changed
    .flatMap((name) => [...(HANGS_ON[name] ?? []), ...(restated[name] || [])])
    .filter((name) => !changed.includes(name));
  return { ...changes, ...Object.fromEntries(dropped.map((name) => [name, ""])) };
}

/** Fields as the server takes them. An amount's sign sets the currency. Throws where an amount cannot be read. */
export function forServer(typed) {
  const fields = { ...typed };
  const problems = [];
  const refuse = (field, beside) =>
    problems.push({ field, beside, message: `"${typed[field]}" cannot be read. ${beside}` });
  let currency = typed.currency && (currencyIn(typed.currency.toLowerCase())[0] || typed.currency);
  if (currency && !/^(\$|[a-z]{3})$/i.test(currency)) refuse("currency", "Write a code, such as EUR.");
  for (const [name, text] of Object.entries(typed)) {
    const unit = FIELDS[name]?.unit;
    if (!unit) continue;
    const [value, sign] = readAmount(text, unit);
    fields[name] = `${value}`;
    // Nothing is converted. The codes of dollars end in D.
    const both = [currency, sign].sort().join("");
    if (!Number.isFinite(value)) refuse(name, `Write a number, such as ${unit.like}.`);
    else if (currency && sign && sign !== currency && !/^\$..D$/.test(both))
      refuse(name, `Write it in ${currency}.`);
    else if (sign && (!currency || currency === "$")) currency = sign;
  }
  if (problems.length) throw new ApiError("", problems);
  if (currency && (typed.currency || currency !== "$")) fields.currency = currency.replace("$", "USD");
  return fields;
}
