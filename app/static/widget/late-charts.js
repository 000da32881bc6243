// Most widgets draw no chart, so the charts' code and styles are fetched when the first is wanted.

import { h } from "../shared/dom.js";

/** `chart(name, ...data)` marks a chart's place until it can be drawn. An answer stands without it. */
export function lateCharts(staticUrl) {
  const chartSheet = new CSSStyleSheet();
  async function fetchStyles() {
    const reply = await fetch(`${staticUrl}css/charts.css`, {
      credentials: "omit",
      referrerPolicy: "no-referrer",
    });
    chartSheet.replaceSync(await reply.text());
  }
  function chart(...data) {
    const place = h("div.awaited", { hidden: true });
    Promise.all([import(`${staticUrl}shared/charts.js`), fetchStyles()]).then(
      ([{ drawChart }]) => place.replaceWith(drawChart(...data) ?? ""),
      () => place.remove(),
    );
    return place;
  }
  return { chart, chartSheet };
}
