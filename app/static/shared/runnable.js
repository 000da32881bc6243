// What a machine will run: the answer of /runnable.

import { h, section } from "./dom.js";
import { count, dotted, plural, range, rate, shortDevice, tokens } from "./format.js";
import { sentence } from "./messages.js";
import { optionList, saidOnce } from "./options.js";
import { assumptions, headline, takenAs } from "./parts.js";

function size({ params_b: all, active_params_b: active }) {
  return active < all / 2 ? `${rate(all)}B, ${rate(active)}B active` : `${rate(all)}B`;
}

export function runnableAnswer(reply, { fields, change, pageLink }) {
  const { total, considered } = reply;
  const rows = reply.options.map((option) => {
    const { resolved } = option.prediction;
    return { ...option, name: resolved.model_name, note: size(resolved) };
  });
  const first = rows[0]?.prediction;
  const floorTps = +fields.min_decode_tps || null;
  const { said, warned } = saidOnce(reply, rows);
  const order = fields.sort === "speed" ? "fastest" : "largest";
  const more = () => change({ limit: rows.length + 30 });
  const kicker = dotted(
    first && `${tokens(first.resolved.context)} context`,
    floorTps && `at least ${rate(floorTps)} tok/s`,
  );
  const title = [
    `${shortDevice(reply.device_name)} runs `,
    h("em", `${total ? count(total) : "none"} of ${plural(considered, "model")}`),
  ];
  const advice =
    reply.reason ??
    (considered ? "Try a shorter `context` or a lower `min_decode_tps`." : "No model matches `q`.");
  return [
    headline(
      { kicker, title, taken: takenAs({ machine: first?.resolved.machine }), warned },
      first
        ? `The ${order} is ${first.resolved.model_name} at ${first.resolved.quant}, at about ` +
            `${rate(first.decode_tps.value)} tok/s (${range(first.decode_tps)}).`
        : sentence(advice),
    ),
    first &&
      section(
        `Each at its best quant, ${order} first`,
        optionList(rows, { said, warned, pageLink, floorTps }, "Model"),
        total > rows.length && h("div.buttons", h("button", { type: "button", onclick: more }, "Show more")),
      ),
    assumptions(said, warned),
  ];
}
