// The questions that the page and the widget can ask.
//
// `inputs` are the fields of its form, and `takes` every field that it accepts. `lacks(fields)` says what is missing.
// `ask(call, fields)` fetches the reply, and `answer(reply, context)` draws it.

import { buyingAnswer } from "./buying.js";
import { capacityAnswer } from "./capacity.js";
import { comparisonAnswer } from "./comparison.js";
import { assumptions } from "./parts.js";
import { predictionAnswer } from "./prediction.js";
import { runnableAnswer } from "./runnable.js";

const words = (text) => text.split(" ");
const MODEL = words("model hf_config params_b active_params_b bpw model_bytes");
const DEVICE = words(
  "device device_memory_gb usable_memory_gb bandwidth_gbs fp16_tflops gpu_layers cpu_moe_layers",
);
const SETTINGS = words(
  "quant device_count power_limit_w cpu threads ram ram_gb ram_bandwidth_gbs engine backend engine_version as_of " +
    "context depth prompt_tokens output_tokens decode_depth kv_type flash_attention ubatch split speculative " +
    "accepted_length",
);
const FLOORS = words("min_decode_tps min_prefill_tps offload sort limit");
const PRICES = words("currency condition prices");
const BUYER = words("budget other_limit devices vendor segment max_power_w pc_price ram_price_per_gb twins");
export const REQUEST = [...MODEL, ...DEVICE, ...SETTINGS, "batch"];

const lacksModel = (fields) => !(fields.model || fields.params_b || fields.hf_config);
const lacksDevice = (fields) => !(fields.device || fields.bandwidth_gbs);

export const QUESTIONS = {
  predict: {
    title: "Predict",
    inputs: words("model device quant context"),
    takes: REQUEST,
    lacks: (fields) => (lacksModel(fields) || lacksDevice(fields)) && "Name a model and a device",
    ask: (call, fields) => call("predict", fields),
    answer: (reply, context) => [predictionAnswer(reply, context), assumptions(reply.assumptions)],
  },
  buy: {
    title: "What to buy",
    inputs: words("model budget min_decode_tps context quant"),
    takes: [...MODEL, ...SETTINGS, "batch", ...FLOORS, ...PRICES, ...BUYER],
    lacks: (fields) => lacksModel(fields) && "Name the model that you want to run",
    ask: (call, fields, compact) => call("recommend", { limit: compact ? 5 : 10, other_limit: 3, ...fields }),
    answer: buyingAnswer,
  },
  compare: {
    title: "Compare",
    inputs: words("model devices quant context"),
    takes: [...MODEL, ...SETTINGS, "batch", ...PRICES, "devices", "min_decode_tps"],
    lacks: (fields) => (lacksModel(fields) || !fields.devices) && "Name a model and the devices to compare",
    // The speed floor is only drawn: a device that misses it stays in the comparison.
    ask: (call, { devices, min_decode_tps, ...fields }) =>
      call("sweep", { ...fields, over: "device", values: devices }),
    answer: comparisonAnswer,
  },
  runnable: {
    title: "What will it run",
    inputs: words("device ram context min_decode_tps"),
    takes: [...DEVICE, ...SETTINGS, "batch", ...FLOORS, "q"],
    lacks: (fields) => lacksDevice(fields) && "Name your machine",
    ask: (call, fields, compact) => call("runnable", { limit: compact ? 5 : 12, ...fields }),
    answer: runnableAnswer,
  },
  users: {
    title: "How many users",
    inputs: words("model device engine min_decode_tps prompt_tokens output_tokens"),
    takes: [...MODEL, ...DEVICE, ...SETTINGS, "min_decode_tps"],
    lacks: (fields) => (lacksModel(fields) || lacksDevice(fields)) && "Name a model and the server's device",
    ask: (call, fields) => call("capacity", fields),
    answer: capacityAnswer,
  },
};

/** Where no view is named, the fields say which question is meant. */
export function impliedView(fields) {
  if (fields.devices && !fields.budget) return "compare";
  if (fields.device) return lacksModel(fields) ? "runnable" : "predict";
  return "buy";
}

/** The entries of `source` that have a value, under the API's names. */
export function stated(source) {
  const entries = [...source].map(([name, value]) => [name.replaceAll("-", "_"), `${value ?? ""}`.trim()]);
  return Object.fromEntries(
    entries.filter(([, value]) => value).map(([name, value]) => [name === "gpu" ? "device" : name, value]),
  );
}

/** The fields that `question` takes. Others, such as a campaign tag on a shared link, are not its business. */
export function taken(question, fields) {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => question.takes.includes(name)));
}

/** The query string of a view, with commas and spaces left readable. */
export function address(view, fields) {
  const text = ([name, value]) => [name, value?.constructor === Object ? JSON.stringify(value) : value];
  const query = new URLSearchParams(stated(Object.entries({ view, ...fields }).map(text)));
  return `?${query}`.replaceAll("%2C", ",");
}
