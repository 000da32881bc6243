// What the page's form has beyond the widget's: type-ahead, menus, and a control for every field that a view takes.

import { h } from "../shared/dom.js";
import { field } from "../shared/form.js";
import { specOf } from "../shared/questions.js";
import { FIGURES } from "./check-figures.js";
import { combobox } from "./combobox.js";
import { countRunsInForm } from "./measured.js";
import { SEARCHES } from "./searches.js";

const words = (text) => text.split(" ");

export const JSON_FIELDS = words("hf_config gguf_metadata own_runs");

// What "More options" starts with. The view's other fields are folded into GROUPS.
const FIRST = {
  predict: words("ram engine os kv_type vision prompt_tokens output_tokens batch speculative"),
  buy: words("own sort condition vendor segment ram min_prefill_tps max_power_w prices currency"),
  tiers: words("min_decode_tps condition vendor max_power_w q prices currency"),
  compare: words("ram engine kv_type condition currency prices"),
  runnable: words("sort quant q engine offload os"),
  users: words("devices price_per_hour max_sequences quant kv_type"),
  check: words("prefill_tps engine ram depth prompt_tokens batch speculative"),
};
const GROUPS = {
  "Other figures that you measured": Object.keys(FIGURES),
  "The PC, RAM and electricity": words("pc_price ram_price_per_gb electricity_price hours_per_day"),
  "Your own file, or an unlisted model": words(
    "params_b active_params_b bpw model_bytes model_path hf_config gguf_metadata",
  ),
  "Your own hardware, or an unlisted device": words(
    "device_count device_memory_gb usable_memory_gb bandwidth_gbs fp16_tflops power_limit_w cpu ram ram_gb " +
      "ram_bandwidth_gbs os own_runs",
  ),
  "Engine settings": words(
    "engine engine_version backend as_of quant vision kv_type flash_attention gpu_layers cpu_moe_layers split " +
      "threads ubatch eager",
  ),
  "Speculative decoding": words(
    "speculative speculative_method draft_tokens acceptance_rate accepted_length draft_model",
  ),
  Workload: words("context depth shared_prefix_tokens prompt_tokens output_tokens decode_depth batch"),
};
const LAST_GROUP = "What is listed";

const HINTS = {
  params_b: "27",
  active_params_b: "All",
  model_bytes: "4.7 GB",
  model_path: "~/models/model.gguf",
  hf_config: '{"model_type": …}',
  gguf_metadata: '{"general.architecture": …}',
  own_runs: '[{"model": "qwen3-8b", "measured": {"decode_tps": 95}}]',
  device_count: "1",
  device_memory_gb: "Of each",
  usable_memory_gb: "Of each",
  cpu: "Ryzen 9 7950X",
  engine_version: "Current",
  as_of: "2026-06-30",
  kv_type: "f16",
  draft_tokens: "Usual",
  acceptance_rate: "0.7",
  draft_model: "Name, file or repository",
  batch: "1",
  min_prefill_tps: "tok/s",
  max_power_w: "watts",
  pc_price: "Usual",
  ram_price_per_gb: "Usual",
  currency: "USD",
  prices: "RTX 3090=750 used 2026-12; …",
  q: "qwen",
  vendor: "Any",
  segment: "Desktop",
};

const yesOrNo = (unstated) => ({ "": unstated, true: "Yes", false: "No" });
const MENUS = {
  condition: { "": "Any", new: "New", used: "Used" },
  os: { "": "Usual", linux: "Linux", windows: "Windows", macos: "macOS" },
  backend: {
    "": "Usual",
    cuda: "CUDA",
    rocm: "ROCm",
    vulkan: "Vulkan",
    metal: "Metal",
    sycl: "SYCL",
    cpu: "CPU",
  },
  split: {
    "": "Usual",
    ...Object.fromEntries(words("none layer tensor pipeline row data rpc").map((way) => [way, way])),
  },
  vision: yesOrNo("Usual"),
  flash_attention: yesOrNo("Usual"),
  speculative: yesOrNo("Unstated"),
  speculative_method: {
    "": "Usual",
    mtp: "MTP",
    draft: "Draft model",
    eagle: "EAGLE-3",
    dflash: "DFlash",
    ngram: "N-gram lookup",
  },
  eager: yesOrNo("Usual"),
  offload: yesOrNo("Usual"),
  twins: yesOrNo("Usual"),
};

/** Pasted JSON travels in the URL, where its indentation would take most of the room. */
function jsonArea(name) {
  function onchange({ target }) {
    try {
      target.value = JSON.stringify(JSON.parse(target.value));
    } catch {
      // The server says what is wrong with it.
    }
  }
  return h("textarea", { placeholder: HINTS[name], spellcheck: "false", onchange });
}

/** Fills `form` for a view. `extra` follows its main inputs. */
export function fillForm(form, call, { view, fields }, question, extra) {
  const { inputs, takes, action } = question;

  function input(name) {
    const spec = { hint: HINTS[name], menu: MENUS[name], ...specOf(question, name), ...FIGURES[name] };
    if (JSON_FIELDS.includes(name)) return field(name, spec, jsonArea(name));
    // Prices may take a line each, which an input would run together.
    if (name === "prices") return field(name, spec, h("textarea", { placeholder: spec.hint, spellcheck: "false" }));
    const node = field(name, spec);
    const search = (text, typing) => SEARCHES[name](text, call, typing);
    if (SEARCHES[name]) node.append(combobox(node.lastChild, search, form.send));
    return node;
  }

  function layOut() {
    const left = new Set(takes);
    const place = (names) => names.filter((name) => left.delete(name)).map(input);
    function group([title, names]) {
      const placed = place(names);
      return placed.length > 0 && h("details.wide", h("summary", title), h("div.fields", placed));
    }
    const main = [place(inputs), extra];
    return [main, [place(FIRST[view]), [...Object.entries(GROUPS), [LAST_GROUP, takes]].map(group)]];
  }

  form.fill(fields, view, layOut, action);
  countRunsInForm(form.node, fields);
}
