// Numbers and names as a reader would say them.

const LOCALE = "en-US";

export function count(value) {
  return value.toLocaleString(LOCALE, { maximumFractionDigits: 1 });
}

/** No more digits than a prediction deserves: 4.2, 42, 423, 4,230. */
export function rate(value) {
  const digits = value < 100 ? 2 : 3;
  return value.toLocaleString(LOCALE, { maximumSignificantDigits: digits });
}

/** A figure that was stated, and not predicted. */
export function exact(value) {
  return value.toLocaleString(LOCALE, { maximumSignificantDigits: 6 });
}

export function range({ low, high }) {
  return `${rate(low)}–${rate(high)}`;
}

/** The unit that suits a wait, as [milliseconds in one, name]. */
function timeUnit(ms) {
  if (ms < 995) return [1, "ms"];
  if (ms < 120_000) return [1000, "s"];
  return ms < 7_200_000 ? [60_000, "min"] : [3_600_000, "h"];
}

/** A duration's interval in one unit that suits its middle. */
export function wait({ value, low, high }) {
  const [ms, unit] = timeUnit(value);
  return { value: value / ms, low: low / ms, high: high / ms, unit };
}

/** "1.5 s", from milliseconds. */
export function duration(ms) {
  const [unitMs, unit] = timeUnit(ms);
  return `${rate(ms / unitMs)}\u00a0${unit}`;
}

export function gib(value) {
  return `${value.toLocaleString(LOCALE, { maximumFractionDigits: value < 0.1 ? 2 : 1 })} GiB`;
}

export function tokens(value) {
  if (value >= 1024 && value % 1024 === 0)
    return value % 2 ** 20 ? `${value / 1024}k` : `${value / 2 ** 20}M`;
  return count(value);
}

export function percent(fraction) {
  return `${Math.round(fraction * 100)}%`;
}

/** A null `currency` is the reader's own money, which has no sign. */
export function money(amount, currency = "USD", digits = 0) {
  const places = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  try {
    return amount.toLocaleString(LOCALE, { ...places, ...(currency && { style: "currency", currency }) });
  } catch {
    return `${amount.toLocaleString(LOCALE, places)} ${currency}`;
  }
}

/** An amount whose cents matter: $0.034, $1.20, $450. */
export function smallMoney(amount, currency) {
  const digits = amount > 0 && amount < 0.1 ? Math.min(1 - Math.floor(Math.log10(amount)), 6) : 2;
  return money(amount, currency, amount < 100 ? digits : 0);
}

/** "2026-11" and "2026-11-05" are both "Nov 2026". */
export function month(date) {
  const first = new Date(`${/^\d{4}-\d\d/.exec(date)}-01T00:00`);
  return Number.isFinite(+first) ? first.toLocaleString(LOCALE, { month: "short", year: "numeric" }) : date;
}

export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function sentences(text) {
  return text.split(/(?<=\.) (?=[A-Z]|\dx )/);
}

/** "a, b and c". */
export function joined(items) {
  return new Intl.ListFormat("en-GB").format(items);
}

export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

export function shortDevice(name) {
  return name.replace(/\b(NVIDIA|GeForce|AMD|Apple|Intel) /g, "").replace(/^(\d+)x /, "$1× ");
}

/** A mixed rig's name already lists every device. */
export function rigName({ device, device_name: name, device_count: units }) {
  return shortDevice(units > 1 && !device.includes(" + ") ? `${units}x ${name}` : name);
}

/** The model that was asked for, in the asker's capitals where they typed that very name. */
export function modelName({ model_name: name }, asked) {
  return asked?.toLowerCase() === name.toLowerCase() ? asked : name;
}
