// The one thing to buy: its title, its figures, how to run it and what it costs.

import { amount, costs, priceTerms, shopLink, systemAmount } from "./costs.js";
import { copyable, h, section } from "./dom.js";
import { duration, rate, shortDevice } from "./format.js";
import { bullets } from "./messages.js";
import { fullLink, isBatched, notesOf, software, tunedWith } from "./options.js";
import { figure, fold, plainFigure, stats, turnMs, waitFigure } from "./parts.js";

/** `measure` is what the pick was judged by. */
export function pickTitle({ name, price, prediction, turn_s: turn }, measure) {
  const speed =
    measure === "turn"
      ? `a whole reply in about ${duration(1000 * turn.value)}`
      : `about ${rate(prediction.decode_tps.value)} tokens a second${isBatched([{ prediction }]) ? " each" : ""}`;
  return [
    `${shortDevice(name)}: `,
    h("em.own-line", `${speed} for ${price.estimated ? "about " : ""}${amount(price)}`),
  ];
}

function pickFigures(option, measure) {
  const { price, prediction, system, turn_s: turn, host_ram_gb: ramGb } = option;
  const whole = systemAmount(option);
  const queueing = isBatched([option]) ? ", leaves out queueing" : "";
  const product = price.what === "machine" && price.product && `${price.product}: `;
  const around = ramGb ? `with a PC and ${ramGb} GB of RAM` : "with a PC";
  return stats(
    [
      price.pc_amount ? "Whole system" : "Price",
      plainFigure(amount(price)),
      [product, priceTerms(price), " ", shopLink(option)],
    ],
    whole &&
      !price.pc_amount && [
        "Whole system",
        plainFigure(whole),
        system.estimated ? `an estimate, ${around}` : around,
      ],
    ["Decode", figure(prediction.decode_tps), "writing the reply"],
    measure === "turn"
      ? ["Whole reply", waitFigure(turnMs(turn)), `the prompt, then the output${queueing}`]
      : prediction.prefill_tps && ["Prefill", figure(prediction.prefill_tps), "reading the prompt"],
  );
}

/** What the figures need: the engine, its backend, the quant and the flags. */
export function runPart(option, pageLink) {
  const { command, resolved } = option.prediction;
  const ramGb = option.host_ram_gb;
  return section(
    "Run it",
    h(
      "p.setup",
      h("b", software(option)),
      `, at ${resolved.quant}. `,
      ramGb && `Part of the model sits in system RAM, so the PC needs ${ramGb} GB. `,
      tunedWith(option),
      " ",
      fullLink(option, pageLink),
    ),
    command && copyable(command, "the command"),
  );
}

export function pickParts(option, measure, { said, pageLink }) {
  const hasRental = option.running?.rental;
  return [
    pickFigures(option, measure),
    runPart(option, pageLink),
    fold(
      "costs",
      hasRental ? "What it costs to buy, run or rent" : "What it costs to buy and run",
      costs(option),
      bullets(notesOf(option, said)),
    ),
  ];
}
