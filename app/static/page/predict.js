// The Predict view: the shared prediction, plus speed against context and the nearest measured runs.

import { logAxis } from "../shared/chart.js";
import { speedCurve } from "../shared/curve.js";
import { h, outsideLink, section } from "../shared/dom.js";
import { withDropped } from "../shared/fields.js";
import { count, dotted, month, rate, tokens } from "../shared/format.js";
import { legend } from "../shared/legend.js";
import { sentence } from "../shared/messages.js";
import { predictionAnswer } from "../shared/prediction.js";
import { QUESTIONS, taken } from "../shared/questions.js";
import { predictionSheets } from "./answer-sheets.js";
import { inReadersWords, measuredPart } from "./measured.js";
import { startLine, tuningPart } from "./tuning.js";

const EVIDENCE = {
  measured: "This model, or one of the same shape, has been measured on this device.",
  similar: "This exact set-up has not been measured, but similar ones have.",
  extrapolated: "Nothing close has been measured, so the range is wider.",
};

function measuredRuns({ level, runs }) {
  const entry = (run) =>
    h(
      "li.run",
      h(
        "div",
        h("b", `${run.model} on ${run.device_count > 1 ? `${run.device_count}× ` : ""}${run.device}`),
        h(
          "p.note",
          dotted(
            run.quant,
            run.engine,
            `depth ${count(run.depth)}`,
            run.batch > 1 && `batch ${count(run.batch)}`,
          ),
          run.offloaded && " · offloaded",
          run.speculative_method && ` · speculation by ${run.speculative_method}`,
        ),
        h("p.note", outsideLink(run.url, run.credit) ?? run.credit, run.date && `, ${month(run.date)}`),
      ),
      h(
        "div",
        run.decode_tps && h("p", h("b", rate(run.decode_tps)), " tok/s"),
        run.prefill_tps && h("p.note", `prefill ${rate(run.prefill_tps)}`),
      ),
    );
  return (
    runs.length > 0 &&
    section("Nearest measured runs", h("p.note", EVIDENCE[level]), h("ul.entries", runs.map(entry)))
  );
}

function contextCurve(sweep, { resolved, decode_tps: asked }) {
  const running = sweep.points.filter((point) => point.prediction?.decode_tps);
  const points = running.map(({ value, prediction }) => ({ at: +value, speed: prediction.decode_tps }));
  if (points.length < 2) return null;
  const contexts = points.map(({ at }) => at);
  // With a part-filled context the answer is not on this curve, which is for full ones.
  const here = points.find(({ at, speed }) => at === resolved.context && speed.value === asked?.value);
  const firstOf = (verdict) => sweep.points.find((point) => point.prediction?.fit.verdict === verdict)?.value;
  const [offloadFrom, overFrom, fullFrom] = ["offload", "overflow", "no"].map(firstOf);
  return section(
    "Speed against context",
    speedCurve({
      points,
      marked: here,
      xAxis: logAxis("Tokens in a full context", contexts, tokens, contexts),
      yTitle: "Decode, tok/s",
      say: tokens,
    }),
    legend([
      ["line", "Predicted"],
      ["band", "Likely range"],
    ]),
    (offloadFrom > contexts[0] || overFrom || fullFrom) &&
      h(
        "p.note",
        offloadFrom > contexts[0] && `By ${tokens(+offloadFrom)}, part of the model moves to system RAM. `,
        overFrom && `From ${tokens(+overFrom)} it overflows, and these are the speeds if it fitted. `,
        fullFrom && `At ${tokens(+fullFrom)} it does not fit.`,
      ),
  );
}

async function ask(call, fields) {
  const { context, depth, decode_depth, prompt_tokens, output_tokens, ...setup } = fields;
  // The answer stands without its curve, and without its tuning.
  const curve = call("sweep", { ...setup, over: "context" }).catch(() => null);
  const tuned = call("tune", fields).catch(() => null);
  return { prediction: await call("predict", fields), sweep: await curve, tuning: await tuned, call };
}

/** What to try when it does not run. The search for other hardware leaves this device's figures behind. */
function wayOut({ fit, decode_tps: decode }, { fields, pageLink }) {
  if (fit.reason) return h("p", sentence("Try another `engine`, or leave it empty for the usual one."));
  if (fit.verdict === "overflow")
    return h(
      "p",
      sentence("Lower `gpu_layers`, or leave it and `cpu_moe_layers` empty for a placement that fits."),
    );
  const elsewhere = taken(QUESTIONS.buy, { ...fields, ...withDropped(fields, { device: "" }) });
  return !decode && h("p", h("a", pageLink("buy", elsewhere), "See what would run it"));
}

/** What tuning and own runs add goes right under the figures that it is about. */
function tunedAnswer(prediction, tuning, call, context) {
  const next = wayOut(prediction, context);
  const [title, figures, ...rest] = predictionAnswer(inReadersWords(prediction), context, next);
  const measured = measuredPart(prediction, call, context);
  return [title, figures, tuning && [startLine(tuning), tuningPart(tuning, context)], measured, rest];
}

export const predict = {
  ...QUESTIONS.predict,
  ask,
  sheets: predictionSheets,
  answer: ({ prediction, sweep, tuning, call }, context) => [
    tunedAnswer(prediction, tuning, call, context),
    sweep ? contextCurve(sweep, prediction) : h("p.note", "Speed against context could not be loaded."),
    measuredRuns(prediction.evidence),
  ],
};
