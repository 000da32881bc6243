// What a machine will run: the answer of /runnable.

import { h, section } from "./dom.js";
import { count, dotted, plural, rate, sentences, shortDevice, tokens } from "./format.js";
import { sentence } from "./messages.js";
import { COLUMNS, optionList, saidOnce, scoreNote } from "./options.js";
import { fold, headline, moreButton, openIf, smallPrint, tag, takenAs } from "./parts.js";

const RANKS = { quality: "best", size: "largest", speed: "fastest" };

function size({ params_b: all, active_params_b: active }) {
  return active < all / 2 ? `${rate(all)}B, ${rate(active)}B active` : `${rate(all)}B`;
}

function runnableTitle({ device_name: name, options: [first], total }, rank) {
  const device = shortDevice(name);
  if (!first) return `No model qualifies on ${device}`;
  // With no lead, none is worth naming as the best.
  if (rank === "best" && !first.lead) return [`${device} runs `, h("em", plural(total, "model"))];
  return [`The ${rank} on ${device}: `, h("em.own-line", first.name)];
}

/** The summary defends the first model, so its row keeps only what more there is to say. */
function beyond(summary, row) {
  const [, ...rest] = sentences(row.why);
  return { ...row, why: rest.filter((line) => !summary.includes(line)).join(" ") };
}

export function runnableAnswer(reply, { fields, change, pageLink }) {
  const { total, considered } = reply;
  const rows = reply.options.map((option) => ({ ...option, note: size(option.prediction.resolved) }));
  const resolved = rows[0]?.prediction.resolved;
  const floorTps = +fields.min_decode_tps || null;
  const { said, warned } = saidOnce(reply, rows);
  const rank = RANKS[fields.sort?.toLowerCase()] ?? RANKS.quality;
  const kicker = dotted(
    `For ${reply.use}`,
    resolved && `${tokens(resolved.context)} context`,
    floorTps && `at least ${rate(floorTps)} tok/s`,
    total > 0 && `runs ${count(total)} of ${plural(considered, "model")}`,
  );
  const list = {
    said,
    warned,
    pageLink,
    floorTps,
    subject: "Model",
    columns: [COLUMNS.score, { ...COLUMNS.decode, width: "22%" }, COLUMNS.wait],
    praise: (row) => row.new && tag("plain", "New"),
  };
  // The leads come first, and then any model that is too new to have a score.
  const isFew = rank === "best" && rows[0]?.lead;
  if (isFew) rows[0] = beyond(reply.summary, rows[0]);
  const restFrom = isFew ? rows.findIndex((row) => !(row.lead || row.new)) : -1;
  const [few, rest] = restFrom < 0 ? [rows, []] : [rows.slice(0, restFrom), rows.slice(restFrom)];
  const more = total > rows.length && moreButton(() => change({ limit: rows.length + 30 }));
  return [
    headline(
      { kicker, title: runnableTitle(reply, rank), taken: takenAs({ machine: resolved?.machine }), warned },
      sentence(reply.reason ?? reply.summary),
    ),
    few.length > 0 &&
      section(
        isFew ? "The ones to try" : `Each at its best quant, ${rank} first`,
        optionList(few, list),
        scoreNote(),
        !rest.length && more,
      ),
    rest.length > 0 &&
      openIf(
        fields.limit,
        fold("models", `Other models (${count(total - few.length)})`, optionList(rest, list), more),
      ),
    smallPrint(said, warned, reply.credits),
  ];
}
