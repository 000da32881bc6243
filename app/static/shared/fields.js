// The fields of a request: what the form calls them, how they are read, and which hang on which.
//
// A `menu` lists a field's values with their words, and `usual` is the one that an empty field means.

import {
  ARRIVALS,
  BILLIONS,
  BYTES,
  COUNT,
  GB,
  GB_S,
  HOURS,
  MONEY,
  NUMBER,
  PER_GB,
  PER_HOUR,
  PER_KWH,
  SPEED,
  TOKENS,
  WAIT,
  WATTS,
  currencyOf,
  readAmount,
  unhedged,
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
export const SHOPPING = {
  whole_system: {
    label: "Do you have a PC to put it in?",
    wide: true,
    menu: { false: "Yes, I have one", true: "No, count a whole PC" },
  },
  vendor: {},
  segment: {},
  max_power_w: { label: "Power at most", unit: WATTS },
  pc_price: { label: "Add for the PC", unit: MONEY },
  ram_price_per_gb: { label: "RAM, for each GB", unit: PER_GB },
  electricity_price: { label: "Electricity, a kWh", hint: "0.18", unit: PER_KWH },
  hours_per_day: { label: "Hours a day", hint: "4", unit: HOURS },
};
export const BUYER = {
  budget: { hint: "Any", unit: MONEY },
  own: { label: "The machine I have", wide: true, hint: "RTX 3060 12GB, 32GB DDR4" },
  other_limit: { label: "Unranked rows", unit: COUNT },
  twins: { label: "List near-twins" },
};
export const TRAFFIC = {
  request_rate: { label: "Requests a second", hint: "Optional", unit: ARRIVALS },
  max_ttft_ms: { label: "Longest wait, ms", hint: "Any", unit: WAIT },
  price_per_hour: { label: "Price an hour", hint: "As rented", unit: PER_HOUR },
  max_sequences: { label: "Most at once", hint: "Usual", unit: COUNT },
  shared_prefix_tokens: { label: "Shared prefix", unit: TOKENS },
};
export const FIELDS = {
  __proto__: null, // a message may quote any word, "constructor" too
  ...MODEL,
  ...DEVICE,
  ...SETTINGS,
  ...FLOORS,
  ...PRICES,
  ...SHOPPING,
  ...BUYER,
  ...TRAFFIC,
  batch: { unit: NUMBER },
  q: { label: "Only models like", wide: true },
  use: {
    label: "What for",
    menu: { chat: "Chat", code: "Code", reasoning: "Reasoning", vision: "Vision" },
    usual: "chat",
  },
  // The server reads this list, as it can say where a comma left it in doubt.
  budgets: { wide: true, hint: "1,000; 2,500; 5,000; 10,000" },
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
  "devices",
  "price_per_hour",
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
  context: ["depth", "decode_depth", "shared_prefix_tokens"],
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

/**
 * The currency that the fields state, as the codes that all their signs allow. Nothing is converted, so a sign
 * that disagrees is refused.
 */
function statedCurrency(typed, refuse) {
  let codes = typed.currency && (currencyOf(typed.currency) || typed.currency.toUpperCase());
  if (codes && !/^[A-Z]{3}( [A-Z]{3})*$/.test(codes)) return refuse("currency", "Write a code, such as EUR.");
  for (const [name, text] of Object.entries(typed)) {
    const named = (FIELDS[name]?.unit?.money || name === "budgets") && currencyOf(text);
    if (!named) continue;
    const shared = named.split(" ").filter((code) => (codes ?? named).includes(code));
    if (shared.length) codes = shared.join(" ");
    else refuse(name, `Write it in ${codes.slice(0, 3)}.`);
  }
  return codes;
}

/** Fields as the server takes them. An amount's sign sets the currency. Throws where an amount cannot be read. */
export function forServer(typed) {
  const fields = { ...typed };
  const problems = [];
  function refuse(field, beside) {
    problems.push({ field, beside, message: `"${typed[field]}" cannot be read. ${beside}` });
  }
  const codes = statedCurrency(typed, refuse)?.split(" ") ?? [];
  // Where a sign is several currencies', the reader's own prices may say which.
  const ofPrices = currencyOf(typed.prices?.replace(/https?:\S+|\b[a-z]{3}\b/g, ",") ?? "") || "";
  const currency = codes.find((code) => ofPrices.includes(code)) ?? codes[0];
  for (const [name, text] of Object.entries(typed)) {
    const unit = FIELDS[name]?.unit;
    if (!unit) continue;
    const value = readAmount(text, unit, currency);
    fields[name] = `${value}`;
    if (!Number.isFinite(value)) refuse(name, `Write a number, such as ${unit.like}.`);
  }
  if (typed.budgets) fields.budgets = unhedged(typed.budgets);
  if (problems.length) throw new ApiError("", problems);
  // A bare dollar is the usual currency, and a server's hourly price may be in any.
  const isUsual = codes.length > 1 && currency === "USD" && !typed.currency && !typed.prices;
  if (currency && !isUsual && !typed.price_per_hour) fields.currency = currency;
  return fields;
}
