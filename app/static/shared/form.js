// The form of a question. Every field in force has a control, and those out of sight are listed above the button.

import { h, show } from "./dom.js";
import { FIELDS } from "./fields.js";

const SPELLINGS = { yes: "true", on: "true", 1: "true", no: "false", off: "false", 0: "false" };

function menuOf({ menu, usual }) {
  const option = ([value, text]) => h("option", { value: value === usual ? "" : value }, text);
  return h("select", { "data-usual": usual }, Object.entries(menu).map(option));
}

/** A labelled input or menu. `control` replaces it. */
export function field(name, spec = FIELDS[name], control = undefined) {
  const { label, wide, hint, menu } = spec;
  control ??= menu ? menuOf(spec) : h("input", { placeholder: hint, spellcheck: "false", autocapitalize: "off" });
  Object.assign(control, { id: `field-${name}`, name });
  control.setAttribute("aria-describedby", `fault-${name}`);
  const fault = h("p.fault", { id: `fault-${name}` });
  return h(wide ? "div.field.wide" : "div.field", h("label", { for: control.id }, label), fault, control);
}

/** A link may spell a menu's value in another way, or give one that the menu lacks and must then show. */
function setValue(control, text) {
  const { options, dataset } = control;
  if (options && text) {
    const spelt = SPELLINGS[text.toLowerCase()] ?? text.toLowerCase();
    const listed = [text, spelt === dataset.usual ? "" : spelt].find((each) =>
      [...options].some(({ value }) => value === each),
    );
    if (listed === undefined) control.append(h("option", { value: text }, text));
    control.value = listed ?? text;
  } else control.value = text;
}

/**
 * `submit(changes, options)` gets what was typed, and `pressed()` follows it when the button was used.
 * `unlisted` fields get a control only when a message asks for one.
 */
export function questionForm(submit, pressed, unlisted = []) {
  const node = h("form", { autocomplete: "off", oninput: markUnsent });
  const inForce = h("div.buttons.wide.in-force");
  const more = h("div.fields");
  const controls = () => [...node.elements].filter((control) => control.name);
  const values = () => Object.fromEntries(controls().map(({ name, value }) => [name, value]));
  let [shownLayout, shownFields, filled] = [undefined, {}, {}];

  /** What the reader has typed since the form was filled. */
  function unsent() {
    return Object.fromEntries(Object.entries(values()).filter(([name, text]) => text !== (filled[name] ?? "")));
  }
  function markUnsent() {
    node.classList.toggle("unsent", Object.keys(unsent()).length > 0);
  }
  /** What has been typed will not outlast the next `fill`. */
  function forget() {
    filled = values();
  }
  function send(changes = {}, options = undefined) {
    const typed = unsent();
    forget();
    submit({ ...typed, ...changes }, options);
  }
  // Enter clicks the button. Unlike a submit event, that also happens in a frame whose sandbox forbids forms.
  function onclick(event) {
    event.preventDefault();
    send();
    pressed();
  }
  node.addEventListener("change", ({ target }) => target.options && send());

  function controlOf(name) {
    if (!node.elements[name]) more.append(field(name));
    return node.elements[name];
  }

  function unfold(control) {
    for (const fold of node.querySelectorAll("details")) fold.open ||= fold.contains(control);
  }

  function remover({ name, value, labels, selectedOptions }) {
    function remove() {
      send({ [name]: "" });
      node.querySelector("summary").focus();
    }
    const said = `${labels[0].textContent}: ${(selectedOptions?.[0].text ?? value).replace(/^(.{40}).+/s, "$1…")}`;
    return h("button", { type: "button", onclick: remove }, h("span.unseen", "Remove "), said);
  }

  /** Put texts into the form as if the reader had typed them. */
  function type(texts) {
    for (const name in texts) setValue(controlOf(name), texts[name]);
    markUnsent();
  }

  /**
   * Show these values, but leave what the reader has typed over a field that they do not change. `inputs()` gives
   * [the main inputs, those under "More options"]. It is called only when `layout` changes, so that focus stays.
   */
  function fill(fields, layout, inputs, action = "Update") {
    const stays = ([name]) => layout === shownLayout && fields[name] === shownFields[name];
    const typed = Object.entries(unsent()).filter(stays);
    if (layout !== shownLayout) {
      const [main, others] = inputs();
      const fold = h("details.wide", h("summary", "More options"), show(more, others));
      show(node, h("div.fields", main, inForce, fold, h("button.primary", { onclick }, action)));
    }
    [shownLayout, shownFields] = [layout, fields];
    for (const name in fields) if (!unlisted.includes(name)) controlOf(name);
    for (const control of controls()) setValue(control, fields[control.name] ?? "");
    forget();
    const isListed = (control) => control.value && more.contains(control);
    show(inForce, controls().filter(isListed).map(remover));
    type(Object.fromEntries(typed));
  }

  /** Take the reader to a field's control. */
  function reach(name, text) {
    const control = controlOf(name);
    if (!control.value && text) {
      filled[name] = text;
      setValue(control, text);
    }
    unfold(control);
    control.focus();
  }

  function markInvalid(problems) {
    for (const control of controls()) {
      const problem = problems.find((each) => each.field === control.name);
      control.setAttribute("aria-invalid", !!problem);
      show(control.previousSibling, problem?.beside);
      if (problem) unfold(control);
    }
  }

  return { node, fill, unsent, forget, type, send, reach, markInvalid };
}
