// What a machine will run: the answer of /runnable.

import { h, section } from "./dom.js";
import { count, dotted, plural, range, rate, shortDevice, tokens } from "./format.js";
import { optionList, sharedAssumptions } from "./options.js";
import { assumptions, headline } from "./parts.js";

function size({ params_b: all, active_params_b: active }) {
  return active < all / 2 ? `${rate(all)}B, ${rate(active)}B active` : `${rate(all)}B`;
}

export function runnableAnswer(reply, { fields, change, pageLink }) {
  const { total, considered } = reply;
  const rows = reply.options.map((option) => {
    const { resolved } = option.prediction;
    return { ...option, name: resolved.model, note: size(resolved) };
  });
  const first = rows[0]?.prediction;
  const floorTps = +fields.min_decode_tps || null;
  const said = sharedAssumptions(reply, rows);
  const order = fields.sort === "speed" ? "fastest" : "largest";
  const more = () => change({ limit: rows.length + 30 });
  return [
    headline(
      dotted(
        first && `${tokens(first.resolved.context)} context`,
        floorTps && `at least ${rate(floorTps)} tok/s`,
      ),
      [
        `${shortDevice(reply.device_name)} runs `,
        h("em", `${total ? count(total) : "none"} of ${plural(considered, "model")}`),
      ],
      first
        ? `The ${order} is ${first.resolved.model} at ${first.resolved.quant}, at about ` +
            `${rate(first.decode_tps.value)} tok/s (${range(first.decode_tps)}).`
        : "Try a shorter context or a lower speed.",
    ),
    first &&
      section(
        `Each at its best quant, ${order} first`,
        optionList(rows, { said, pageLink, floorTps }, "Model"),
        total > rows.length && h("div.buttons", h("button", { type: "button", onclick: more }, "Show more")),
      ),
    assumptions(said),
  ];
}
