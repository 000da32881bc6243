// What to buy: the answer of /recommend.

import { h, section } from "./dom.js";
import { dotted, modelName, money, plural, rate, tokens } from "./format.js";
import { sentence } from "./messages.js";
import { COLUMNS, optionList, saidOnce } from "./options.js";
import { fold, headline, moreButton, openIf, smallPrint, tag, takenAs, warningsOf } from "./parts.js";
import { pickParts, pickTitle } from "./pick.js";
import { upgradeList, upgradeTitle } from "./upgrades.js";

const ORDERS = {
  price: "cheapest first",
  speed: "fastest first",
  value: "best value first",
  turn: "shortest wait first",
  prefill: "fastest prefill first",
};

function same(a, b) {
  return JSON.stringify(a.request) === JSON.stringify(b.request);
}

function missList(misses, list, { fields, change }) {
  // The currency may have come from the sign of the budget that is being replaced.
  function relax(row) {
    const changes = Object.fromEntries(row.relax.map(({ field, value }) => [field, value]));
    change({ currency: fields.currency, ...changes }, { keep: true });
  }
  const remedies = (row) =>
    h(
      "div.relax",
      h(
        "p",
        row.relax.map(({ message }) => sentence(`${message} `)),
      ),
      h(
        "button",
        { type: "button", onclick: () => relax(row) },
        "Make this change",
        h("span.unseen", ` for ${row.name}`),
      ),
    );
  const rows = misses.map((miss) => ({ ...miss.option, relax: miss.relax }));
  return section("Nearest options", optionList(rows, { ...list, footer: remedies }));
}

/** The title, and the sentences under it. The server's `headline` starts with the caveat, which the title has. */
function verdict(reply, floorTps) {
  const [first] = reply.picks;
  const said = reply.headline.replace(reply.caveat ?? "", "").trim();
  if (reply.own) return [upgradeTitle(reply, floorTps), said];
  if (first) return [pickTitle(first.option, reply.measure), first.defence || first.why];
  return reply.options.length
    ? ["Nothing here is a sound buy", said]
    : ["Nothing qualifies", reply.reason ?? said];
}

function otherPicks(picks, list) {
  // The cells say most of a pick's sentence, so it goes with the notes.
  const rows = picks.map(({ option, why }) => ({ ...option, notes: [why, ...option.notes] }));
  return rows.length > 0 && fold("picks", `Other picks (${rows.length})`, optionList(rows, list));
}

/** Those that cannot be ranked on price. They start open where there is nothing else to show. */
function unranked({ launch_priced: launch, unpriced, currency }, list, isOpen) {
  const kinds = [
    ["launch", "Launch price only", launch, "Today's prices can be far above these, so they are not ranked."],
    [
      "unpriced",
      "No price known",
      unpriced,
      `These run it, but have no price in ${currency}, so they are not ranked.`,
    ],
  ];
  return kinds.map(
    ([name, title, rows, note]) =>
      rows.length > 0 &&
      openIf(isOpen, fold(name, `${title} (${rows.length})`, h("p.note", note), optionList(rows, list))),
  );
}

function allOptions(reply, list, { fields, change, chart, compact }) {
  const { options, total, picks, misses, own } = reply;
  if (!options.length) return unranked(reply, list, !(own || misses.length));
  const pastLimit = picks.map(({ option }) => option).filter((pick) => !options.some((row) => same(row, pick)));
  const counted = total > options.length ? `${options.length} of ${total} options` : plural(total, "option");
  return openIf(
    !(own || picks.length) || fields.sort || fields.limit || fields.devices,
    fold(
      "options",
      `${counted}${own ? " in its place" : ""}, ${ORDERS[fields.sort?.toLowerCase()] ?? ORDERS.price}`,
      optionList(options, list),
      total > options.length && moreButton(() => change({ limit: Math.min(total, options.length + 20) })),
      !compact && chart("price", own ? options : [...options, ...pastLimit], list.floorTps),
      h("div", unranked(reply, list, fields.devices)),
    ),
  );
}

export function buyingAnswer(reply, context) {
  const { fields, pageLink } = context;
  const { options, picks, misses, launch_priced: launch, unpriced, own, caveat, measure } = reply;
  const offered = [...picks, ...misses].map(({ option }) => option).concat(options, launch, unpriced);
  const all = own ? [own, ...reply.upgrades, ...offered] : offered;
  const resolved = all[0]?.prediction.resolved;
  const floorTps = +fields.min_decode_tps || null;
  const kicker = dotted(
    resolved ? modelName(resolved, fields.model) : fields.model,
    // Left unstated, a near miss's context is that of whichever engine it uses.
    resolved && (own || options.length || fields.context) && `${tokens(resolved.context)} context`,
    resolved?.batch > 1 && `${resolved.batch} at once`,
    fields.budget && `up to ${money(+fields.budget, reply.currency)}`,
    floorTps && `at least ${rate(floorTps)} tok/s`,
  );
  function praise(row) {
    const pick = picks.find(({ option }) => same(option, row));
    // Beside upgrades, a new machine is not the one to buy.
    return pick && !own && tag("good", pick.title);
  }
  const { price, decode, prefill, wait, turn } = COLUMNS;
  const columns = measure === "turn" ? [price, decode, wait, turn] : [price, decode, prefill, wait];
  const list = { ...saidOnce(reply, all), columns, pageLink, floorTps, praise };
  const lead = !own && picks[0]?.option;
  const [title, why] = verdict(reply, floorTps);
  const ownWarnings = lead ? [...lead.reservations, ...warningsOf(lead.prediction)] : [];
  const warned = [...list.warned, ...ownWarnings].filter((line) => !why.includes(line));
  const taken = takenAs({ ...resolved, machine: own ? resolved.machine : "" });
  return [
    headline({ kicker, caveat, title, taken, warned }, sentence(why)),
    lead && pickParts(lead, measure, list),
    reply.upgrades.length > 0 && upgradeList(reply, list),
    !reply.upgrades.length && misses.length > 0 && missList(misses, list, context),
    lead && otherPicks(picks.slice(1), list),
    allOptions(reply, list, context),
    smallPrint(list.said, [...list.warned, caveat], reply.credits),
  ];
}
