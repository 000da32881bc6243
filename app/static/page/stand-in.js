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
  // A table of budgets has its answer under its title.
  const answer = text(view === "tiers" ? ".summary" : "h2");
  const terms = [speed && `likely ${range(speed)} tok/s`, text(".kicker")?.replaceAll(" · ", ", ")];
  const aside = terms.filter(Boolean).join("; ");
  const today = new Date().toLocaleDateString("en-GB", DATE);
  return `${answer}${aside && ` (${aside})`}. As predicted by tokcast on ${today}.`;
}
