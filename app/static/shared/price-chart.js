// Price against decode speed.

import { chart, linearAxis, logAxis } from "./chart.js";
import { floorLine } from "./curve.js";
import { section, svg } from "./dom.js";
import { money, range, rate, shortDevice } from "./format.js";
import { legend } from "./legend.js";

const MARKS = {
  dot: "Fastest at its price or less",
  other: "Something cheaper is as fast",
  hollow: "Launch price: today's may be far higher",
  held: "Not a sound buy: its row says why",
};

export function priceChart(rows, floorTps) {
  const shown = rows.filter((row) => row.price?.amount > 0 && row.prediction?.decode_tps);
  if (shown.length < 2) return null;
  const speed = (row) => row.prediction.decode_tps;
  const sound = shown.filter((row) => row.price.on_sale !== false && !row.reservations?.length);
  const beats = (a, b) => a.price.amount < b.price.amount && speed(a).value >= speed(b).value;
  const beaten = (row) => sound.some((other) => beats(other, row));
  function kind(row) {
    if (sound.includes(row)) return beaten(row) ? "other" : "dot";
    return row.reservations?.length ? "held" : "hollow";
  }
  const cost = (value) => money(value, shown[0].price.currency);
  const tell = (row) =>
    `${row.name}: ${cost(row.price.amount)}, ${rate(speed(row).value)} tok/s (${range(speed(row))})`;
  function marks(plot) {
    const { x, y, point, label } = plot;
    const at = (row) => [x(row.price.amount), y(speed(row).value)];
    for (const row of shown) point(...at(row));
    const whisker = (row) => {
      const [x1] = at(row);
      return svg("line", { class: "whisker", x1, x2: x1, y1: y(speed(row).low), y2: y(speed(row).high) });
    };
    const dot = (row) =>
      svg("circle", { class: kind(row), cx: at(row)[0], cy: at(row)[1], r: 5 }, svg("title", {}, tell(row)));
    function name(row) {
      const whole = shortDevice(row.name);
      const brief = whole.replace(/ ?\(.*?\)|\b(Radeon|RTX|Ryzen|Tesla) /g, "");
      return label(
        ...at(row),
        [whole, brief, brief.replace(/ \d+ ?GB$|Arc /g, "")],
        ["other", "held"].includes(kind(row)) ? "minor" : "label",
      );
    }
    // The best buys get the first choice of room for their names.
    const byMerit = [...shown].sort((a, b) => (kind(b) === "dot") - (kind(a) === "dot"));
    return [shown.map(whisker), floorLine(plot, floorTps), shown.map(dot), byMerit.map(name)];
  }
  const prices = shown.map((row) => row.price.amount);
  const [least, most] = [Math.min(...prices), Math.max(...prices)];
  const kinds = Object.entries(MARKS).filter(([mark]) => shown.some((row) => kind(row) === mark));
  return section(
    "Price against speed",
    chart({
      xAxis:
        most / least > 1.5 ? logAxis("Price, on a log scale", prices, cost) : linearAxis("Price", most, cost),
      yAxis: linearAxis("Decode, tok/s", Math.max(...shown.map((row) => speed(row).high)), rate),
      marks,
      height: 320,
      description: `Price against decode speed. ${shown.map(tell).join("; ")}.`,
    }),
    legend([
      ...kinds,
      ["band", "Likely range"],
      ...(floorTps ? [["floor", `Your ${rate(floorTps)} tok/s`]] : []),
    ]),
  );
}
