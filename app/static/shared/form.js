// The form of a question. Every field in force has a control, and those out of sight are listed above the button.

import { h, show } from "./dom.js";
import { FIELDS } from "./fields.js";

/** A labelled input. `control` replaces the usual text input. */
export function field(name, { label, wide, hint } = FIELDS[name], control = undefined) {
  control ??= h("input", { placeholder: hint, spellcheck: "false", autocapitalize: "off" });
  Object.assign(control, { id: `field-${name}`, name });
  control.setAttribute("aria-describedby", `fault-${name}`);
  const fault = h("p.fault", { id: `fault-${name}` });
  return h(wide ? "div.field.wide" : "div.field", h("label", { for: control.id }, label), fault, control);
}

/** `submit(values)` gets every input's text. `unlisted` fields get a control only when a message asks for one. */
export function questionForm(submit, unlisted = []) {
  const node = h("form", { autocomplete: "off" });
  const inForce = h("div.buttons.wide.in-force");
  const more = h("div.fields");
  const controls = () => [...node.elements].filter((control) => control.name);
  const values = () => Object.fromEntries(controls().map(({ name, value }) => [name, value]));
  const send = () => submit(values());
  let shownLayout;
  // Enter clicks the button. Unlike a submit event, that also happens in a frame whose sandbox forbids forms.
  function onclick(event) {
    event.preventDefault();
    send();
  }

  function controlOf(name) {
    if (!node.elements[name]) more.append(field(name));
    return node.elements[name];
  }

  function unfold(control) {
    for (const fold of node.querySelectorAll("details")) fold.open ||= fold.contains(control);
  }

  function remover({ name, value, labels, selectedOptions }) {
    function remove() {
      submit({ ...values(), [name]: "" });
      node.querySelector("summary").focus();
    }
    const said = `${labels[0].textContent}: ${(selectedOptions?.[0].text ?? value).replace(/^(.{40}).+/s, "$1…")}`;
    return h("button", { type: "button", onclick: remove }, h("span.unseen", "Remove "), said);
  }

  /**
   * Show these values. `inputs()` gives [the main inputs, those under "More options"]. It is called only when
   * `layout` changes, so that focus stays where it is.
   */
  function fill(fields, layout, inputs, action = "Update") {
    if (layout !== shownLayout) {
      const [main, others] = inputs();
      const fold = h("details.wide", h("summary", "More options"), show(more, others));
      show(node, h("div.fields", main, inForce, fold, h("button.primary", { onclick }, action)));
    }
    shownLayout = layout;
    for (const name in fields) if (!unlisted.includes(name)) controlOf(name);
    for (const control of controls()) control.value = fields[control.name] ?? "";
    show(
      inForce,
      controls().map((control) => control.value && more.contains(control) && remover(control)),
    );
  }

  /** Take the reader to a field's control. */
  function reach(name, text) {
    const control = controlOf(name);
    control.value ||= text ?? "";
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

  return { node, fill, values, send, reach, markInvalid };
}
