// The questions that the page and the widget can ask.
//
// `inputs` are the fields of its form, `more` the first under "More options", and `takes` every field that it
// accepts. `specs` say how a field differs in this question. `lacks(fields)` says what is missing.
// `ask(call, fields)` fetches the reply, and `answer(reply, context)` draws it.

import { buyingAnswer } from "./buying.js";
import { capacityAnswer } from "./capacity.js";
import { comparisonAnswer } from "./comparison.js";
import { BUYER, DEVICE, FIELDS, FLOORS, MODEL, PRICES, SETTINGS, SHOPPING, TRAFFIC } from "./fields.js";
import { predictionAnswer } from "./prediction.js";
import { runnableAnswer } from "./runnable.js";
import { tiersAnswer } from "./tiers.js";

const words = (text) => text.split(" ");
const namesOf = (...groups) => groups.flatMap(Object.keys);
export const REQUEST = [...namesOf(MODEL, DEVICE, SETTINGS), "batch"];

const lacksModel = (fields) => !(fields.model || fields.params_b || fields.hf_config || fields.gguf_metadata);
const lacksDevice = (fields) => !(fields.device || fields.bandwidth_gbs);

export const QUESTIONS = {
  predict: {
    title: "Predict",
    inputs: words("model device quant context"),
    more: words("ram engine os vision"),
    takes: REQUEST,
    lacks: (fields) => (lacksModel(fields) || lacksDevice(fields)) && "Name a model and a device",
    ask: (call, fields) => call("predict", fields),
    answer: predictionAnswer,
  },
  buy: {
    title: "What to buy",
    inputs: words("model budget min_decode_tps context quant whole_system"),
    more: words("own sort electricity_price hours_per_day ram engine os vision"),
    takes: [...namesOf(MODEL, SETTINGS, FLOORS, PRICES, SHOPPING, BUYER), "batch"],
    specs: {
      whole_system: { usual: "false" },
      sort: {
        menu: { price: "Price", speed: "Decode", prefill: "Prefill", turn: "Whole turn", value: "Value" },
        usual: "price",
      },
    },
    lacks: (fields) => lacksModel(fields) && "Name the model that you want to run",
    ask: (call, fields, compact) => call("recommend", { limit: compact ? 5 : 10, other_limit: 3, ...fields }),
    answer: buyingAnswer,
  },
  tiers: {
    title: "By budget",
    inputs: words("budgets use context whole_system"),
    more: words("min_decode_tps q electricity_price hours_per_day"),
    takes: [
      ...namesOf(SETTINGS, PRICES, SHOPPING),
      ...words("budgets use q min_decode_tps min_prefill_tps offload batch"),
    ],
    specs: { whole_system: { usual: "true" }, context: { hint: "Usual" } },
    ask: (call, fields) => call("tiers", fields),
    answer: tiersAnswer,
  },
  compare: {
    title: "Compare",
    inputs: words("model devices quant context"),
    more: words("ram engine os vision"),
    takes: [...namesOf(MODEL, SETTINGS, PRICES), "batch", "min_decode_tps"],
    lacks: (fields) => (lacksModel(fields) || !fields.devices) && "Name a model and the devices to compare",
    // The speed floor is only drawn: a device that misses it stays in the comparison.
    ask: (call, { devices, min_decode_tps, ...fields }) =>
      call("sweep", { ...fields, over: "device", values: devices }),
    answer: comparisonAnswer,
  },
  runnable: {
    title: "What will it run",
    inputs: words("device ram use context min_decode_tps"),
    more: words("sort q engine os vision"),
    takes: [...namesOf(DEVICE, SETTINGS, FLOORS), "batch", "q", "use"],
    specs: {
      ram: { wide: false, hint: "64GB DDR5" },
      sort: { menu: { quality: "Quality", size: "Size", speed: "Speed" }, usual: "quality" },
    },
    lacks: (fields) => lacksDevice(fields) && "Name your machine",
    ask: (call, fields, compact) => call("runnable", { limit: compact ? 5 : 12, ...fields }),
    answer: runnableAnswer,
  },
  users: {
    title: "How many users",
    inputs: words("model device engine min_decode_tps prompt_tokens output_tokens request_rate max_ttft_ms"),
    more: words("devices price_per_hour max_sequences quant ram os vision"),
    takes: [...namesOf(MODEL, DEVICE, SETTINGS, TRAFFIC), "min_decode_tps", "devices"],
    specs: {
      min_decode_tps: { hint: "20" },
      device: { hint: "H100, or none with a request rate" },
      devices: { hint: "H100, 2x A100, L40S, in place of one" },
    },
    lacks(fields) {
      if (lacksModel(fields)) return "Name a model and the server's device";
      if (fields.request_rate || !lacksDevice(fields)) return false;
      return fields.devices
        ? "Give the requests a second to compare them at"
        : "Name the server's device, or give the requests a second";
    },
    // Devices are compared only at a rate.
    ask: (call, { devices, ...fields }) =>
      call("capacity", devices && fields.request_rate ? { ...fields, devices } : fields),
    answer: capacityAnswer,
  },
};

/** How `question` shows a field. */
export function specOf(question, name) {
  return { ...FIELDS[name], ...question.specs?.[name] };
}

/** Where no view is named, the fields say which question is meant. */
export function impliedView(fields) {
  if (fields.budgets) return "tiers";
  if (fields.request_rate) return "users";
  if (fields.devices && !fields.own && !fields.budget) return "compare";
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
