// Each user's decode speed against the number of users.

import { logAxis } from "./chart.js";
import { speedCurve } from "./curve.js";
import { section } from "./dom.js";
import { count, plural, rate } from "./format.js";
import { legend } from "./legend.js";

export function usersChart({ points, users, prediction, min_decode_tps: floorTps }) {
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
