// "Copy embed code": the snippets for the current view.

import { copyText, copyable, h, section, show } from "../shared/dom.js";
import { forServer } from "../shared/fields.js";
import { QUESTIONS, address } from "../shared/questions.js";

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
function snippets(base, { view, fields, theme }) {
  const settings = Object.entries({ view, ...fields, theme }).filter(([, value]) => value);
  const attributes = settings.map(([name, value]) => attribute(name.replaceAll("_", "-"), value)).join(" ");
  const frame = attribute("src", `${base}embed${address(view, { ...fields, theme })}`);
  const badge = markdownUrl(`${base}badge.svg?${new URLSearchParams(inFull(fields))}`);
  return [
    view in QUESTIONS && [
      "Widget",
      "For any page that allows scripts. It takes the width of its container.",
      `<script ${attribute("src", `${base}widget.js`)} async></script>\n<tokcast-guide ${attributes}></tokcast-guide>`,
    ],
    [
      "Iframe",
      "For sites that allow only iframes.",
      `<iframe ${frame} title="tokcast" width="100%" height="${FRAME_HEIGHT_PX}" loading="lazy" style="border:0"></iframe>`,
    ],
    view === "predict" && [
      "Badge",
      "For Markdown, such as a README or a model card.",
      `[![Predicted speed](${badge})](${markdownUrl(base + address(view, fields))})`,
    ],
  ].filter(Boolean);
}

/** Copies the best snippet, and shows them all. */
export async function offerEmbedCode(dialog, base, state) {
  const all = snippets(base, state);
  const said = h("p.note", { role: "status" });
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  show(
    dialog,
    h("header", h("div", h("h2", { id: "embed-title" }, "Embed this view"), said), close),
    all.map(([title, use, code]) =>
      section(title, h("p.note", use), copyable(code, `the ${title.toLowerCase()} code`)),
    ),
  );
  dialog.showModal();
  const [[title, , code]] = all;
  const copied = await copyText(code, dialog.querySelector("code"));
  said.textContent = `The ${title.toLowerCase()} code is ${copied ? "on your clipboard" : "selected: press Ctrl+C"}. It sets no cookies and tracks no one.`;
}
