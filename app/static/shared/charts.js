// The charts of the answers that the page and the widget share. A widget fetches them only to draw one.

import { loadChart } from "./load-chart.js";
import { priceChart } from "./price-chart.js";
import { usersChart } from "./users-chart.js";

const CHARTS = { load: loadChart, price: priceChart, users: usersChart };

export function drawChart(name, ...data) {
  return CHARTS[name](...data);
}
