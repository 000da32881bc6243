// The best model and machine that each budget buys: the answer of /tiers.

import { h, section } from "./dom.js";
import { dotted, money, rate, shortDevice, tokens } from "./format.js";
import { sentence } from "./messages.js";
import { COLUMNS, memoryCaution, optionList, rowTitle, saidOnce, scoreNote, software } from "./options.js";
import { headline, smallPrint, tag } from "./parts.js";

const nameLine = (name, note) => h("p", h("b", name), " ", h("span.note", note));

const TIER_COLUMNS = [
  {
    kind: "named",
    name: "Model and machine",
    width: "minmax(0, 1fr)",
    wide: true,
    cell: (row) => [
      nameLine(row.model_name, row.prediction.resolved.quant),
      nameLine(`on ${shortDevice(row.machine)}`, software(row)),
      row.held?.map((text) => tag("warn", text)),
      memoryCaution(row),
    ],
  },
  { ...COLUMNS.score, width: "58px" },
  { ...COLUMNS.price, width: "max(114px, 21%)" },
  { ...COLUMNS.decode, width: "17%" },
];

export function tiersAnswer(reply, { fields, pageLink }) {
  const cost = (value) => money(value, reply.currency);
  // A tier that says nothing new is one line. The others' cells say most of their sentence, so it is a note.
  const rows = reply.tiers.map(({ why, tags, ...tier }) => {
    const row = { ...tier, name: cost(tier.budget), machine: tier.name, held: tags };
    if (tier.prediction && !tier.same_as) return { ...row, notes: [why, ...tier.notes] };
    return { ...row, isOneLine: true, why };
  });
  const bought = rows.filter((row) => row.prediction);
  const floorTps = +fields.min_decode_tps || null;
  const { said, warned } = saidOnce(reply, bought);
  const kicker = dotted(
    `For ${reply.use}`,
    bought[0] && `${tokens(bought[0].prediction.resolved.context)} context`,
    floorTps && `at least ${rate(floorTps)} tok/s`,
    reply.whole_system ? "whole systems" : "for a PC that you have",
  );
  const subjectWidth = `${10.5 * Math.max(...rows.map(({ name }) => name.length)) + 6}px`;
  const isEstimated = bought.some(({ price }) => price.estimated);
  const title = bought.length ? ["The best that ", h("em", "each budget buys")] : "Nothing qualifies";
  const list = {
    said,
    warned,
    pageLink,
    floorTps,
    columns: TIER_COLUMNS,
    subjectCell: rowTitle,
    isBrief: true,
  };
  return [
    headline({ kicker, title, warned }, sentence(reply.summary)),
    rows.some((row) => row.why !== reply.summary) &&
      section(
        "By budget",
        optionList(rows, { ...list, subject: "Up to", subjectWidth }),
        bought.length > 0 &&
          scoreNote(isEstimated && " A price marked “about” includes an estimate for the PC and its RAM."),
      ),
    smallPrint(said, warned, reply.credits),
  ];
}
