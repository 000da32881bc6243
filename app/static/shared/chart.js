// Axes, scales and labels for the SVG charts. A chart is drawn at its real width, so its text never shrinks.

import { h, show, svg } from "./dom.js";

const FONT_PX = 12;
const NARROWEST_PX = 280;
const MARGIN = { top: 30, right: 14, bottom: 44 };

/** An axis from 0 to a round number at or past `most`. */
export function linearAxis(title, most, format) {
  const power = 10 ** Math.floor(Math.log10(most / 7));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power * 7 >= most);
  const ticks = Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
  return { title, format, ticks, place: (value) => value / ticks.at(-1) };
}

/** A logarithmic axis over `values`. Its ticks are 1, 2 and 5 times powers of ten unless given. */
export function logAxis(title, values, format, ticks = undefined) {
  const slack = ticks ? 1.001 : 1.15;
  const least = values.reduce((a, b) => Math.min(a, b)) / slack;
  const most = values.reduce((a, b) => Math.max(a, b)) * slack;
  const steps = most / least > 300 ? [1] : most / least > 6 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const round = Array.from({ length: 14 }, (_, power) =>
    steps.map((step) => step * 10 ** (power - 3)),
  ).flat();
  return {
    title,
    format,
    ticks: ticks ?? round.filter((tick) => tick >= least && tick <= most),
    place: (value) => Math.log(value / least) / Math.log(most / least),
  };
}

function overlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

function gap(box, x, y) {
  return Math.hypot(Math.max(box.left - x, x - box.right, 0), Math.max(box.top - y, y - box.bottom, 0));
}

/** Puts text beside points, where it touches no other text and nothing that `avoid` was told of. */
function labeller(bounds, measure) {
  const taken = [];
  function avoid(left, top, right = left, bottom = top, pad = 5) {
    taken.push({ left: left - pad, top: top - pad, right: right + pad, bottom: bottom + pad });
  }
  const points = [];
  function point(x, y) {
    points.push([x, y]);
    avoid(x, y);
  }
  /** Tries each wording in turn, and gives nothing when none has room. */
  function label(x, y, wordings, kind = "label") {
    for (const text of wordings) {
      const width = measure(text);
      const [after, before, middle] = [x + 8, x - 8 - width, x - width / 2];
      const spots = [
        [after, 0],
        [before, 0],
        [middle, -15],
        [middle, 15],
      ];
      for (const down of [-13, 13]) spots.push([after, down], [before, down]);
      for (const down of [-15, 15]) spots.push([x - 8, down], [x + 8 - width, down]);
      for (const [left, down] of spots) {
        const box = { left, right: left + width, top: y + down - 8, bottom: y + down + 8 };
        const inside = left >= bounds.left && box.right <= bounds.right;
        if (!inside || box.top < bounds.top || box.bottom > bounds.bottom) continue;
        if (taken.some((other) => overlap(box, other))) continue;
        // A name must not seem to belong to a neighbour.
        if (points.some(([px, py]) => (px !== x || py !== y) && gap(box, px, py) < gap(box, x, y) + 3))
          continue;
        avoid(box.left, box.top, box.right, box.bottom, 1);
        return svg("text", { class: kind, x: left, y: y + down + 4 }, text);
      }
    }
    return null;
  }
  return { avoid, point, label };
}

/** The chart that `chart` is given, at `width`. `measure(text)` is a text's width. */
export function drawAt({ xAxis, yAxis, marks, description, height }, width, measure) {
  const left = Math.max(...yAxis.ticks.map((tick) => measure(yAxis.format(tick)))) + 10;
  const [right, top, bottom] = [width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (value) => +(left + 6 + xAxis.place(value) * (right - left - 6)).toFixed(1);
  const y = (value) => +(bottom - yAxis.place(value) * (bottom - top)).toFixed(1);
  let freeFrom = 0;
  const xTicks = xAxis.ticks.map((tick) => {
    const half = measure(xAxis.format(tick)) / 2;
    const middle = Math.min(x(tick), width - half);
    if (middle - half < freeFrom) return null;
    freeFrom = middle + half + 10;
    return [
      svg("line", { class: "axis", x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4 }),
      svg("text", { x: middle, y: bottom + 18, "text-anchor": "middle" }, xAxis.format(tick)),
    ];
  });
  const yTicks = yAxis.ticks.map((tick) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 7, y: y(tick) + 4, "text-anchor": "end" }, yAxis.format(tick)),
  ]);
  const labels = labeller({ left, right: width, top: top - 10, bottom }, measure);
  return svg(
    "svg",
    { role: "img", "aria-label": description, width, height, viewBox: `0 0 ${width} ${height}` },
    yTicks,
    xTicks,
    svg("line", { class: "axis", x1: left, x2: right, y1: bottom, y2: bottom }),
    svg("text", { x: 0, y: 12 }, yAxis.title),
    svg("text", { x: right, y: height - 5, "text-anchor": "end" }, xAxis.title),
    marks({ x, y, left, right, top, bottom, ...labels }),
  );
}

/** `marks({x, y, left, right, top, bottom, avoid, point, label})` gives its contents, and `description` says them. */
export function chart({ height = 280, ...plan }) {
  const frame = h("div.chart", { style: { height: `${height}px` } });
  const pen = document.createElement("canvas").getContext("2d");
  function redraw(width, family) {
    pen.font = `600 ${FONT_PX}px ${family}`;
    show(
      frame,
      drawAt({ ...plan, height }, width, (text) => pen.measureText(text).width),
    );
  }
  // In a closed fold it has no width yet, but its description is there to be found.
  redraw(NARROWEST_PX, "sans-serif");
  const resized = () => frame.clientWidth && redraw(frame.clientWidth, getComputedStyle(frame).fontFamily);
  new ResizeObserver(resized).observe(frame);
  return frame;
}
