// Questions that are one click away, and what each view opens with.

export const EXAMPLES = [
  {
    text: "$900, Qwen3.6-35B-A3B, 32k context, over 40 tok/s: what do I buy?",
    view: "buy",
    fields: { model: "Qwen3.6-35B-A3B", budget: "900", min_decode_tps: "40", context: "32k" },
  },
  {
    text: "gpt-oss-120b on a 3090 with 64 GB DDR5: which flags, and how fast?",
    view: "predict",
    fields: { model: "gpt-oss-120b", device: "RTX 3090", ram: "64GB DDR5" },
  },
  {
    text: "A 27B at 64k on 2x 3090, a 5090, an M4 Max and Strix Halo: how fast, and how long a wait?",
    view: "compare",
    fields: { model: "Qwen3.6-27B", devices: "2x 3090, 5090, M4 Max, Strix Halo 128GB", context: "64k" },
  },
  {
    text: "How many users at 20 tok/s each on one H100 with vLLM, for a 27B?",
    view: "users",
    fields: { model: "Qwen3.6-27B", device: "H100", engine: "vllm", quant: "FP8", min_decode_tps: "20" },
  },
  {
    text: "What will a 16 GB RTX 5060 Ti run at 20 tok/s?",
    view: "runnable",
    fields: { device: "RTX 5060 Ti 16GB", ram: "32GB DDR5", context: "16k", min_decode_tps: "20" },
  },
];

export const OPENING = {
  ...Object.fromEntries(EXAMPLES.map(({ view, fields }) => [view, fields])),
  predict: { model: "Qwen3.6-35B-A3B", device: "RTX 3090", context: "32k" },
};
