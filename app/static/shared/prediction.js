// One model on one device: the answer of /predict.

import { copyable, h, section } from "./dom.js";
import { count, gib, modelName, rate, rigName, tokens } from "./format.js";
import { sentence } from "./messages.js";
import {
  assumptions,
  figure,
  headline,
  memoryBar,
  setupLine,
  stats,
  takenAs,
  waitFigure,
  warningsOf,
} from "./parts.js";

const BOTTLENECKS = {
  memory_bandwidth: "Memory bandwidth sets the pace.",
  compute: "Compute sets the pace.",
  overhead: "The engine's overhead sets the pace.",
  interconnect: "The link between devices sets the pace.",
  host_memory: "The speed of system RAM sets the pace.",
};

export function fitSentence({ fit, resolved }) {
  if (fit.reason) return sentence(fit.reason);
  const room =
    fit.max_context > resolved.context ? `, and room for ${tokens(fit.max_context)} tokens of context` : "";
  const spare = gib(Math.max(fit.available_gib - fit.required_gib, 0));
  if (fit.verdict === "no") return "It needs more memory than it can use here.";
  if (fit.verdict === "overflow")
    return `As placed, it needs ${gib(fit.required_gib)} of ${gib(fit.available_gib)}.`;
  if (fit.verdict !== "offload")
    return `It ${fit.verdict === "tight" ? "just " : ""}fits, with ${spare} to spare${room}.`;
  const moved = fit.cpu_moe_layers ? `the experts of ${fit.cpu_moe_layers} layers` : "some of its layers";
  return `It runs with ${moved} in system RAM, which takes ${gib(fit.host_gib)}.`;
}

export function commandPart({ command }) {
  return command && section("Run it", copyable(command, "the command"));
}

function predictionTitle({ resolved, fit, decode_tps: decode }, asked) {
  const [model, device] = [modelName(resolved, asked), rigName(resolved)];
  if (fit.reason) return `${resolved.engine} cannot run ${model} on ${device}`;
  if (!decode) return `${model} does not fit on ${device}`;
  const speed = `about ${rate(decode.value)} tokens a second${resolved.batch > 1 ? " each" : ""}`;
  if (fit.verdict === "overflow")
    return [`${model} overflows ${device}: `, h("em.own-line.bad", `${speed}, if it fitted`)];
  return [`${model} on ${device}: `, h("em.own-line", speed)];
}

/** `next` is what to try, and comes before the assumptions. */
export function predictionAnswer(prediction, { fields }, next) {
  const { resolved, fit, decode_tps: decode } = prediction;
  const batched = resolved.batch > 1;
  const read = count(resolved.depth + resolved.prompt_tokens);
  const [title, warned] = [predictionTitle(prediction, fields.model), warningsOf(prediction)];
  return [
    headline(
      { kicker: setupLine(resolved), title, taken: takenAs(resolved), warned },
      fitSentence(prediction),
      " ",
      fit.verdict !== "overflow" && BOTTLENECKS[prediction.bottleneck],
    ),
    decode &&
      stats(
        ["Decode", figure(decode), batched ? "writing, for each sequence" : "writing the reply"],
        batched && ["Decode, in all", figure(prediction.decode_total_tps), "the whole batch"],
        prediction.prefill_tps && ["Prefill", figure(prediction.prefill_tps), "reading the prompt"],
        prediction.cold_ttft_ms && [
          "First token",
          waitFigure(prediction.cold_ttft_ms),
          `${read} tokens, cold cache${batched ? ", leaves out queueing" : ""}`,
        ],
      ),
    memoryBar(fit),
    commandPart(prediction),
    next,
    assumptions(prediction.assumptions, [...warned, fit.reason]),
  ];
}
