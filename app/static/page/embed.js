// /embed: the widget, with the query string for its attributes. Check and Accuracy come from the page.

import { h } from "../shared/dom.js";
import { QUESTIONS, stated } from "../shared/questions.js";

const given = stated(new URLSearchParams(location.search));
const main = document.querySelector("main");
document.documentElement.dataset.theme = given.theme ?? "auto";

if (["check", "accuracy"].includes(given.view)) {
  const { workspace } = await import("./workspace.js");
  const { ask, panel, start } = workspace(new URL(".", location.href), () => {});
  main.append(ask, panel.status, panel.node);
  start();
} else {
  // Only the widget's own attributes pass: a query must not be able to set `style` or an event handler.
  const allowed = ["view", "theme", "controls", ...Object.values(QUESTIONS).flatMap(({ takes }) => takes)];
  const entries = Object.entries(given).filter(([name]) => allowed.includes(name));
  main.append(
    h(
      "tokcast-guide",
      Object.fromEntries(entries.map(([name, value]) => [name.replaceAll("_", "-"), value])),
    ),
  );
}
