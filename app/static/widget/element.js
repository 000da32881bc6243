// <tokcast-guide>. /widget.js is this file and all that it imports, joined into one classic script.

import { h, show } from "../shared/dom.js";
import { HANGS_ON, withDropped } from "../shared/fields.js";
import { field, questionForm } from "../shared/form.js";
import { answerPanel } from "../shared/panel.js";
import { QUESTIONS, address, impliedView, specOf, stated, taken } from "../shared/questions.js";
import { lateCharts } from "./late-charts.js";

const TAG = "tokcast-guide";
const FIELD_NAMES = [...new Set(Object.values(QUESTIONS).flatMap((question) => question.takes)), "gpu"];
const ATTRIBUTES = ["view", "theme", "controls", ...FIELD_NAMES.map((name) => name.replaceAll("_", "-"))];
// The site's own choices, and no part of the reader's question.
const SITES_OWN = ["prices", "limit", "other_limit"];

/** `scriptUrl` says where the server is, and `staticPath` where it keeps its files. */
export function start(scriptUrl, staticPath, css) {
  if (customElements.get(TAG)) return;
  const base = new URL(".", scriptUrl);
  // Unlike a <style> element, a constructed sheet is allowed under the host page's style-src.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  const { chart, chartSheet } = lateCharts(new URL(staticPath, base));

  function pageLink(view, fields) {
    return { href: new URL(address(view, fields), base), target: "_blank", rel: "noopener noreferrer" };
  }

  class Guide extends HTMLElement {
    static observedAttributes = ATTRIBUTES;
    #edits = {}; // what the reader has changed, over the attributes
    #fields; // both together
    #asked; // the question on show, to tell whether a change needs another
    #pending = false;
    #frame = h("div.tokcast");
    #link = h("a", "Open in tokcast");
    #view;
    #form = questionForm(this.#change.bind(this), () => this.#panel.showIfBelow(), SITES_OWN);
    #panel = answerPanel(base, this.#form.markInvalid);

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet, chartSheet];
      this.#frame.lang = "en";
      const caveat = h("span", "Speeds are predictions. Each range should hold 8 runs in 10.");
      const footer = h("footer.note", caveat, this.#link);
      show(this.#frame, this.#form.node, this.#panel.status, this.#panel.node, footer);
      this.#form.node.addEventListener("input", () => this.#relink());
      root.append(h("div", this.#frame));
      // The host page's keyboard shortcuts cannot see that the reader is typing in an input.
      this.#form.node.addEventListener(
        "keydown",
        (event) => event.key.length === 1 && event.stopPropagation(),
      );
    }

    connectedCallback() {
      this.#schedule();
    }

    attributeChangedCallback(attribute) {
      const name = attribute === "gpu" ? "device" : attribute.replaceAll("-", "_");
      for (const each of [name, ...(HANGS_ON[name] ?? [])]) delete this.#edits[each];
      this.#schedule();
    }

    /** Several attributes set in one go cause one request. */
    #schedule() {
      if (this.#pending) return;
      this.#pending = true;
      queueMicrotask(() => {
        this.#pending = false;
        if (this.isConnected) this.#render();
      });
    }

    #change(changes, { keep } = {}) {
      Object.assign(this.#edits, keep ? changes : withDropped(this.#fields, changes, this.#panel.resolved()));
      this.#asked = null;
      this.#render();
    }

    /** The page opens with what the form holds, sent or not. */
    #relink() {
      const typed = withDropped(this.#fields, this.#form.unsent(), this.#panel.resolved());
      Object.assign(this.#link, pageLink(this.#view, { ...this.#fields, ...typed }));
    }

    #render() {
      const given = stated([...this.attributes].map(({ name, value }) => [name, value]));
      this.#frame.dataset.theme = given.theme?.toLowerCase() ?? "auto";
      this.#form.node.hidden = ["false", "off", "none"].includes(given.controls);
      const view = given.view ?? impliedView(given);
      const known = Object.hasOwn(QUESTIONS, view);
      const question = known ? QUESTIONS[view] : unknownView(view);
      const fields = taken(question, stated(Object.entries({ ...given, ...this.#edits })));
      const asked = address(view, fields);
      if (asked === this.#asked) return;
      this.#asked = asked;
      this.#fields = fields;
      this.#view = known ? view : "buy";
      // Any other field gets its control when it has a value, or when a message asks for it.
      const inputs = (names) => names.map((name) => field(name, specOf(question, name)));
      this.#form.fill(fields, view, () => [inputs(question.inputs), inputs(question.more)]);
      // The element's own contents are the site's answer to the site's question, and not to the reader's.
      const isSites = address(view, taken(question, given)) === asked;
      this.#panel.run(question, {
        fields,
        pageLink,
        chart,
        compact: true,
        standIn: isSites && h("slot"),
        change: this.#change.bind(this),
        reach: !this.#form.node.hidden && this.#form.reach,
      });
      this.#relink();
    }
  }
  customElements.define(TAG, Guide);
}

function unknownView(view) {
  const invitation = `The views are ${Object.keys(QUESTIONS).join(", ")}.`;
  return { inputs: [], more: [], takes: [], lacks: () => `There is no view “${view}”`, invitation };
}
