// "Copy embed code": the snippets for the current view.

import { copyText, copyable, h, section, show } from "../shared/dom.js";
import { forServer } from "../shared/fields.js";
import { count } from "../shared/format.js";
import { QUESTIONS, address } from "../shared/questions.js";
import { MOST_LINKED_CHARS, stateUrl } from "./location.js";

const FRAME_HEIGHT_PX = 900;
const ENTITIES = { "&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;" };

function attribute(name, value) {
  return `${name}="${value.replace(/[&"<>]/g, (character) => ENTITIES[character])}"`;
}

/** Brackets would end a Markdown link early. */
function markdownUrl(url) {
  return url.replaceAll("(", "%28").replaceAll(")", "%29");
}

/** The badge takes numbers written in full. It draws its own error for one that cannot be read. */
function inFull(fields) {
  try {
    return forServer(fields);
  } catch {
    return fields;
  }
}

/** [title, where it is for, code], the best first. */
function snippets(base, state) {
  const { view, fields, theme, output } = state;
  const settings = Object.entries({ view, ...fields, theme }).filter(([, value]) => value);
  const attributes = settings.map(([name, value]) => attribute(name.replaceAll("_", "-"), value)).join(" ");
  const frame = attribute("src", `${base}embed${stateUrl(state)}`);
  const shown = view === "check" && output ? " It holds the pasted output, which anyone can then read." : "";
  const badge = markdownUrl(`${base}badge.svg?${new URLSearchParams(inFull(fields))}`);
  return [
    view in QUESTIONS && [
      "Widget",
      "For any page that allows scripts. It takes the width of its container.",
      `<script ${attribute("src", `${base}widget.js`)} async></script>\n<tokcast-guide ${attributes}></tokcast-guide>`,
    ],
    [
      "Iframe",
      `For sites that allow only iframes.${shown}`,
      `<iframe ${frame} title="tokcast" width="100%" height="${FRAME_HEIGHT_PX}" loading="lazy" style="border:0"></iframe>`,
    ],
    view === "predict" && [
      "Badge",
      "For Markdown, such as a README or a model card.",
      `[![Predicted speed](${badge})](${markdownUrl(base + address(view, fields))})`,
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

/** Copies the best snippet, and shows them all. */
export async function offerEmbedCode(dialog, base, state) {
  const why = obstacle(state);
  const all = why ? [] : snippets(base, state);
  const said = h("p.note", { id: "embed-said", role: "status" }, why);
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  show(
    dialog,
    h("header", h("div", h("h2", { id: "embed-title" }, "Embed this view"), said), close),
    all.map(([title, use, code]) =>
      section(title, h("p.note", use), copyable(code, `the ${title.toLowerCase()} code`)),
    ),
  );
  dialog.showModal();
  if (why) return;
  const [[title, , code]] = all;
  const copied = await copyText(code, dialog.querySelector("code"));
  said.textContent = `The ${title.toLowerCase()} code is ${copied ? "on your clipboard" : "selected: press Ctrl+C"}. It sets no cookies and tracks no one.`;
}
