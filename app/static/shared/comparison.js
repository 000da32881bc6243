// Named devices side by side: the answer of /sweep over devices.

import { h, section } from "./dom.js";
import { count, dotted, modelName, rate, shortDevice, tokens, wait } from "./format.js";
import { optionList, sharedAssumptions } from "./options.js";
import { assumptions, headline } from "./parts.js";
import { priceChart } from "./price-chart.js";

/** A device asked for by a nickname, such as Strix Halo, keeps it beside its proper name. */
function named(point) {
  const name = point.name ?? point.value;
  const [firstWord] = point.value.toLowerCase().split(/[ -]/);
  return { ...point, name, note: !name.toLowerCase().includes(firstWord) && point.value };
}

function waitSentence(running) {
  const coldMs = (row) => row.prediction.cold_ttft_ms;
  const timed = running.filter(coldMs).sort((a, b) => coldMs(a).value - coldMs(b).value);
  if (!timed.length) return "";
  function say(row) {
    const { value, unit } = wait(coldMs(row));
    return `${rate(value)}\u00a0${unit} on ${shortDevice(row.name)}`;
  }
  const { depth, prompt_tokens: prompt } = timed[0].prediction.resolved;
  const spread =
    timed.length > 1 ? `from about ${say(timed[0])} to ${say(timed.at(-1))}` : `about ${say(timed[0])}`;
  return `Reading ${count(depth + prompt)} tokens from a cold cache, the first token takes ${spread}.`;
}

export function comparisonAnswer(reply, { fields, pageLink }) {
  const rows = reply.points.map(named);
  const speed = (row) => row.prediction?.decode_tps;
  const running = rows.filter(speed).sort((a, b) => speed(b).value - speed(a).value);
  const [best, next] = running;
  const resolved = rows.find((row) => row.prediction)?.prediction.resolved;
  const floorTps = +fields.min_decode_tps || null;
  const said = sharedAssumptions(reply, rows);
  const ownAssumptions = ({ value, prediction }) =>
    (prediction?.assumptions ?? [])
      .filter((line) => !said.includes(line))
      .map((line) => (line.includes(value) ? line : `${value}: ${line}`));
  const title = best
    ? [
        `${shortDevice(best.name)}${next ? " leads" : ""}: `,
        h("em.own-line", `about ${rate(speed(best).value)} tokens a second`),
      ]
    : "None of these runs it";
  return [
    headline(
      dotted(
        resolved ? modelName(resolved, fields.model) : fields.model,
        resolved && `${tokens(resolved.context)} context`,
      ),
      title,
      next && speed(next).high > speed(best).value && `${shortDevice(next.name)} is too close to rule out. `,
      waitSentence(running),
    ),
    section("Side by side", optionList(rows, { said, pageLink, floorTps })),
    priceChart(rows, floorTps),
    assumptions([...said, ...rows.flatMap(ownAssumptions)]),
  ];
}
