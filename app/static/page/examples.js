// Questions that are one click away, and what each view opens with.

const SERVER = { model: "Qwen3.6-27B", device: "H100", engine: "vllm", quant: "FP8", min_decode_tps: "20" };

export const EXAMPLES = [
  {
    text: "$900, Qwen3.6-35B-A3B, 32k context, over 40 tok/s: what do I buy?",
    view: "buy",
    fields: { model: "Qwen3.6-35B-A3B", budget: "900", min_decode_tps: "40", context: "32k" },
  },
  {
    text: "The best model and machine for coding at $1,000, $2,500 and $5,000?",
    view: "tiers",
    fields: { budgets: "1,000; 2,500; 5,000", use: "code" },
  },
  {
    text: "I have an RTX 3060 and 32 GB: which upgrade is worth it for a 27B?",
    view: "buy",
    fields: { model: "Qwen3.6-27B", own: "RTX 3060 12GB, 32GB DDR4", budget: "1500" },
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
    text: "Five requests a second for a 27B: how many H100s, and what does a token cost?",
    view: "users",
    fields: { ...SERVER, request_rate: "5", max_ttft_ms: "2000", prompt_tokens: "1000", output_tokens: "250" },
  },
  {
    text: "What are the best models for a 16 GB RTX 5060 Ti?",
    view: "runnable",
    fields: { device: "RTX 5060 Ti 16GB", ram: "32GB DDR5", context: "16k" },
  },
];

export const OPENING = {
  ...Object.fromEntries(EXAMPLES.toReversed().map(({ view, fields }) => [view, fields])),
  tiers: {},
  users: SERVER,
  predict: { model: "Qwen3.6-35B-A3B", device: "RTX 3090", context: "32k" },
};
