// How many users one server carries: the answer of /capacity.

import { legend, logAxis } from "./chart.js";
import { speedCurve } from "./curve.js";
import { h, section } from "./dom.js";
import { count, dotted, modelName, plural, rate, rigName } from "./format.js";
import { assumptions, figure, headline, memoryBar, stats, waitFigure } from "./parts.js";
import { commandPart } from "./prediction.js";

function usersCurve({ points, users, prediction, min_decode_tps: floorTps }) {
  const known = points.filter((point) => point.prediction?.decode_tps);
  if (known.length < 2) return null;
  const counts = known.map((point) => +point.value);
  const doublings = Array.from({ length: 17 }, (_, power) => 2 ** power).filter(
    (tick) => tick <= Math.max(...counts),
  );
  return section(
    "Speed against users",
    speedCurve({
      points: known.map((point) => ({ at: +point.value, speed: point.prediction.decode_tps })),
      marked: users && { at: users, speed: prediction.decode_tps },
      xAxis: logAxis("Users at once", counts, count, doublings),
      yTitle: "Decode for each user, tok/s",
      say: (at) => plural(at, "user"),
      floorTps,
    }),
    legend([
      ["line", "Predicted"],
      ["band", "Likely range"],
      ["floor", `Your ${rate(floorTps)} tok/s`],
    ]),
  );
}

function limit({ users, limited_by: limitedBy, memory_users: room, prediction }) {
  if (!prediction.decode_tps) return "The model does not fit in its memory.";
  if (!users) return "Speed sets the limit: even one user alone gets less.";
  if (limitedBy === "memory") return "Memory sets the limit: there is no room for another user's cache.";
  return `Speed sets the limit: memory alone would hold ${count(room)}.`;
}

export function capacityAnswer(reply, { fields }) {
  const { users, prediction, users_low: low, users_high: high } = reply;
  const { resolved, decode_tps: decode } = prediction;
  const workload = `${count(resolved.depth + resolved.prompt_tokens)} tokens in, ${count(resolved.output_tokens)} out`;
  const served = h("em", users ? `about ${plural(users, "user")}` : "no users");
  const spread = h("span.range", low === high ? count(low) : `${count(low)}–${count(high)}`);
  return [
    headline(
      dotted(modelName(resolved, fields.model), resolved.quant, resolved.engine, workload),
      [`${rigName(resolved)} serves `, served, ` at ${rate(reply.min_decode_tps)} tok/s each`],
      limit(reply),
    ),
    decode &&
      stats(
        ["Users", h("span.figure", h("b", count(users)), " ", spread), "all active at once"],
        ["Each user", figure(decode), "writing the reply"],
        ["In all", figure(prediction.decode_total_tps), "the whole server"],
        prediction.ttft_ms && ["First token", waitFigure(prediction.ttft_ms), "without queueing"],
      ),
    usersCurve(reply),
    memoryBar(prediction.fit),
    commandPart(prediction),
    assumptions([...reply.assumptions, ...prediction.assumptions]),
  ];
}
