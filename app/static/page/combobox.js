// Type-ahead for a text input, after the ARIA combobox pattern. Any text may still be submitted.

import { h, show } from "../shared/dom.js";

const PAUSE_MS = 120;
const GAP_PX = 10;
const BESIDE_PX = 360; // the width of a list beside its input, with a margin

/** Under the input where there is room before the form's button, which it must never cover; else beside or above. */
function place(list, input) {
  list.dataset.side = "below";
  list.style.maxHeight = "";
  const box = input.getBoundingClientRect();
  const button = input.form.querySelector(".primary").getBoundingClientRect();
  const [above, below] = [box.top - GAP_PX, button.top - box.bottom - GAP_PX];
  if (list.offsetHeight <= below) return;
  if (box.right >= button.right - 1 && document.documentElement.clientWidth - box.right >= BESIDE_PX) {
    list.dataset.side = "beside";
    return;
  }
  if (above > below) list.dataset.side = "above";
  list.style.maxHeight = `${Math.max(above, below)}px`;
}

/**
 * `search(text, typing)` gives [{id, value, label, note}]. Choosing one puts its `value` in place of the whole text.
 * `typing` is false when the list was asked for by a click or an arrow key.
 */
export function combobox(input, search, chosen) {
  const list = h("ul.choices", { id: `${input.id}-choices`, role: "listbox", "aria-label": "Suggestions" });
  let [choices, searched, active, timer, turn] = [[], "", -1, 0, 0];

  function open(found, index = -1) {
    [choices, active] = [found, index];
    show(list, choices.map(option));
    list.hidden = !choices.length;
    input.setAttribute("aria-expanded", !list.hidden);
    if (active < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", `${list.id}-${active}`);
    if (!list.hidden) place(list, input);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }
  function option({ value, label = value, note }, index) {
    const state = { id: `${list.id}-${index}`, role: "option", "aria-selected": `${index === active}` };
    return h("li", { ...state, onclick: () => choose(index) }, h("span", label), " ", h("small", note));
  }
  function close() {
    turn += 1;
    clearTimeout(timer);
    open([]);
  }
  // Without suggestions the input still works, and the answer reports a server that is down.
  const find = (text, typing) => search(text, typing).catch(() => []);
  async function choose(index) {
    const [text, picked] = [input.value, choices[index]];
    close();
    // The list may be for an older text, and what has been typed since must not be lost.
    const fresh =
      text === searched || !picked.id ? picked : (await find(text, true)).find(({ id }) => id === picked.id);
    if (input.value !== text) return;
    if (!fresh) return suggest(true);
    input.value = fresh.value;
    chosen();
  }
  async function suggest(typing) {
    const [mine, text] = [++turn, input.value];
    const found = await find(text, typing);
    if (mine !== turn || !input.matches(":focus")) return;
    searched = text;
    open(found);
  }
  function navigate(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && list.hidden) suggest(false);
    else if (step)
      open(choices, step > 0 ? (active + 1) % choices.length : (active > 0 ? active : choices.length) - 1);
    else if (event.key === "Enter" && active >= 0) choose(active);
    else if (["Enter", "Escape"].includes(event.key)) return close();
    else return;
    event.preventDefault();
  }

  input.setAttribute("role", "combobox");
  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", list.id);
  input.addEventListener("keydown", navigate);
  input.addEventListener("blur", close);
  input.addEventListener("click", () => suggest(false));
  input.addEventListener("input", () => {
    clearTimeout(timer);
    open(choices);
    timer = setTimeout(() => suggest(true), PAUSE_MS);
  });
  // A click on a choice must not blur the input first.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  open([]);
  return list;
}
