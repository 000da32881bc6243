// Asks a question and shows what comes of it: nothing to ask yet, waiting, a fault, or the answer.

import { ApiError, client } from "./api.js";
import { h, show } from "./dom.js";
import { FIELDS, forServer } from "./fields.js";
import { sentence } from "./parts.js";

function state(kind, title, ...contents) {
  return h(`div.state.${kind}`, h("h2", title), contents);
}

/** In a list, a suggestion replaces only the name that the message quotes. */
function corrected({ field, message }, suggestion, fields) {
  if (field !== "devices") return suggestion;
  const names = fields.devices.split(",").map((name) => name.trim());
  return names.map((name) => (message.includes(`"${name}"`) ? suggestion : name)).join(", ");
}

function refusal(problems, { fields, change }) {
  function explain(problem) {
    const { field, message, suggestions = [] } = problem;
    const use = (suggestion) => () => change({ [field]: corrected(problem, suggestion, fields) });
    // A suggestion for one entry of `prices` is not a value for the whole field.
    const usable = field in fields && field !== "prices";
    const offer = (suggestion) =>
      usable ? h("button", { type: "button", onclick: use(suggestion) }, suggestion) : h("code", suggestion);
    return [
      h("p", field && h("b", `${FIELDS[field]?.label ?? field}: `), sentence(message)),
      suggestions.length > 0 && h("div.buttons", h("span.note", "Did you mean"), suggestions.map(offer)),
    ];
  }
  return state("problem", "That cannot be answered as asked", problems.map(explain));
}

/** `onProblems` is told which fields the server refused. */
export function answerPanel(base, onProblems) {
  const node = h("div.answer", { tabindex: -1 });
  const status = h("p.unseen", { role: "status" });
  let current, shownQuestion;

  function present(contents, problems = []) {
    // A button in the old answer may hold the focus, which must not fall back to the top of the page.
    const focused = node.matches(":focus-within");
    show(node, contents).removeAttribute("aria-busy");
    if (focused) node.focus({ preventScroll: true });
    status.textContent = node.querySelector("h2")?.textContent ?? "";
    onProblems(problems);
  }

  /** `context` has `fields`, `change(fields)`, `pageLink(view, fields)` and `compact`. A later call wins. */
  async function run(question, context) {
    current?.abort();
    const { signal } = (current = new AbortController());
    const fields = forServer(context.fields);
    const lacking = question.lacks?.(fields);
    // An answer to the same kind of question stays, faded, so that the layout does not jump.
    const stays = shownQuestion === question;
    shownQuestion = null;
    if (lacking)
      return present(
        state("empty", lacking, h("p.note", question.invitation ?? "The answer will appear here.")),
      );
    if (!stays) present(h("div.state.loading", "Working it out…"));
    node.setAttribute("aria-busy", "true");
    status.textContent = "Working it out…";
    try {
      const reply = await question.ask(client(base, signal), fields, context.compact);
      if (signal.aborted) return;
      present(question.answer(reply, { ...context, fields }));
      shownQuestion = question;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) console.error(error);
      // /sweep calls the devices to compare its `values`.
      const problems = error.problems?.map((item) =>
        item.field === "values" ? { ...item, field: "devices" } : item,
      );
      if (problems?.length) return present(refusal(problems, context), problems);
      const why = error instanceof ApiError ? error.message : "The reply could not be shown.";
      const retry = h("button", { type: "button", onclick: () => run(question, context) }, "Try again");
      present(state("problem", "No answer for now", h("p", why), retry));
    }
  }

  return { node, status, run };
}
