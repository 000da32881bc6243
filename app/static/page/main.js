// The page: its navigation, examples and buttons, around the workspace.

import { h, show } from "../shared/dom.js";
import { MODEL, withDropped } from "../shared/fields.js";
import { stated, taken } from "../shared/questions.js";
import { offerEmbedCode } from "./embed-code.js";
import { EXAMPLES, OPENING } from "./examples.js";
import { VIEWS, readState, stateUrl } from "./location.js";
import { workspace } from "./workspace.js";

const GUIDE_VIEWS = ["buy", "tiers", "compare", "runnable", "users"];
const CARRIED = [...Object.keys(MODEL), "quant", "vision", "context"];
// These are about the reader, so they hold in every view that takes them.
const READERS_OWN = ["whole_system", "use", "electricity_price", "hours_per_day"];
const NEXT_THEME = { auto: "dark", dark: "light", light: undefined };

const base = new URL(".", location.href).href;
const element = (id) => document.getElementById(id);
const lastFields = { ...OPENING };
let current;

const { ask, panel, visit, setTheme, typed, settle, revealCheck, start } = workspace(base, update);
const modes = h(
  "nav.modes",
  { "aria-label": "Question" },
  GUIDE_VIEWS.map((view) => h("a", { "data-view": view }, VIEWS[view].title)),
);

/** A view opens as it was left, but for the model that the reader is asking about now. */
function fieldsFor(view) {
  const now = lastFields[current.view];
  const own = Object.entries(now).filter(([name]) => READERS_OWN.includes(name));
  const fields = { ...lastFields[view], ...taken(VIEWS[view], Object.fromEntries(own)) };
  const follows = [view, current.view].every((name) => ["predict", "buy", "compare"].includes(name));
  if (!follows || !now.model) return fields;
  const carried = Object.fromEntries(CARRIED.map((name) => [name, now[name]]));
  return stated(Object.entries({ ...fields, ...withDropped(fields, carried), ...carried }));
}

function exampleLink({ text, view, fields }) {
  return h("li", h("a", { href: stateUrl({ view, fields, theme: current.theme }) }, text));
}

/** The tabs carry what the form holds, sent or not. */
function linkTabs() {
  lastFields[current.view] = typed();
  for (const link of document.querySelectorAll("a[data-view]")) {
    const { view } = link.dataset;
    link.href = stateUrl({ view, fields: fieldsFor(view), theme: current.theme });
    if (view === current.view) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
}

function update(state) {
  current = state;
  const inGuide = GUIDE_VIEWS.includes(state.view);
  modes.hidden = !inGuide;
  if (inGuide) element("guide-link").dataset.view = state.view;
  linkTabs();
  show(element("examples"), EXAMPLES.map(exampleLink));
  element("theme").textContent = `Theme: ${state.theme ?? "auto"}`;
  document.title = [state.fields.model, state.fields.device, VIEWS[state.view].title, "tokcast"]
    .filter(Boolean)
    .join(" · ");
}

/** Links to the page's own views change its state without a reload. */
function followLink(event) {
  const link = event.target.closest("a[href^='?'], a[data-field][href*='focus=']");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const [inNavigation, { view, fields, focus }] = [link.closest("nav"), readState(link)];
  visit({ view, fields, focus });
  if (inNavigation || focus) return;
  panel.node.focus({ preventScroll: true });
  const besideForm = panel.node.offsetLeft > ask.offsetLeft + 1;
  if (besideForm) scrollTo(0, 0);
  else panel.node.scrollIntoView();
}

panel.node.id = "answer";
ask.prepend(modes);
ask.addEventListener("input", linkTabs);
document.querySelector("main").prepend(ask, panel.status, panel.node);
document.addEventListener("click", followLink);
element("skip").addEventListener("click", (event) => {
  // The fragment belongs to the Check view's state.
  event.preventDefault();
  panel.node.focus();
});
element("theme").addEventListener("click", () => setTheme(NEXT_THEME[current.theme ?? "auto"]));
element("embed").addEventListener("click", () =>
  offerEmbedCode(document.querySelector("dialog"), base, settle, panel),
);
start();
if (!current.focus) revealCheck({ focus: false });
