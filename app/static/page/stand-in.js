// The answer on show as dated prose, for an embed to show when its server cannot be reached.

import { range } from "../shared/format.js";

const DATE = { day: "numeric", month: "long", year: "numeric" };

const fastest = (speeds) => speeds.filter(Boolean).toSorted((a, b) => b.value - a.value)[0];
// The speed that a view's title quotes, which must not travel without its range.
const QUOTED_SPEED = {
  predict: ({ prediction }) => prediction.decode_tps,
  buy: ({ own, picks }) => !own && picks[0]?.option.prediction.decode_tps,
  compare: ({ points }) => fastest(points.map(({ prediction }) => prediction?.decode_tps)),
};

/** `panel` has answered `view`. Without an answer, the text says only what was asked. */
export function standIn(panel, view, title, fields) {
  const reply = panel.reply();
  const text = (part) =>
    panel.node.querySelector(`.headline ${part}`)?.textContent.replace(/\s+/g, " ").trim().replace(/\.$/, "");
  if (!(reply && text("h2"))) {
    const subject = [fields.model, fields.device ?? fields.devices].filter(Boolean).join(" on ");
    return `${[title, subject].filter(Boolean).join(": ")}.`;
  }
  const speed = QUOTED_SPEED[view]?.(reply);
  const users = view === "users" && !reply.load && range({ low: reply.users_low, high: reply.users_high });
  const likely = speed ? `likely ${range(speed)} tok/s` : users && `likely ${users} users`;
  const terms = text(".kicker")?.split(" · ") ?? [];
  const aside = (...words) => (words.some(Boolean) ? ` (${words.filter(Boolean).join(", ")})` : "");
  let said = text("h2") + aside(likely, ...terms);
  // These titles leave out the model, which leads their terms.
  if (["buy", "compare", "users"].includes(view))
    said = `For ${terms.join(", ")}: ${text("h2").replace(": ", ", ")}${aside(likely)}`;
  // These say more under their titles, the first of their terms included.
  if (["tiers", "runnable"].includes(view) || reply.own) said = text(".summary") + aside(...terms.slice(1));
  if (reply.load) said = reply.load.summary.replaceAll("`", "").replace(/\.$/, "") + aside(...terms);
  // These titles say little without the sentence under them.
  if (view === "buy" && !reply.own && !reply.picks.length) said = text(".summary") ?? said;
  if (view === "check") said = [text("h2"), text(".summary")].filter(Boolean).join(": ");
  const how = { check: "checked", accuracy: "stated" }[view] ?? "predicted";
  return `${said}. As ${how} by tokcast on ${new Date().toLocaleDateString("en-GB", DATE)}.`;
}
