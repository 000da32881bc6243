// What to buy: the answer of /recommend.

import { h, section } from "./dom.js";
import { dotted, modelName, money, plural, rate, shortDevice, tokens } from "./format.js";
import { sentence } from "./messages.js";
import { amount, leftOut, optionList, priceTerms, saidOnce } from "./options.js";
import { assumptions, headline, tag, takenAs } from "./parts.js";

export const REASONS = { cheapest: "Cheapest", safe: "Safe choice", value: "Best value", fastest: "Fastest" };
const ORDERS = { price: "cheapest first", speed: "fastest first", value: "best value first" };

function same(a, b) {
  return JSON.stringify(a.request) === JSON.stringify(b.request);
}

/** The pick that answers the question as it was put, and why. */
function lead(picks, { sort, budget, min_decode_tps: decode, min_prefill_tps: prefill }) {
  const floor = +decode || +prefill;
  const within = budget ? " within your budget" : "";
  const wanted = [
    sort === "value" && ["value", `The most speed for the money${within}.`],
    (sort === "speed" || (budget && !floor)) && ["fastest", `The fastest${within}.`],
    floor && ["safe", "The cheapest that is fast enough even at the low end of its range."],
    [
      "cheapest",
      floor
        ? "The cheapest that should be fast enough, though none is sure to be."
        : "The cheapest that runs it.",
    ],
  ];
  for (const [reason, why] of wanted.filter(Boolean)) {
    const pick = picks.find(({ reasons }) => reasons.includes(reason));
    if (pick) return [pick, why];
  }
  return [picks[0], ""];
}

function verdict(heading, { option }, why) {
  const { price, host_ram_gb: ramGb, prediction } = option;
  const speed = prediction.decode_tps;
  const title = [
    `${shortDevice(option.name)}: `,
    h("em.own-line", `about ${rate(speed.value)} tokens a second for ${amount(price)}`),
  ];
  return headline(
    { ...heading, title, warned: [...heading.warned, ...prediction.warnings] },
    `${why} Expect ${rate(speed.low)} to ${rate(speed.high)}\u00a0tok/s. `,
    ramGb && `Part of the model sits in system RAM, so the PC needs ${ramGb} GB. `,
    h("span.note", `Price: ${priceTerms(price)}. `, leftOut(option)),
  );
}

function missList(misses, list, change) {
  const remedies = (row) =>
    h(
      "div.relax",
      h(
        "p",
        row.relax.map(({ message }) => sentence(`${message} `)),
      ),
      h(
        "button",
        {
          type: "button",
          onclick: () => change(Object.fromEntries(row.relax.map(({ field, value }) => [field, value]))),
        },
        "Make this change",
        h("span.unseen", ` for ${row.name}`),
      ),
    );
  const rows = misses.map(({ option, relax }) => ({ ...option, relax }));
  return section("Nearest misses", optionList(rows, { ...list, footer: remedies }));
}

/** Options that cannot be ranked on price. In a widget they start folded. */
function apart(title, why, rows, list, folded) {
  if (!rows.length) return null;
  const contents = [h("p.note", why), optionList(rows, list)];
  if (!folded) return section(title, contents);
  return h("details.apart", h("summary", `${title} (${rows.length})`), h("div.part", contents));
}

/** `overview(picks, floorTps)` is what the page draws between the headline and the lists. */
export function buyingAnswer(reply, { fields, change, pageLink, compact }, overview) {
  const { options, picks, misses, launch_priced: launch, unpriced, total } = reply;
  const all = [...options, ...misses.map(({ option }) => option), ...launch, ...unpriced];
  const resolved = all[0]?.prediction.resolved;
  const floorTps = +fields.min_decode_tps || null;
  const kicker = dotted(
    resolved ? modelName(resolved, fields.model) : fields.model,
    resolved && `${tokens(resolved.context)} context`,
    fields.budget && `up to ${money(+fields.budget, reply.currency)}`,
    floorTps && `at least ${rate(floorTps)} tok/s`,
  );
  const list = { ...saidOnce(reply, all), priced: true, pageLink, floorTps };
  const heading = { kicker, taken: takenAs({ ...resolved, machine: "" }), warned: list.warned };
  function praise(row) {
    const pick = picks.find(({ option }) => same(option, row));
    const names = pick?.reasons.map((reason) => REASONS[reason] ?? reason) ?? [];
    return (names.length > 0 || row.unbeaten) && tag("good", dotted(...names) || "Best at its price");
  }
  const counted = total > options.length ? `${options.length} of ${total} options` : plural(total, "option");
  const [title, remedy] =
    unpriced.length && unpriced.length === all.length
      ? [`No price in ${reply.currency} is known for these`, "Try another `currency`, or give `prices`."]
      : [
          "Nothing at a known street price meets all of that",
          "Try a smaller `model` or `quant`, or fewer limits.",
        ];
  const advice = sentence(
    reply.reason ?? (misses.length ? "These come closest, each with what would have to give." : remedy),
  );
  // The currency may have come from the sign of the budget that is being replaced.
  const relax = (changes) => change({ currency: fields.currency, ...changes }, { keep: true });
  const more = () => change({ limit: Math.min(total, options.length + 20) });
  const [first, why] = picks.length ? lead(picks, fields) : [];
  return [
    first ? verdict(heading, first, why) : headline({ ...heading, title }, advice),
    first && overview?.([...new Set([first, ...picks])], floorTps),
    // The pick is made from all options, so it may lie past the rows on show.
    first &&
      !options.some((row) => same(row, first.option)) &&
      section("The pick", optionList([first.option], { ...list, praise })),
    options.length > 0 &&
      section(
        `${counted}, ${ORDERS[fields.sort] ?? ORDERS.price}`,
        optionList(options, { ...list, praise }),
        total > options.length &&
          h("div.buttons", h("button", { type: "button", onclick: more }, "Show more")),
      ),
    misses.length > 0 && missList(misses, list, relax),
    apart(
      "Launch price only",
      "Today's prices can be far above these, so they are not ranked with the rest.",
      launch,
      list,
      compact,
    ),
    apart("No price known", "These run it, but may cost more than your budget.", unpriced, list, compact),
    assumptions(list.said, list.warned),
  ];
}
