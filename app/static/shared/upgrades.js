// What each upgrade gains over the reader's own machine.

import { amount } from "./costs.js";
import { h, section } from "./dom.js";
import { dotted, duration, rate, shortDevice } from "./format.js";
import { COLUMNS, memoryCaution, optionList, rowTitle } from "./options.js";
import { plainFigure, tag } from "./parts.js";

const times = (gain) => `${gain < 10 ? gain.toFixed(1) : rate(gain)}×`;

export function upgradeTitle({ own, upgrades, currency, measure }) {
  const best = upgrades.find((upgrade) => upgrade.best);
  if (!best) return own.runs ? ["Keep your ", h("em", shortDevice(own.name))] : "No upgrade qualifies";
  const speed = best.gain
    ? `${times(best.gain[measure])} as fast`
    : `about ${rate(best.prediction.decode_tps.value)} tokens a second`;
  const cost =
    best.amount === null ? "" : ` for ${best.estimated ? "about " : ""}${amount({ ...best, currency })}`;
  return [`${shortDevice(best.name)}: `, h("em.own-line", speed + cost)];
}

export function upgradeList({ own, upgrades, currency, measure }, list) {
  function cost(row) {
    const { estimated, buys } = row;
    if (!buys) return h("span.amount", h("b", "Nothing"));
    const sum =
      row.amount === null ? "No price known" : [estimated && "about ", h("b", amount({ ...row, currency }))];
    return [h("span.amount", sum), " ", buys.join("; ")];
  }
  function gain({ buys, gain: gained }) {
    if (!buys) return h("span.note", "As it is");
    if (!gained) return h("span.note", "Makes it run");
    const other =
      measure === "turn"
        ? `decode ${times(gained.decode)}`
        : gained.prefill && `prefill ${times(gained.prefill)}`;
    return plainFigure(times(gained[measure]), other);
  }
  const columns = [
    { ...COLUMNS.price, name: "To buy", cell: cost },
    COLUMNS.decode,
    { ...COLUMNS.turn, cell: (row) => plainFigure(row.turn_s ? duration(1000 * row.turn_s) : "n/a") },
    { kind: "gain", name: "Gain", width: "80px", cell: gain },
  ];
  const subjectCell = (row, context) => [
    rowTitle(row, context),
    h("p.note", dotted(row.prediction.resolved.quant, row.prediction.resolved.engine)),
    memoryCaution(row),
  ];
  const praise = (row) => (row.best ? tag("good", "The one to buy") : !row.buys && tag("plain", "Yours"));
  // The cells say what most of a row's sentence does, so it goes with the notes.
  const rows = upgrades.map(({ why, ...row }) => ({ ...row, notes: [why, ...row.notes] }));
  return section(
    "What each upgrade gains",
    optionList([own, ...rows], { ...list, subject: "Upgrade", columns, subjectCell, praise }),
  );
}
