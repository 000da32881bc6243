// What /tune adds to a prediction: the speed at the start of a full context, and changes to apply.

import { h } from "../shared/dom.js";
import { range, rate, tokens } from "../shared/format.js";
import { bullets } from "../shared/messages.js";

const NOTABLE_GAIN = 1.2;

/** The figures above it are for a full context. */
export function startLine({ baseline: { start_decode_tps: start, prediction } }) {
  return (
    start &&
    h(
      "p.at-start",
      `These are with all ${tokens(prediction.resolved.context)} of the context in use. `,
      "At its start, decode is about ",
      h("b", `${rate(start.value)} tok/s`),
      " ",
      h("span", `(likely ${range(start)}).`),
    )
  );
}

const sameFields = (one, other) => `${Object.keys(one).sort()}` === `${Object.keys(other).sort()}`;

/** Draws offers, each with the button that applies it. */
function offerer({ prediction }, change) {
  // Without a command, the reader has to find the setting in the program.
  const byHand = prediction.decode_tps && !prediction.command;
  const cost = (step) => [step.cost, byHand && step.settings.map((name) => ` Set “${name}”.`)];

  function offer(summary, detail, label, fields) {
    // A setting leaves the model and the machine as they are, so all that hangs on those stays.
    const onclick = () => change(fields, { keep: true });
    const button = h("button", { type: "button", onclick }, label, h("span.unseen", `: ${summary}`));
    return h("li.offer", h("div", h("p", summary), detail), button);
  }

  /** `earlier` are the changes that the step goes on from. */
  function one(step, earlier = {}) {
    const onTop = Object.keys(earlier).length > 0 && " It comes on top of the changes above.";
    const label = step.workload.prompt_tokens ? "Apply, with that prompt" : "Apply";
    const fields = { ...earlier, ...step.change, ...step.workload };
    return offer(step.summary, h("p.note", cost(step), onTop), label, fields);
  }

  /** `above` is the hint that is shown before them, if there is one. */
  function several(summary, steps, fields, above) {
    const told = (step) =>
      above && sameFields(above.change, step.change) ? "The change above." : [step.summary, " ", cost(step)];
    const items = steps.map((step) => h("li", told(step)));
    return offer(summary, h("ul.bullets", items), "Apply all", fields);
  }

  return { one, several };
}

/** Changes that are worth 20% or make it fit are in sight. Lesser and dearer ones are folded away. */
export function tuningPart(tuning, { change }) {
  const { summary, gain, steps, further } = tuning;
  const { one, several } = offerer(tuning.best, change);
  const all = Object.assign({}, ...steps.map((step) => step.change));
  const hints = tuning.hints.slice(0, steps.length > 1 ? 1 : undefined);
  const isHint = (fields) => hints.some((hint) => sameFields(hint.change, fields));
  const best =
    steps.length > 1 ? several(summary, steps, all, hints[0]) : steps[0] && !isHint(all) && one(steps[0]);
  const others = further.filter((step) => !isHint(step.change)).map((step) => one(step, all));

  // Where it does not run as asked there is no gain, and any way to make it run is in sight.
  const runs = gain !== null;
  const offers = [...hints.map((hint) => one(hint)), best, ...others].filter(Boolean);
  const isNotable = hints.length > 0 || gain >= NOTABLE_GAIN || !runs;
  const shown = isNotable ? offers.splice(0, Math.max(offers.length - others.length, 1)) : [];
  const fold =
    offers.length > 0 &&
    h(
      "details",
      h("summary", shown.length ? "Further steps" : "Ways to make it faster"),
      h("ul", offers),
      bullets(tuning.left_out.map(({ reason }) => reason)),
    );
  if (!shown.length) return fold && h("div.tuning", fold);
  const title = h("h3", runs ? "It can be faster" : "It can fit");
  return h("section.part.tuning.notable", title, h("ul", shown), fold);
}
