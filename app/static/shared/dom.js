// Builds elements. Strings always become text nodes, so nothing that a user typed is parsed as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if ((value ?? false) === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    // A strict Content-Security-Policy refuses the style attribute, but not the style object.
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return show(node, children);
}

/** Replace what `node` holds. Lists are flattened; null, false, 0 and "" are left out. */
export function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** An HTML element: `h("p.note.small", { id: "x" }, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A link to another site, or null unless the address is http or https. */
export function outsideLink(address, text, rel = "") {
  if (!/^https?:\/\/[^\s/]/i.test(address ?? "")) return null;
  return h("a", { href: address, target: "_blank", rel: `noopener noreferrer ${rel}`.trim() }, text);
}

export function section(title, ...children) {
  return h("section.part", h("h3", title), children);
}

/** A block of code with a button that copies it. */
export function copyable(text, what) {
  // A line may break at a hyphen, which would part a flag from its dash, and a flag keeps a short value.
  const code = h(
    "code",
    text.split(/(-\S+ \w{1,9}(?!\S)|\S+)/).map((word, index) => (index % 2 ? h("span", word) : word)),
  );
  const said = h("span", { "aria-live": "polite" }, "Copy");
  async function copy() {
    said.textContent = (await copyText(text, code)) ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (said.textContent = "Copy"), 2500);
  }
  return h(
    "div.code",
    code,
    h("button", { type: "button", onclick: copy }, said, h("span.unseen", ` ${what}`)),
  );
}

/** The clipboard needs https or localhost. Elsewhere `shownIn` is selected, ready for Ctrl+C. */
export async function copyText(text, shownIn) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    getSelection().selectAllChildren(shownIn);
    return false;
  }
}
