// What the colours and marks of a chart or a bar mean.

import { h } from "./dom.js";

/** `entries` are [class of the swatch, its meaning]. */
export function legend(entries) {
  return h(
    "ul.legend",
    entries.map(([kind, ...text]) => h("li", h(`i.${kind}`), text)),
  );
}
