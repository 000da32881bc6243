// What each upgrade gains over the reader's own machine.

import { amount } from "./costs.js";
import { h, section } from "./dom.js";
import { dotted, duration, month, rate, shortDevice } from "./format.js";
import { COLUMNS, memoryCaution, optionList, rowTitle } from "./options.js";
import { plainFigure, tag } from "./parts.js";

const LEAST_GAIN = 1.05; // less rounds to "1.0×"

const times = (gain) => `${gain < 10 ? gain.toFixed(1) : rate(gain)}×`;
const upgradeName = ({ name }) => shortDevice(name).replace(/ (\d+)x /, " $1× ");

export function upgradeTitle({ own, upgrades, currency, measure }, floorTps) {
  const best = upgrades.find((upgrade) => upgrade.best);
  const suffices = own.runs && own.prediction.decode_tps.value >= floorTps;
  if (!best) return suffices ? ["Keep your ", h("em", upgradeName(own))] : "No upgrade qualifies";
  const speed = best.gain
    ? `${times(best.gain[measure])} as fast`
    : `about ${rate(best.prediction.decode_tps.value)} tokens a second`;
  const cost =
    best.amount === null ? "" : ` for ${best.estimated ? "about " : ""}${amount({ ...best, currency })}`;
  return [`${upgradeName(best)}: `, h("em.own-line", speed + cost)];
}

export function upgradeList({ own, upgrades, currency, measure }, list) {
  function cost(row) {
    if (!row.buys) return "Nothing to buy";
    if (row.amount === null) return "No price known";
    return [row.estimated && "about ", h("b", amount({ ...row, currency }))];
  }
  function gain({ buys, gain: gained }) {
    if (!gained) return h("span.note", buys ? "Makes it run" : "As it is");
    const other = measure === "turn" ? "decode" : "prefill";
    const main = gained[measure] < LEAST_GAIN ? "None" : times(gained[measure]);
    return plainFigure(main, gained[other] >= LEAST_GAIN && `${other} ${times(gained[other])}`);
  }
  const columns = [
    { ...COLUMNS.price, name: "Cost", width: "108px", cell: cost },
    COLUMNS.decode,
    { ...COLUMNS.turn, cell: (row) => plainFigure(row.turn_s ? duration(1000 * row.turn_s) : "n/a") },
    { kind: "gain", name: "Gain", width: "82px", cell: gain },
  ];
  const subjectCell = (row, context) => [
    rowTitle(row, context),
    h("p.note", dotted(row.prediction.resolved.quant, row.prediction.resolved.engine)),
    memoryCaution(row),
  ];
  const praise = (row) => (row.best ? tag("good", "The one to buy") : !row.buys && tag("plain", "Yours"));
  // The cells say most of a row's sentence, so it goes with the notes, and what to buy takes its place.
  const rows = upgrades.map((row) => ({
    ...row,
    name: upgradeName(row),
    why: `${row.buys.join("; ").replace(/\b\d{4}-\d\d(-\d\d)?\b/g, month)}.`,
    notes: [row.why, ...row.notes],
  }));
  return section(
    "What each upgrade gains",
    optionList([own, ...rows], { ...list, subject: "Upgrade", columns, subjectCell, praise }),
  );
}
