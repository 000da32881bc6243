// The wait for a first token against the rate of requests, for one replica.

import { chart, linearAxis, logAxis } from "./chart.js";
import { avoidLine, floorLine } from "./curve.js";
import { section, svg } from "./dom.js";
import { count, duration, exact, range, rate } from "./format.js";
import { legend } from "./legend.js";

// Near saturation the waits grow without bound, and would flatten all that is worth reading.
const MOST_SPAN = 30;
// A rate far past saturation is only named, for the same reason.
const FURTHEST_ASKED = 1.6;

export function loadChart(load) {
  const { curve, max_request_rate: most, max_ttft_ms: targetMs, request_rate: asked, deployment } = load;
  if (curve.length < 2) return null;
  const each = deployment.replicas && deployment.each;
  const share = each && `${rate(each.request_rate)} a second`;
  const askedIsNear = asked < FURTHEST_ASKED * most.value;
  const waits = curve.flatMap((point) => [point.ttft_p50_ms.value, point.ttft_p99_ms.value]);
  const ceilingMs = Math.max(
    Math.min(Math.max(...waits), MOST_SPAN * curve[0].ttft_p99_ms.value),
    1.5 * (targetMs ?? 0),
    1.5 * (each?.ttft_p99_ms?.value ?? 0),
  );
  const leastMs = Math.min(curve[0].ttft_p50_ms.low, targetMs ?? Infinity);
  const tell = (point) =>
    `${rate(point.request_rate)} a second: median ${duration(point.ttft_p50_ms.value)}, ` +
    `99th percentile ${duration(point.ttft_p99_ms.value)}`;

  function marks(plot) {
    const { x, y, right, top, bottom, avoid, label } = plot;
    const path = (key, end) => curve.map((point) => [x(point.request_rate), y(point[key][end])]);
    const [median, tail] = [path("ttft_p50_ms", "value"), path("ttft_p99_ms", "value")];
    const band = [...path("ttft_p99_ms", "high"), ...path("ttft_p99_ms", "low").reverse()];
    for (const points of [median, tail]) avoidLine(plot, points);
    const upright = (kind, at) => {
      avoid(x(at), top, x(at), bottom, 0);
      return svg("line", { class: kind, x1: x(at), x2: x(at), y1: top, y2: bottom });
    };
    const full = { x: x(most.value), y: top, width: right - x(most.value), height: bottom - top };
    const here = each?.ttft_p99_ms && [x(each.request_rate), y(each.ttft_p99_ms.value)];
    return [
      svg("rect", { class: "saturated", ...full }),
      svg("clipPath", { id: "load-plot" }, svg("rect", { y: top, width: right, height: bottom - top })),
      svg(
        "g",
        { "clip-path": "url(#load-plot)" },
        svg("polygon", { class: "band", points: band.join(" ") }),
        svg("polyline", { class: "line second", points: median.join(" ") }),
        svg("polyline", { class: "line", points: tail.join(" ") }),
      ),
      upright("limit", most.value),
      floorLine(plot, targetMs),
      askedIsNear && upright("asked", asked),
      here &&
        svg("circle", { class: "dot marked", cx: here[0], cy: here[1], r: 6 }, svg("title", {}, tell(each))),
      here && label(here[0], here[1] - 3, [share]),
      label(full.x, bottom - 12, ["Saturates"], "minor"),
    ];
  }
  return section(
    "Wait against load, for one replica",
    chart({
      xAxis: linearAxis("Requests a second", 1.05 * Math.max(most.value, askedIsNear ? asked : 0), rate),
      yAxis: logAxis("First token, on a log scale", [leastMs, ceilingMs], duration),
      marks,
      height: 300,
      description:
        `The wait for a first token against load. ${curve.map(tell).join("; ")}. ` +
        `It saturates at ${rate(most.value)} requests a second.`,
    }),
    legend(
      [
        ["line", "Slowest 1%"],
        ["band", "Its likely range"],
        ["second", "Median"],
        targetMs && ["floor", `Your target, ${duration(targetMs)}`],
        ["asked", `Your ${exact(asked)} a second${askedIsNear ? "" : ", off the chart"}`],
        deployment.replicas > 1 && ["marked", `Each of ${count(deployment.replicas)} replicas`],
        ["saturated", `Saturated, from ${rate(most.value)} a second (likely ${range(most)})`],
      ].filter(Boolean),
    ),
  );
}
