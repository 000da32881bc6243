// /embed: the widget, with the query string for its attributes. Check and Accuracy come from the page.

import { h } from "../shared/dom.js";
import { QUESTIONS, stated } from "../shared/questions.js";

const given = stated(new URLSearchParams(location.search));
const main = document.querySelector("main");
document.documentElement.dataset.theme = given.theme ?? "auto";

if (["check", "accuracy"].includes(given.view)) {
  const [{ workspace }, { hasRuns }, { readState }] = await Promise.all(
    ["./workspace.js", "./check.js", "./location.js"].map((name) => import(name)),
  );
  const { ask, panel, start } = workspace(new URL(".", location.href), () => {});
  // An embedded result comes before its form: a frame that scrolled to it would move its host's page too.
  const answer = [panel.status, panel.node];
  main.append(...(hasRuns(readState()) ? [...answer, ask] : [ask, ...answer]));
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
