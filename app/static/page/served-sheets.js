// The tables and charts that the server exports for a reply. docs/publishing.md lists their names.

const priced = (rows) => rows.filter((row) => row.price && row.prediction?.decode_tps).length;
const running = (rows) => rows.filter((row) => row.prediction?.decode_tps).length;

/** For each route, its sheets as [name, table, chart]. A table or a chart is false where there is none. */
const SHEETS = {
  recommend: ({ own, options, total, misses, launch_priced: launch, unpriced }) => [
    own && ["Upgrades", "upgrades", "upgrades"],
    !own && total > options.length && ["What more money buys", "steps"],
    options.length && ["Options", "options", priced(options) > 1 ? "price" : "speed"],
    misses.length && ["Nearest options", "misses"],
    launch.length && ["Launch price only", "launch"],
    unpriced.length && ["No price known", "unpriced"],
  ],
  runnable: ({ options }) => [
    options.length && ["Models", "models", "speed"],
    options.filter(({ quality }) => quality).length > 1 && ["Score against speed", false, "quality"],
  ],
  tiers: ({ tiers }) => [
    ["Tiers", "tiers", running(tiers) && "quality"],
    running(tiers) > 1 && ["Speed by budget", false, "speed"],
  ],
  sweep: ({ over, points }) =>
    over === "device"
      ? [
          points.some((point) => point.prediction) && ["Side by side", "devices", running(points) && "speed"],
          priced(points) > 1 && ["Price against speed", false, "price"],
        ]
      : [running(points) > 1 && [`Speed against ${over}`, "points", "speed"]],
  capacity: ({ load, points }) => [
    load?.curve.length > 1 && ["Wait against load", "load", "load"],
    (load?.options.length > 1 || load?.compared === "devices") && [
      load.compared === "devices" ? "Devices" : "Parallel sizes",
      "devices",
      load.options.some(({ replicas }) => replicas) && "devices",
    ],
    running(points) > 1 && ["Speed against users", "users", "users"],
  ],
};

/** `fetch(fields)` repeats the call that gave `reply`, with other fields. `asked` are the reader's. */
export function servedSheets(route, reply, fetch, asked) {
  // A sweep is not asked with the reader's floor, but its chart draws it.
  const line = route === "sweep" && { line_tps: asked.min_decode_tps };
  // The page's own limit would cut a chart of the market down to its cheapest few.
  const drawn = (chart) => ({ chart, ...line, ...(chart === "price" && { limit: asked.limit }) });
  return (SHEETS[route]?.(reply) ?? []).filter(Boolean).map(([name, table, chart]) => ({
    name,
    formats: [...(table ? ["markdown", "csv"] : []), ...(chart ? ["svg"] : [])],
    fetch: (format) => fetch(format === "svg" ? { format, ...drawn(chart) } : { format, table }),
  }));
}
