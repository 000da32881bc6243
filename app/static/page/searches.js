// What each field's type-ahead offers.

import { count, dotted, rate, shortDevice } from "../shared/format.js";
import { BETWEEN_MACHINES } from "../shared/messages.js";

const SUGGESTED = 7;
const SEARCHED_FOR_CPUS = 100;

/** While the reader types, only what the text begins is offered, and nothing once it is complete. */
function fixed(...values) {
  return async (text, _call, typing) => {
    const typed = text.trim().toLowerCase();
    const begun = (value) => value.toLowerCase().startsWith(typed) && value.toLowerCase() !== typed;
    return values.filter((value) => !typing || begun(value)).map((value) => ({ value }));
  };
}

/** Whether a completion has a count, a size or a product beside the entry's name. */
function hasMore(completion, { id, name }) {
  const words = (text) => text.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const own = words(`${id} ${name}`);
  return words(completion).some((word) => !own.includes(word));
}

/** The server completes the text, as only it can tell a name from the count, size or quant around it. */
function catalogue(route, describe, wanted) {
  return async (text, call) => {
    const { items, completions } = await call(route, {
      q: text.trim(),
      limit: wanted ? SEARCHED_FOR_CPUS : SUGGESTED,
    });
    // A bare name, where the best match kept more of the text, is a device that the rest does not suit.
    const saysMore = route === "devices" && items.length > 0 && hasMore(completions[0], items[0]);
    return items
      .map((item, index) => ({ item, value: completions?.[index] ?? item.name }))
      .filter(({ item, value }) => (wanted?.(item) ?? true) && !(saysMore && value === item.name))
      .slice(0, SUGGESTED)
      .map(({ item, value }) => ({ id: item.id, value, note: describe?.(item, value) }));
  };
}

function aboutDevice({ name, memory_gb: sizes, bandwidth_gbs: gbs }, completion) {
  return dotted(
    !completion.includes(shortDevice(name)) && shortDevice(name),
    sizes.length && `${sizes.join(", ")} GB`,
    gbs && `${count(Math.round(gbs))} GB/s`,
  );
}

/** In a list, only the last entry is completed. */
function lastOf(search) {
  return async (text, call) => {
    const last = text.split(BETWEEN_MACHINES).at(-1);
    const others = text.slice(0, text.length - last.length);
    return (await search(last, call)).map((choice) => ({
      ...choice,
      label: choice.value,
      value: others + choice.value,
    }));
  };
}

const devices = catalogue("devices", aboutDevice);
const models = catalogue("models", ({ params_b: size, hf_id: repo }) => dotted(`${rate(size)}B`, repo));

export const SEARCHES = {
  model: models,
  draft_model: models,
  device: devices,
  own: devices,
  devices: lastOf(devices),
  cpu: catalogue("devices", aboutDevice, ({ kind }) => kind === "cpu"),
  quant: catalogue("quants"),
  context: fixed("4k", "8k", "16k", "32k", "64k", "128k", "256k"),
  engine: fixed("llama.cpp", "ollama", "mlx", "vllm", "sglang", "exllama"),
  kv_type: fixed("f16", "q8_0", "q4_0", "fp8"),
  vendor: fixed("NVIDIA", "AMD", "Intel", "Apple"),
  segment: fixed("consumer", "workstation", "datacenter", "laptop", "embedded", "all"),
};
