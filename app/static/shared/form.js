// The form of a question.

import { h, show } from "./dom.js";
import { FIELDS } from "./fields.js";

/** A labelled input. `control` replaces the usual text input. */
export function field(name, { label = name, wide, hint, number } = FIELDS[name], control = undefined) {
  control ??= h("input", {
    placeholder: hint,
    inputmode: number && "decimal",
    spellcheck: "false",
    autocapitalize: "off",
  });
  Object.assign(control, { id: `field-${name}`, name });
  return h(wide ? "div.field.wide" : "div.field", h("label", { for: control.id }, label), control);
}

/** `submit(values)` gets every input's text. */
export function questionForm(submit) {
  const node = h("form", { autocomplete: "off" });
  const controls = () => [...node.elements].filter((control) => control.name);
  const values = () => Object.fromEntries(controls().map(({ name, value }) => [name, value]));
  const send = () => submit(values());
  let shownLayout;
  // Enter clicks the button. Unlike a submit event, that also happens in a frame whose sandbox forbids forms.
  function onclick(event) {
    event.preventDefault();
    send();
  }

  /** Show these values. `inputs()` is called only when `layout` changes, so that focus stays where it is. */
  function fill(fields, layout, inputs, action = "Update") {
    if (layout !== shownLayout)
      show(node, h("div.fields", inputs(), h("button.primary", { onclick }, action)));
    shownLayout = layout;
    for (const control of controls()) control.value = fields[control.name] ?? "";
  }

  function markInvalid(problems) {
    for (const control of controls()) {
      const invalid = problems.some((problem) => problem.field === control.name);
      control.setAttribute("aria-invalid", invalid);
      if (invalid) control.closest("details")?.setAttribute("open", "");
    }
  }

  return { node, fill, values, send, markInvalid };
}
