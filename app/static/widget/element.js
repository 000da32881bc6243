// <tokcast-guide>. /widget.js is this file and all that it imports, joined into one classic script.

import { h, show } from "../shared/dom.js";
import { field, questionForm } from "../shared/form.js";
import { answerPanel } from "../shared/panel.js";
import { QUESTIONS, address, impliedView, stated, taken } from "../shared/questions.js";

const TAG = "tokcast-guide";
const FIELD_NAMES = [...new Set(Object.values(QUESTIONS).flatMap((question) => question.takes)), "gpu"];
const ATTRIBUTES = ["view", "theme", "controls", ...FIELD_NAMES.map((name) => name.replaceAll("_", "-"))];

/** `scriptUrl` says where the server is. */
export function start(scriptUrl, css) {
  if (customElements.get(TAG)) return;
  const base = new URL(".", scriptUrl);
  // Unlike a <style> element, a constructed sheet is allowed under the host page's style-src.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);

  function pageLink(view, fields) {
    return { href: new URL(address(view, fields), base), target: "_blank", rel: "noopener noreferrer" };
  }

  class Guide extends HTMLElement {
    static observedAttributes = ATTRIBUTES;
    #edits = {}; // what the reader has changed, over the attributes
    #asked; // the question on show, to tell whether a change needs another
    #pending = false;
    #frame = h("div.tokcast");
    #footer = h("footer.note");
    #form = questionForm((changes) => this.#change(changes));
    #panel = answerPanel(base, this.#form.markInvalid);

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      this.#frame.lang = "en";
      show(this.#frame, this.#form.node, this.#panel.status, this.#panel.node, this.#footer);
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

    attributeChangedCallback(name) {
      delete this.#edits[name === "gpu" ? "device" : name.replaceAll("-", "_")];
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

    #change(changes) {
      Object.assign(this.#edits, changes);
      this.#asked = null;
      this.#render();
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
      this.#form.fill(fields, view, () => question.inputs.map((name) => field(name)));
      this.#panel.run(question, {
        fields,
        pageLink,
        compact: true,
        change: (changes) => this.#change(changes),
      });
      show(
        this.#footer,
        h("span", "Speeds are predictions. Each range should hold 8 runs in 10."),
        h("a", pageLink(known ? view : "buy", fields), "Open in tokcast"),
      );
    }
  }
  customElements.define(TAG, Guide);
}

function unknownView(view) {
  const invitation = `The views are ${Object.keys(QUESTIONS).join(", ")}.`;
  return { inputs: [], takes: [], lacks: () => `There is no view “${view}”`, invitation };
}
