// How the main fields of a request are labelled and read.

export const FIELDS = {
  model: { label: "Model", wide: true, hint: "Name, file or Ollama tag" },
  device: { label: "Device", wide: true, hint: "RTX 4090, 2x 3090, M4 Max 64GB" },
  devices: { label: "Devices, with commas", wide: true, hint: "RTX 5090, M4 Max" },
  quant: { label: "Quant", hint: "Usual" },
  context: { label: "Context", hint: "4k" },
  engine: { label: "Engine", hint: "Usual" },
  ram: { label: "System RAM", wide: true, hint: "64GB DDR5-6000" },
  budget: { label: "Budget", hint: "Any", number: true },
  min_decode_tps: { label: "At least, tok/s", number: true },
  prompt_tokens: { label: "Prompt tokens", hint: "512" },
  output_tokens: { label: "Reply tokens", hint: "128" },
};

function plain(name, text) {
  if (!/^(context|depth|\w+_tokens|budget|pc_price)$/.test(name)) return text;
  const [, number, unit] = /^\$?([1-9]\d{0,2}(?:,\d{3})+|\d+(?:\.\d+)?) ?([km]?)$/i.exec(text) ?? [];
  if (!number) return text;
  const thousand = /budget|price/.test(name) ? 1000 : 1024;
  const value = number.replaceAll(",", "");
  return unit ? `${Math.round(value * thousand ** (/k/i.test(unit) ? 1 : 2))}` : value;
}

/** Fields as the server takes them: 32k tokens are 32768 and "$1,500" is 1500. Other text is left for it to judge. */
export function forServer(fields) {
  return Object.fromEntries(Object.entries(fields).map(([name, text]) => [name, plain(name, text)]));
}
