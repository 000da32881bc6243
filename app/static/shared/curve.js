// Decode speed, with its range, against something that grows: the context, or the number of users.

import { chart, linearAxis } from "./chart.js";
import { svg } from "./dom.js";
import { range, rate } from "./format.js";

/** Keeps labels off a line through `points`. */
export function avoidLine({ avoid }, points) {
  points.slice(1).forEach(([x2, y2], index) => {
    const [x1, y1] = points[index];
    for (let along = 0; along < 1; along += 0.1) {
      const [px, py] = [x1 + (x2 - x1) * along, y1 + (y2 - y1) * along];
      avoid(px, py, px, py, 1);
    }
  });
}

/** A dashed line at the figure that was asked for. */
export function floorLine({ y, left, right, avoid }, floorTps) {
  if (!floorTps) return null;
  avoid(left, y(floorTps), right, y(floorTps), 0);
  return svg("line", { class: "floor", x1: left, x2: right, y1: y(floorTps), y2: y(floorTps) });
}

/** `points` and `marked` are {at, speed}; `say(at)` names a place on the x axis. */
export function speedCurve({ points, marked, xAxis, yTitle, say, floorTps }) {
  const tell = ({ at, speed }) => `${say(at)}: ${rate(speed.value)} tok/s (${range(speed)})`;
  function marks(plot) {
    const { x, y, label } = plot;
    const edge = (key) => points.map(({ at, speed }) => [x(at), y(speed[key])]);
    const middle = edge("value");
    avoidLine(plot, middle);
    const dot = (point, kind, r) =>
      svg(
        "circle",
        { class: kind, cx: x(point.at), cy: y(point.speed.value), r },
        svg("title", {}, tell(point)),
      );
    return [
      svg("polygon", { class: "band", points: [...edge("high"), ...edge("low").reverse()].join(" ") }),
      floorLine(plot, floorTps),
      svg("polyline", { class: "line", points: middle.join(" ") }),
      points.map((point) => dot(point, "dot", 3)),
      marked && dot(marked, "dot marked", 6),
      marked && label(x(marked.at), y(marked.speed.value) - 3, [tell(marked), say(marked.at)]),
    ];
  }
  const most = Math.max(floorTps ?? 0, ...points.map(({ speed }) => speed.high));
  return chart({
    xAxis,
    yAxis: linearAxis(yTitle, most, rate),
    marks,
    height: 260,
    description: `${yTitle}. ${points.map(tell).join("; ")}.`,
  });
}
