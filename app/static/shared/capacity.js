// How many users one server carries: the answer of /capacity.

import { h } from "./dom.js";
import { count, dotted, modelName, plural, rate, rigName } from "./format.js";
import { loadParts, loadSummary, loadTitle } from "./load.js";
import { sentence } from "./messages.js";
import {
  figure,
  fold,
  headline,
  memoryBar,
  smallPrint,
  stats,
  takenAs,
  waitFigure,
  warningsOf,
} from "./parts.js";
import { commandPart, fitSentence } from "./prediction.js";

function limit({ users, limited_by: limitedBy, memory_users: room, prediction }) {
  if (["no", "overflow"].includes(prediction.fit.verdict)) return fitSentence(prediction);
  if (!users) return "Speed sets the limit: even one user alone gets less.";
  if (limitedBy === "memory") return "Memory sets the limit: there is no room for another user's cache.";
  return `Speed sets the limit: memory alone would hold ${count(room)}.`;
}

export function capacityAnswer(reply, { fields, chart, pageLink }) {
  const { users, prediction, users_low: low, users_high: high } = reply;
  const { resolved, decode_tps: decode } = prediction;
  const workload = `${count(resolved.depth + resolved.prompt_tokens)} tokens in, ${count(resolved.output_tokens)} out`;
  const served = h("em", users ? `about ${plural(users, "user")}` : "no users");
  const spread = h("span.range", low === high ? count(low) : `${count(low)}–${count(high)}`);
  const { reason } = prediction.fit;
  const kicker = dotted(modelName(resolved, fields.model), resolved.quant, resolved.engine, workload);
  const title = reason
    ? `${resolved.engine} cannot run it on ${rigName(resolved)}`
    : [`${rigName(resolved)} serves `, served, ` at ${rate(reply.min_decode_tps)} tok/s each`];
  const warned = warningsOf({ ...prediction, warnings: prediction.warnings.concat(reply.warnings ?? []) });
  const { load } = reply;
  // In a comparison, the machine is the winner and not one that was described.
  const taken = takenAs(load?.compared === "devices" ? { ...resolved, machine: "" } : resolved);
  const heading = { kicker, taken, warned };
  const said = [...reply.assumptions, ...prediction.assumptions];
  if (load)
    return [
      headline({ ...heading, title: reason ? title : loadTitle(load) }, sentence(loadSummary(load))),
      loadParts(load, { said, warned, pageLink }, chart),
      decode &&
        fold(
          "users",
          "Users at once, and memory",
          h("p", title, ". ", limit(reply)),
          chart("users", reply),
          memoryBar(prediction.fit),
        ),
      smallPrint(said, [...warned, reason], load.credits),
    ];
  return [
    headline({ ...heading, title }, limit(reply)),
    decode &&
      stats(
        ["Users", h("span.figure", h("b", count(users)), " ", spread), "all active at once"],
        ["Each user", figure(decode), "writing the reply"],
        ["In all", figure(prediction.decode_total_tps), "the whole server"],
        prediction.ttft_ms && ["First token", waitFigure(prediction.ttft_ms), "leaves out queueing"],
      ),
    chart("users", reply),
    memoryBar(prediction.fit),
    commandPart(prediction),
    smallPrint(said, [...warned, reason]),
  ];
}
