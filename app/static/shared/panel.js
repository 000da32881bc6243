// Asks a question and shows what comes of it: nothing to ask yet, waiting, a fault, or the answer.

import { ApiError, client } from "./api.js";
import { h, show } from "./dom.js";
import { forServer } from "./fields.js";
import { explained } from "./messages.js";
import { placeIn, returnTo } from "./place.js";
import { REQUEST } from "./questions.js";

const ROW_COUNTS = ["limit", "other_limit"];

function state(kind, title, ...contents) {
  return h(`div.state.${kind}`, h("h2", title), contents);
}

/**
 * Makes each label in a message lead to its control, or set the value that the message proposes. A field that
 * this question lacks is about one set-up, and is set in that row's full prediction.
 */
function linkFields(node, { takes }, { fields, change, pageLink, reach }) {
  for (const link of node.querySelectorAll("[data-field]")) {
    const { field, value } = link.dataset;
    if (reach && takes.includes(field)) {
      link.href = `#field-${field}`;
      link.onclick = (event) => {
        event.preventDefault();
        if (value) change({ [field]: value });
        reach(field, fields[field]);
      };
    } else if (REQUEST.includes(field)) {
      Object.assign(link, pageLink("predict", fields));
      const rowLink = (link.closest(".option") ?? node).querySelector(".full") ?? link;
      const url = new URL(link.closest("li")?.dataset.full ?? rowLink.href, link.href);
      url.searchParams.set("focus", field);
      if (value) url.searchParams.set(field, value);
      link.href = url;
    }
  }
}

/**
 * `onProblems` is told which fields were refused. `reply()` is that of the answer on show, and `resolved()` the
 * set-up of the last answer. `settled()` resolves once nothing is being worked out.
 */
export function answerPanel(base, onProblems) {
  const node = h("div.answer", { tabindex: -1 });
  const status = h("p.unseen", { role: "status" });
  let current, running, shownQuestion, shownReply, resolved, clicked;
  // Safari does not focus a link or a button that is clicked.
  node.addEventListener("click", ({ target }) => (clicked = target.closest("a, button")), true);

  function place() {
    const focused = node.querySelector(":focus");
    return placeIn(node, focused ?? (node.matches(":focus") ? clicked : null));
  }

  /** Calls `then` when the answer that is being worked out has arrived, unless another is asked for first. */
  async function onArrival(then) {
    const mine = running;
    await mine;
    if (mine === running) then(node.querySelector("h2"));
  }

  const restore = (left, onwards) => onArrival(() => returnTo(node, left, onwards));
  const bringUp = (title) => title?.scrollIntoView({ block: "nearest" });
  /** On a phone the answer is under the form, and may be off the screen. */
  const showIfBelow = () =>
    onArrival((title) => title?.getBoundingClientRect().bottom > innerHeight && bringUp(title));

  /** A change from inside the answer: more rows leave the reader where they are, and others lead to the top. */
  function changer(change) {
    return (changes, options) => {
      if (options?.redraw === false) return change(changes, options);
      const lengthens = Object.keys(changes).every((name) => ROW_COUNTS.includes(name));
      const left = place();
      change(changes, { ...options, replace: lengthens });
      if (lengthens) return restore(left, true);
      node.focus({ preventScroll: true });
      onArrival(bringUp);
    };
  }

  /**
   * `context` has `fields`, `change(fields)`, `pageLink(view, fields)`, `chart(name, ...data)` and `compact`,
   * and `reach(name)` where there is a form. `standIn` is shown while there is no answer. A later call wins.
   */
  function run(question, context) {
    running = work(question, context);
  }

  async function work(question, asked) {
    const context = { ...asked, change: changer(asked.change) };
    const linkLabels = () => linkFields(node, question, asked);
    function present(contents, problems = []) {
      // A button in the old answer may hold the focus, which must not fall back to the top of the page.
      const focused = node.matches(":focus-within");
      show(node, contents).removeAttribute("aria-busy");
      linkLabels();
      if (focused) node.focus({ preventScroll: true });
      status.textContent = node.querySelector("h2")?.textContent ?? "";
      onProblems(problems);
    }

    current?.abort();
    current = new AbortController();
    const { signal } = current;
    const lacking = question.lacks?.(context.fields);
    // An answer to the same kind of question stays, faded, so that the layout does not jump.
    const stays = shownQuestion === question;
    shownQuestion = shownReply = null;
    if (lacking)
      return present(
        state("empty", lacking, h("p.note", question.invitation ?? "The answer will appear here.")),
      );
    if (!stays) present(h("div.state.loading", context.standIn, "Working it out…"));
    node.setAttribute("aria-busy", "true");
    status.textContent = "Working it out…";
    try {
      const fields = forServer(context.fields);
      const reply = await question.ask(client(base, signal), fields, context.compact);
      if (signal.aborted) return;
      present(question.answer(reply, { ...context, fields, linkLabels }));
      [shownQuestion, shownReply] = [question, reply];
      resolved = (reply.prediction ?? reply.options?.[0]?.prediction ?? reply).resolved;
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) console.error(error);
      // /sweep calls the devices to compare its `values`.
      const problems = error.problems?.map((item) =>
        item.field === "values" ? { ...item, field: "devices" } : item,
      );
      if (problems?.length) {
        const said = problems.map((problem) => explained(problem, context));
        return present(state("problem", "That cannot be answered as asked", said), problems);
      }
      const why = error instanceof ApiError ? error.message : "The reply could not be shown.";
      const retry = h("button", { type: "button", onclick: () => run(question, asked) }, "Try again");
      present(state("problem", "No answer for now", h("p", why), context.standIn, retry));
    }
  }

  async function settled() {
    const awaited = running;
    await awaited;
    if (awaited !== running) await settled();
  }

  const [reply, lastResolved] = [() => shownReply, () => resolved];
  return { node, status, run, settled, place, restore, showIfBelow, reply, resolved: lastResolved };
}
