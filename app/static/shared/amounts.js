// Amounts as people type them: "32k tokens", "900$", "1.299,00 €", "40 tok/s".

// `words` may stand beside the number, which one of `prefixes` may follow. Each prefix is a power of `step`, and
// a bare number is already at the power `base`: 3 for a field in gigabytes. An error quotes `like`.
export const TOKENS = {
  words: "t|toks?|tokens?|ctx|context|window|length",
  step: 1024,
  whole: true,
  like: "8,000 or 32k",
};
export const SPEED = { words: "tk?s?|toks?|tokens?|(/|p|per|a)s(ec|econd)?|each|peruser", like: "40" };
export const MONEY = { words: "(/|per)gb|total|budget", like: "900 or €1,500" };
export const COUNT = { words: "[x×]|(card|gpu|layer|thread|core|row)s?", whole: true, like: "2" };
export const NUMBER = { words: "[x×]|(user|request|sequence|token|bit|tflop)s?|concurrent|bpw", like: "4.5" };
export const WATTS = { words: "w|watts?", like: "300 W" };
export const GB = { words: "b|igs?|v?ram", prefixes: "mgt", step: 1024, base: 3, like: "24 GB" };
export const GB_S = { words: "b|/s", prefixes: "mgt", base: 3, like: "900 GB/s" };
export const BYTES = { words: "b|bytes", prefixes: "kmgt", whole: true, like: "4.7 GB" };
export const BILLIONS = { words: "n|params|parameters", prefixes: "mbt", base: 3, like: "27B" };

const POWERS = { k: 1, m: 2, g: 3, b: 3, t: 4 };
const SIGNS = {
  USD: /us\$/,
  CAD: /ca?\$/,
  AUD: /au?\$/,
  BRL: /^r\$/,
  EUR: /€|euros?/,
  GBP: /£|pounds?|quid/,
  INR: /₹|rupees/,
  JPY: /¥|yen/,
  KRW: /₩/,
  PLN: /zł/,
};
const DOLLAR = /\$|dollars?|bucks/g;
// These say which side of the amount is meant, as the field does already.
const HEDGES =
  /\b(about|around|under|over|below|above|up to|at (lea|mo)st|(or )?(less|more)( than)?|m(ax|in)(imum)?)\b\.?/g;
const MARKS = /^[\s~<>≤≥=]+|(\+|[.,]-|\.)\s*$|(?<=[a-z])[:-](?!\d)|(?<=\d)-(?=[a-z])/g;

/** [the code of the currency that `text` names, or "$" for any dollar; the rest of `text`]. */
export function currencyIn(text) {
  // One letter may come first, as in "2kusd". "dollars" only ends like ARS.
  const spelt = (code) => [code, RegExp(`(?<![a-z]{2})${code}(?![a-z])`, "i")];
  const codes = Intl.supportedValuesOf("currency").map(spelt);
  const [code, sign] = [...Object.entries(SIGNS), ...codes].find(([, each]) => each.test(text)) ?? [];
  const rest = text.replace(sign ?? DOLLAR, "").replace(DOLLAR, "");
  return [code ?? (rest !== text && "$"), rest];
}

/** Without hedges or spaces, and with "thousand", "million" and "gigabytes" as the prefixes that they spell. */
function squeezed(text) {
  const spaced = text.normalize("NFKC").toLowerCase().replace(HEDGES, "").replace(MARKS, "");
  // A space between digits groups thousands. Any other there leaves two numbers, which is no amount.
  return spaced
    .replace(/(?<=\d)\s+(?=\d)(?!\d{3}(?!\d))/, "?")
    .replace(/[\s'’_]/g, "")
    .replace(/thousand|grand/, "k")
    .replace(/r?illion|(iga|ega|era)(?=byte)/, "")
    .replace(/(?<=[mgt])bytes?/, "b");
}

/** A comma before three digits groups them. So does a point, where the amount could have no such fraction. */
function numberOf(digits, pointGroups) {
  // India groups by twos, but for the last three digits.
  if (/^\d\d?(,\d\d)+,\d{3}$/.test(digits)) return +digits.replaceAll(",", "");
  const [, whole, mark, fraction] =
    /^(-?[1-9]\d{0,2}(?:([.,])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/.exec(digits) ?? [];
  const grouped = whole && (mark === "," || pointGroups || fraction || whole.split(mark)[2]);
  return +(grouped ? `${whole.replaceAll(mark, "")}.${fraction ?? 0}` : digits.replace(",", "."));
}

/** [the amount in the field's own unit, or NaN; the currency that it names]. */
export function readAmount(text, unit) {
  const [currency, rest] = unit === MONEY ? currencyIn(squeezed(text)) : [false, squeezed(text)];
  const { words, prefixes = "km", step = 1000, base = 0, whole } = unit;
  const beside = `(?:${words}){0,4}`;
  const number = `(?<digits>-?[\\d.,]+(?:e\\d+)?)(?:(?<prefix>[${prefixes}])(?<binary>i?))??`;
  const { digits = "?", prefix, binary } = RegExp(`^${beside}${number}${beside}$`).exec(rest)?.groups ?? {};
  const value = numberOf(digits, !prefix && (whole || unit === MONEY));
  if (!prefix) return [whole && value % 1 ? NaN : value, currency];
  const scaled = value * (binary ? 1024 : step) ** (POWERS[prefix] - base);
  return [whole ? Math.round(scaled) : +scaled.toPrecision(12), currency];
}
