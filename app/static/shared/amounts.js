// Amounts as people type them: "32k tokens", "900$", "1.299,00 €", "40 tok/s".

// `words` may stand beside the number, which one of `prefixes` may follow. Each prefix is a power of `step`, and
// a bare number is already at the power `base`: 3 for a field in gigabytes. An error quotes `like`.
// `scales` are other units that may follow the number, each with its size in the field's own.
export const TOKENS = {
  words: "t|toks?|tokens?|ctx|context|window|length",
  step: 1024,
  whole: true,
  like: "8,000 or 32k",
};
export const SPEED = { words: "tk?s?|toks?|tokens?|(/|p|per|a)s(ec|econd)?|each|peruser", like: "40" };
const PER = "(/|per|an?|each)";
const CENTS = { "c|ct|cents?|¢|p|pence": 0.01 };
export const MONEY = {
  words: "total|budget",
  scales: { "l|la(kh|c)s?": 1e5, 万: 1e4 },
  money: "sum",
  like: "900 or €1,500",
};
/** A price for each of something, which is small enough to have three decimals. */
const unitPrice = (of, like) => ({ words: `${PER}?(${of})`, scales: CENTS, money: "each", like });
export const PER_GB = unitPrice("gb", "3.50");
export const PER_KWH = unitPrice("kwh", "0.18 or 30 ct");
export const PER_HOUR = unitPrice("h|hr|hour", "2.50");
export const HOURS = { words: `h|hrs?|hours?|daily|${PER}(d|day)`, like: "4" };
export const WAIT = {
  words: "ms|msecs?|milliseconds?",
  scales: { "s|secs?|seconds?": 1000, "min(ute)?s?": 60_000 },
  prefixes: "k",
  like: "500 or 2 s",
};
export const ARRIVALS = {
  words: `req(uest)?s?|[rq]ps|${PER}s(ec|econd)?`,
  scales: {
    [`[rq]pm|${PER}m(in|inute)?`]: 1 / 60,
    [`${PER}(h|hr|hour)`]: 1 / 3600,
    [`${PER}(d|day)`]: 1 / 86_400,
  },
  like: "5 or 300 a minute",
};
export const COUNT = { words: "[x×]|(card|gpu|layer|thread|core|row|sequence)s?", whole: true, like: "2" };
export const NUMBER = { words: "[x×]|(user|request|sequence|token|bit|tflop)s?|concurrent|bpw", like: "4.5" };
export const WATTS = { words: "w|watts?", like: "300 W" };
export const GB = { words: "b|igs?|v?ram", prefixes: "mgt", step: 1024, base: 3, like: "24 GB" };
export const GB_S = { words: "b|/s", prefixes: "mgt", base: 3, like: "900 GB/s" };
export const BYTES = { words: "b|bytes", prefixes: "kmgt", whole: true, like: "4.7 GB" };
export const BILLIONS = { words: "n|params|parameters", prefixes: "mbt", base: 3, like: "27B" };

const POWERS = { k: 1, m: 2, g: 3, b: 3, t: 4 };
// Several currencies share some signs. The first of those is meant unless something else says otherwise.
const SIGNS = {
  USD: /us\$/,
  CAD: /ca?\$/,
  AUD: /au?\$/,
  NZD: /nz\$/,
  HKD: /hk\$/,
  TWD: /nt\$/,
  MXN: /me?x\$/,
  SGD: /(?<![a-z])sg?\$/,
  BRL: /(?<![a-z])r\$|reais/,
  EUR: /€|euros?/,
  GBP: /£|pounds?|quid/,
  INR: /₹|rupees|^rs\.?/,
  "JPY CNY": /¥/,
  JPY: /円|yen/,
  CNY: /元|yuan|rmb/,
  KRW: /₩|원/,
  PLN: /zł|(?<=\d)zl$/,
  CZK: /kč/,
  HUF: /(?<=\d)ft$/,
  CHF: /^s?fr\.?|(?<=\d)fr$/,
  "SEK NOK DKK ISK": /^kr\.?(?!w)|(?<=[\dk])kr(on[eo]r)?(?!w)/,
  TRY: /₺|(?<=\d)tl$/,
  RUB: /₽|руб/,
  UAH: /₴|грн/,
  ILS: /₪/,
  IDR: /^rp\.?/,
  VND: /₫/,
  PHP: /₱/,
  THB: /฿/,
};
const DOLLAR = /\$|dollars?|bucks/g;
const DOLLARS = "USD CAD AUD NZD SGD HKD TWD MXN BRL ARS CLP COP";
// These say which side of the amount is meant, as the field does already.
const HEDGES =
  /\b(about|around|under|over|below|above|within|up to|at (lea|mo)st|(or )?(less|more)( than)?|(?<!(\/|per|\ba|\d) ?)min|minimum|max(imum)?)\b\.?/gi;
const MARKS = /^[\s~<>≤≥=]+|(\+|[.,:][-–—]+|\.)\s*$|(?<=\d)[.,:][-–—]+|(?<=[a-z])[:-](?!\d)|(?<=\d)-(?=[a-z])/g;

/** [the codes of the currencies that `text` may name, with spaces between; the rest of `text`]. */
export function currencyIn(text) {
  // One letter may come first, as in "2kusd". "dollars" only ends like ARS.
  const spelt = (code) => [code, RegExp(`(?<![a-z]{2})${code}(?![a-z])`, "i")];
  const codes = Intl.supportedValuesOf("currency").map(spelt);
  const [code, sign] = [...Object.entries(SIGNS), ...codes].find(([, each]) => each.test(text)) ?? [];
  // A sign between digits is the point of "1€50", or else parts two amounts.
  const marked = text.replace(sign ?? DOLLAR, "|").replace(DOLLAR, "|");
  const rest = marked.replace(/(?<=\d)\|(?=\d\d$)/, ".").replace(/(?<!\d)\||\|(?!\d)/g, "");
  return [code ?? (rest !== text && DOLLARS), rest];
}

/** Without hedges, and with "thousand" as the prefix that it spells. */
export function unhedged(text) {
  return text.replace(HEDGES, "").replace(/ ?(thousand|grand)/gi, "k");
}

/** Without hedges or spaces, and with "million" and "gigabytes" as the prefixes that they spell. */
function squeezed(text) {
  const spaced = unhedged(text.normalize("NFKC").toLowerCase()).replace(MARKS, "");
  // A space between digits groups thousands. Any other there leaves two numbers, which is no amount.
  return spaced
    .replace(/(?<=\d)\s+(?=\d)(?!\d{3}(?!\d))/, "?")
    .replace(/[\s'’_]/g, "")
    .replace(/r?illion|(iga|ega|era)(?=byte)/, "")
    .replace(/(?<=[mgt])bytes?/, "b")
    .replace(/^(\D*\d+)k(\d)(?!\d)/, "$1.$2k");
}

/** `groups` are the marks that group thousands even where one alone, before three digits, could be the point. */
function numberOf(digits, groups) {
  // India groups by twos, but for the last three digits.
  if (/^\d\d?(,\d\d)+,\d{3}(\.\d+)?$/.test(digits)) return +digits.replaceAll(",", "");
  const [, whole, mark, fraction] =
    /^(-?[1-9]\d{0,2}(?:([.,])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/.exec(digits) ?? [];
  const grouped = whole && (groups.includes(mark) || fraction || whole.split(mark)[2]);
  return +(grouped ? `${whole.replaceAll(mark, "")}.${fraction ?? 0}` : digits.replace(",", "."));
}

/** No sum of money has three decimals. A unit price may: "1,250" an hour is 1.25 euros, but 1,250 yen. */
function groupMarks({ money, whole }, currency = "USD") {
  if (whole || money === "sum") return ",.";
  if (!money) return ",";
  const style = { style: "currency", currency };
  if (!new Intl.NumberFormat("en", style).resolvedOptions().maximumFractionDigits) return ",.";
  const home = new Intl.Locale(`und-${currency.slice(0, 2).replace("EU", "DE")}`).maximize();
  return (1.5).toLocaleString(home).includes(",") ? "" : ",";
}

/** The codes of the currencies that an amount may be in, if it names one. */
export function currencyOf(text) {
  return currencyIn(squeezed(text))[0];
}

/** The amount in the field's own unit, or NaN. Money is read as the users of `currency` write it. */
export function readAmount(text, unit, currency = undefined) {
  const rest = unit.money ? currencyIn(squeezed(text))[1] : squeezed(text);
  const { words, prefixes = "km", step = 1000, base = 0, whole, scales = {} } = unit;
  const beside = `(?:${words}){0,4}`;
  const number = `(?<digits>-?[\\d.,]+(?:e\\d+)?)(?:(?<prefix>[${prefixes}])(?<binary>i?))??`;
  const match = (other) => RegExp(`^${beside}${number}${beside}(?:${other})${beside}$`).exec(rest);
  const [other, size] = [["", 1], ...Object.entries(scales)].find(([each]) => match(each)) ?? [];
  if (!size) return NaN;
  const { digits, prefix, binary } = match(other).groups;
  const value = numberOf(digits, prefix || other ? "," : groupMarks(unit, currency)) * size;
  if (!prefix && size === 1) return whole && value % 1 ? NaN : value;
  const scaled = prefix ? value * (binary ? 1024 : step) ** (POWERS[prefix] - base) : value;
  return whole ? Math.round(scaled) : +scaled.toPrecision(12);
}
