// The "What to buy" view: the shared answer, plus a card for each pick and the chart of prices.

import { REASONS, buyingAnswer } from "../shared/buying.js";
import { h } from "../shared/dom.js";
import { dotted, shortDevice } from "../shared/format.js";
import { amount, floorCaution, memoryCaution, priceTerms, shopLink } from "../shared/options.js";
import { figure } from "../shared/parts.js";
import { priceChart } from "../shared/price-chart.js";
import { QUESTIONS } from "../shared/questions.js";

function pickCard({ reasons, option }) {
  return h(
    "li",
    h("p.reasons", dotted(...reasons.map((reason) => REASONS[reason] ?? reason))),
    h("p.name", shortDevice(option.name)),
    h("p.deal", h("b", amount(option.price)), figure(option.prediction.decode_tps)),
    h("p.note", priceTerms(option.price), " ", shopLink(option)),
    h(
      "div",
      memoryCaution(option) || h("p.note", "The whole model fits in its memory"),
      floorCaution(option),
    ),
  );
}

export const buy = {
  ...QUESTIONS.buy,
  answer: (reply, context) =>
    buyingAnswer(reply, context, (picks, floorTps) => [
      picks.length > 1 && h("ul.picks", picks.map(pickCard)),
      priceChart(reply.options, floorTps),
    ]),
};
