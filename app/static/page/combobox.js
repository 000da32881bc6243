// Type-ahead for a text input, after the ARIA combobox pattern. Any text may still be submitted.

import { h, show } from "../shared/dom.js";

const PAUSE_MS = 120;

/** `search(text)` gives [{value, note}]. In a comma-separated list, or after a count ("2x "), only the last name is completed. */
export function combobox(input, search, chosen) {
  const list = h("ul.choices", { id: `${input.id}-choices`, role: "listbox", "aria-label": "Suggestions" });
  let [choices, active, timer, turn] = [[], -1, 0, 0];
  const split = () => /^((?:.*[,+])?\s*(?:\d+\s*[x×]\s+)?)(.*)$/.exec(input.value).slice(1);

  function open(found, index = -1) {
    [choices, active] = [found, index];
    show(list, choices.map(option));
    list.hidden = !choices.length;
    input.setAttribute("aria-expanded", !list.hidden);
    if (active < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", `${list.id}-${active}`);
  }
  function option({ value, note }, index) {
    const state = { id: `${list.id}-${index}`, role: "option", "aria-selected": `${index === active}` };
    return h("li", { ...state, onclick: () => choose(index) }, h("span", value), " ", h("small", note));
  }
  function close() {
    turn += 1;
    clearTimeout(timer);
    open([]);
  }
  function choose(index) {
    input.value = split()[0] + choices[index].value;
    close();
    chosen();
  }
  async function suggest() {
    const mine = ++turn;
    // Without suggestions the input still works, and the answer reports a server that is down.
    const found = await search(split()[1]).catch(() => []);
    if (mine === turn) open(found);
  }
  function navigate(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && list.hidden) suggest();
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
  input.addEventListener("click", suggest);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    open(choices);
    timer = setTimeout(suggest, PAUSE_MS);
  });
  // A click on a choice must not blur the input first.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  open([]);
  return list;
}
