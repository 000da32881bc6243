// What a machine costs: its price, the whole system around it, running it, and renting in its place.

import { h, outsideLink } from "./dom.js";
import { count, money, month, plural, rate, smallMoney } from "./format.js";
import { sentence } from "./messages.js";

/** An estimate is not good to the dollar. A half goes to the even ten, as in the server's sentences. */
export function amount({ amount: sum, currency, estimated }) {
  const step = sum % 10 === 5 ? 20 : 10;
  return money(estimated && sum >= 100 ? step * Math.round(sum / step) : sum, currency);
}

/** "Nov 2026 (1 month old)". */
function dated({ date, age_months: months }) {
  if (!date) return "undated";
  const age = months >= 24 ? plural(Math.floor(months / 12), "year") : months > 0 && plural(months, "month");
  return month(date).replace(" ", "\u00a0") + (age ? ` (${age} old)`.replace(/(?!^) /g, "\u00a0") : "");
}

/**
 * What a price is: new or used, card or whole machine, street or launch, its age, and what was added to it. If
 * `isBrief`, it leaves out what is usual.
 */
export function priceTerms(price, isBrief = false) {
  const { condition, what, count: units, kind, currency } = price;
  const thing = (what === "machine" ? "whole machine" : what) + (units > 1 ? "s" : "");
  const [pc, ram] = [price.pc_amount ?? 0, price.ram_amount ?? 0];
  const extras = [pc && "PC", ram && "RAM"].filter(Boolean).join(" and ");
  const added =
    extras && `with ${price.estimated ? "an estimated " : ""}${money(pc + ram, currency)} of ${extras}`;
  const terms = [
    isBrief ? condition : [units > 1 && units, condition, thing].filter(Boolean).join(" "),
    !condition && "new or used unstated",
    !(isBrief && kind === "street") && `${kind} price`,
    dated(price),
    !isBrief && added,
    kind === "launch" && price.on_sale && price.in_stock && "still on sale",
    !price.in_stock && "out of stock",
    !price.verified && "unverified",
  ];
  const isDoubtful = price.stale || price.on_sale === false;
  return h(isDoubtful ? "span.caution" : "span", terms.filter(Boolean).join(", "));
}

export function shopLink({ price, name }) {
  const link = outsideLink(price?.url, "Shop", "nofollow sponsored");
  link?.setAttribute("aria-label", `Shop for ${name}`);
  return link;
}

export function leftOut({ not_included: items }) {
  return items?.length > 0 && `Not in the price: ${items.join(", ")}.`;
}

/** The whole system's cost, where that is known and is more than the price. */
export function systemAmount({ system, price }) {
  if (!system || system.missing.length || system.amount < price.amount + 0.5) return null;
  return amount(system);
}

function ledger(lines) {
  const line = ([name, value, isEstimate]) =>
    h("div", h("dt", name, isEstimate && [" ", h("span.tag", "estimate")]), h("dd", value));
  return h("dl.ledger", lines.filter(Boolean).map(line));
}

function systemPart({ parts, currency, missing, ...system }) {
  const lines = parts.map((part) => [part.name, money(part.amount, currency), part.estimate]);
  const total = [h("b", "Whole system"), h("b", money(system.amount, currency)), system.estimated];
  return [
    h("h5", "To buy"),
    ledger([...lines, lines.length > 1 && !missing.length && total]),
    missing.length > 0 && h("p.note", `No price in ${currency} is known for ${missing.join(" or ")}.`),
  ];
}

function runningPart(running) {
  const { currency, electricity_price: tariff, kwh_per_million_tokens: kwh } = running;
  const energy = (used, cost) => [`${rate(used)} kWh`, cost !== null && `, ${smallMoney(cost, currency)}`];
  const electricity =
    tariff === null
      ? ["Give `electricity_price` for what that costs."]
      : ["Electricity is taken at", smallMoney(tariff, currency), "(`electricity_price`)."];
  return [
    h("h5", "To run"),
    ledger([
      ["Under load, at the wall", `${rate(running.load_w)} W`, running.basis !== "measured"],
      ["Idle", `${rate(running.idle_w)} W`],
      kwh && ["A million tokens", energy(kwh, running.cost_per_million_tokens)],
      [
        `A month, at ${count(running.hours_per_day)} h a day`,
        energy(running.kwh_per_month, running.cost_per_month),
      ],
      running.idle_cost_per_month && [
        "Left on for the rest",
        `${smallMoney(running.idle_cost_per_month, currency)} more`,
      ],
    ]),
    h("p.note", sentence([running.roughness, ...electricity].join(" "))),
  ];
}

/** Null where there is nothing to add to the price. */
export function costs({ system, running }) {
  const renting = running?.rental && [h("h5", "Or rent"), h("p", sentence(running.rental.summary))];
  const buying = (system || renting) && [system && systemPart(system), renting];
  const parts = [buying, running && runningPart(running)].filter(Boolean);
  return (
    parts.length > 0 &&
    h(
      "div.costs",
      parts.map((part) => h("div", part)),
    )
  );
}
