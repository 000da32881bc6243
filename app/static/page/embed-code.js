// "Copy embed code": the snippets for the current view.

import { copyText, copyable, h, section, show } from "../shared/dom.js";
import { forServer } from "../shared/fields.js";
import { count } from "../shared/format.js";
import { QUESTIONS, address } from "../shared/questions.js";
import { MOST_LINKED_CHARS, VIEWS, stateUrl } from "./location.js";
import { standIn } from "./stand-in.js";

const FRAME_HEIGHT_PX = 900;
const ENTITIES = { "&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;" };

const escaped = (text) => text.replace(/[&"<>]/g, (character) => ENTITIES[character]);

/** An empty line would end the HTML in a Markdown file, so a line break is written as its number. */
function attribute(name, value) {
  return `${name}="${escaped(value).replace(/\r?\n/g, "&#10;")}"`;
}

/** Brackets would end a Markdown link early. */
function markdownUrl(url) {
  return url.replaceAll("(", "%28").replaceAll(")", "%29");
}

function markdownText(text) {
  return text.replace(/[\\[\]<>&*_`$|~]/g, "\\$&");
}

/** The badge takes numbers written in full. It draws its own error for one that cannot be read. */
function inFull(fields) {
  try {
    return forServer(fields);
  } catch {
    return fields;
  }
}

/** [title, where it is for, code], the best first. `said` is what shows when the server does not answer. */
function snippets(base, state, said) {
  const { view, fields, theme, output } = state;
  const settings = Object.entries({ view, ...fields, theme }).filter(([, value]) => value);
  const attributes = settings.map(([name, value]) => attribute(name.replaceAll("_", "-"), value)).join(" ");
  const frame = attribute("src", `${base}embed${stateUrl(state)}`);
  const shown = view === "check" && output ? " It holds the pasted output, which anyone can then read." : "";
  const badge = markdownUrl(`${base}badge.svg?${new URLSearchParams(inFull(fields))}`);
  // No paragraph: inside the article's own, it would close that and leave the element.
  const prose = `${escaped(said)} <a ${attribute("href", base + stateUrl(state))}>See the current answer</a>`;
  const script = `<script ${attribute("src", `${base}widget.js`)} async></script>`;
  const size = `width="100%" height="${FRAME_HEIGHT_PX}"`;
  return [
    view in QUESTIONS && [
      "Widget",
      "For any page that allows scripts. If the script cannot load, readers see the sentence and the link.",
      `${script}\n<tokcast-guide ${attributes}>${prose}</tokcast-guide>`,
    ],
    [
      "Iframe",
      `For sites that allow only iframes. The sentence is its caption.${shown}`,
      `<iframe ${frame} title="tokcast" ${size} loading="lazy" style="border:0"></iframe>\n<p><small>${prose}</small></p>`,
    ],
    view === "predict" && [
      "Badge",
      "For Markdown, such as a README or a model card.",
      `[![${markdownText(said)}](${badge})](${markdownUrl(base + address(view, fields))})`,
    ],
  ].filter(Boolean);
}

/** Why the answer on show cannot be embedded, if it cannot. */
function obstacle({ view, output, files }) {
  if (view !== "check" || !(files.length || output.length > MOST_LINKED_CHARS)) return null;
  return (
    `This result cannot be embedded. tokcast stores nothing, so an embed carries its runs in its link, and ` +
    `${files.length ? "a file" : "this much output"} does not fit in one. Type a speed, or paste up to ` +
    `${count(MOST_LINKED_CHARS)} characters of output, to embed that.`
  );
}

/** Copies the best snippet, and shows them all. `settle()` answers what the form holds, and gives that state. */
export async function offerEmbedCode(dialog, base, settle, panel) {
  const said = h("p.note", { id: "embed-said", role: "status" }, "Working out the answer…");
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  show(dialog, h("header", h("div", h("h2", { id: "embed-title" }, "Embed this view"), said), close));
  dialog.showModal();
  const state = await settle();
  if (!(dialog.open && said.isConnected)) return;
  const why = obstacle(state);
  if (why) return show(said, why);
  const all = snippets(base, state, standIn(panel, state.view, VIEWS[state.view].title, state.fields));
  for (const [title, use, code] of all)
    dialog.append(section(title, h("p.note", use), copyable(code, `the ${title.toLowerCase()} code`)));
  if (!panel.reply()) said.after(h("p.fault", "This question has no answer yet, so the code quotes none."));
  const [[title, , code]] = all;
  const copied = await copyText(code, dialog.querySelector("code"));
  said.textContent = `The ${title.toLowerCase()} code is ${copied ? "on your clipboard" : "selected: press Ctrl+C"}. It sets no cookies and tracks no one.`;
}
