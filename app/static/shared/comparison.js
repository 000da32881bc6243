// Named devices side by side: the answer of /sweep over devices.

import { h, section } from "./dom.js";
import { count, dotted, modelName, rate, shortDevice, tokens, wait } from "./format.js";
import { COLUMNS, isBatched, optionList, ownAssumptions, saidOnce } from "./options.js";
import { headline, smallPrint, takenAs } from "./parts.js";

/** A row's note has its host, where one was stated, or else a nickname such as Strix Halo. */
function named(point) {
  const name = point.name ?? point.value;
  const resolved = point.prediction?.resolved;
  const hasHost = resolved?.ram_bandwidth_gbs && (resolved.cpu || resolved.ram_gb);
  const [firstWord] = point.value.toLowerCase().split(/[ -]/);
  const nickname = !name.toLowerCase().includes(firstWord) && point.value;
  return { ...point, name, note: hasHost ? shortDevice(resolved.machine) : nickname };
}

const hasSuggestions = ({ error }) => error?.errors.some(({ suggestions }) => suggestions?.length);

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
  const queueing = isBatched(timed) ? ", which leaves out queueing" : "";
  return `Reading ${count(depth + prompt)} tokens from a cold cache, the first token takes ${spread}${queueing}.`;
}

/** Only a device that was read can be said not to run it. */
function noWinner(rows) {
  const unread = rows.filter((row) => !row.prediction).length;
  if (!unread)
    return rows.length > 1 ? "None of these runs it" : `${shortDevice(rows[0].name)} does not run it`;
  if (unread < rows.length) return "Not every device could be read";
  return unread > 1 ? "These devices could not be read" : "That device could not be read";
}

export function comparisonAnswer(reply, context) {
  const { fields } = context;
  const rows = reply.points.map(named);
  const speed = (row) => row.prediction?.decode_tps;
  const running = rows.filter(speed).sort((a, b) => speed(b).value - speed(a).value);
  const [best, next] = running;
  const resolved = rows.find((row) => row.prediction)?.prediction.resolved;
  const floorTps = +fields.min_decode_tps || null;
  const { said, warned } = saidOnce(reply, rows);
  // A field that such a line names is set in its own row's full prediction.
  const own = new Map();
  for (const { value, prediction, request } of rows.filter((row) => row.prediction))
    for (const line of ownAssumptions(prediction, said))
      own.set(line.includes(value) ? line : `${value}: ${line}`, context.pageLink("predict", request).href);
  const unread = rows
    .filter((row) => best && !row.prediction)
    .map((row) => `"${row.value}" is left out: its row says why.`);
  const title = best
    ? [
        `${shortDevice(best.name)}${next ? " leads" : ""}: `,
        h(
          "em.own-line",
          `about ${rate(speed(best).value)} tokens a second${isBatched(running) ? " each" : ""}`,
        ),
      ]
    : noWinner(rows);
  const { price, decode, prefill, wait: firstToken } = COLUMNS;
  const isPriced = rows.some((row) => row.price);
  const columns = [...(isPriced ? [price, decode] : [{ ...decode, width: "24%" }]), prefill, firstToken];
  const kicker = dotted(
    resolved ? modelName(resolved, fields.model) : fields.model,
    resolved && `${tokens(resolved.context)} context`,
    resolved?.batch > 1 && `${resolved.batch} at once`,
  );
  return [
    headline(
      { kicker, title, taken: takenAs({ ...resolved, machine: "" }), warned: [...warned, ...unread] },
      next && speed(next).high > speed(best).value && `${shortDevice(next.name)} is too close to rule out. `,
      waitSentence(running),
      !best && rows.some(hasSuggestions) && "Choose a suggestion below, or correct the name.",
    ),
    section("Side by side", optionList(rows, { ...context, columns, said, warned, floorTps })),
    context.chart("price", rows, floorTps),
    smallPrint([...said, ...own.keys()], warned, reply.credits, own),
  ];
}
