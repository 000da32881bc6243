// One model on one device: the answer of /predict.

import { copyable, h, section } from "./dom.js";
import { count, dotted, gib, modelName, rate, rigName, tokens } from "./format.js";
import { figure, headline, memoryBar, setupLine, stats, waitFigure } from "./parts.js";

const BOTTLENECKS = {
  memory_bandwidth: "Memory bandwidth sets the pace.",
  compute: "Compute sets the pace.",
  overhead: "The engine's overhead sets the pace.",
  interconnect: "The link between devices sets the pace.",
  host_memory: "The speed of system RAM sets the pace.",
};

function fitSentence({ fit, resolved }) {
  const room =
    fit.max_context > resolved.context ? `, and room for ${tokens(fit.max_context)} tokens of context` : "";
  const spare = gib(Math.max(fit.available_gib - fit.required_gib, 0));
  if (fit.verdict === "no")
    return "It needs more memory than this machine has. The assumptions say what would fit.";
  if (fit.verdict !== "offload")
    return `It ${fit.verdict === "tight" ? "just " : ""}fits, with ${spare} to spare${room}.`;
  const moved = fit.cpu_moe_layers ? `the experts of ${fit.cpu_moe_layers} layers` : "some of its layers";
  return `It runs with ${moved} in system RAM, which takes ${gib(fit.host_gib)}.`;
}

export function commandPart({ command }) {
  return command && section("Run it", copyable(command, "the command"));
}

export function predictionAnswer(prediction, { fields }) {
  const { resolved, decode_tps: decode } = prediction;
  const [model, device] = [modelName(resolved, fields.model), rigName(resolved)];
  const batched = resolved.batch > 1;
  const title = decode
    ? [
        `${model} on ${device}: `,
        h("em.own-line", `about ${rate(decode.value)} tokens a second${batched ? " each" : ""}`),
      ]
    : `${model} does not fit on ${device}`;
  const read = count(resolved.depth + resolved.prompt_tokens);
  const kicker = dotted(
    setupLine(resolved),
    resolved.device_memory_gb && `${resolved.device_memory_gb} GB${resolved.device_count > 1 ? " each" : ""}`,
  );
  return [
    headline(kicker, title, fitSentence(prediction), " ", BOTTLENECKS[prediction.bottleneck]),
    decode &&
      stats(
        ["Decode", figure(decode), batched ? "writing, for each sequence" : "writing the reply"],
        batched && ["Decode, in all", figure(prediction.decode_total_tps), "the whole batch"],
        prediction.prefill_tps && ["Prefill", figure(prediction.prefill_tps), "reading the prompt"],
        prediction.cold_ttft_ms && [
          "First token",
          waitFigure(prediction.cold_ttft_ms),
          `${read} tokens, cold cache`,
        ],
      ),
    memoryBar(prediction.fit),
    commandPart(prediction),
  ];
}
