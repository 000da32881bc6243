"""The command of mlx-lm."""

from __future__ import annotations

import re

from tokcast.models.answer import Caveat
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.sources import SIXTEEN_BITS

_CACHE_BITS = (2, 3, 4, 5, 6, 8)
_USUAL_STEP = 2048


def _how_to_convert(launch: Launch) -> str:
    setup = launch.setup
    quant = re.fullmatch(r"MLX-([234568])bit(?:-g(\d+))?", setup.weights.quant.name)
    if not (quant and setup.checkpoint.hf_repo):
        return ""
    group = f" --q-group-size {quant[2]}" if quant[2] else ""
    return f" `mlx_lm.convert --hf-path {setup.checkpoint.hf_repo} -q --q-bits {quant[1]}{group}` makes one."


def _cluster(launch: Launch) -> tuple[list[str], list[str]]:
    """The words before and after the server's own."""
    setup = launch.setup
    if setup.split == "data":
        launch.one_copy("run it on each machine")
    if setup.rig.count == setup.replicas:
        return [], []
    hosts = launch.placeholder(f"MLX's list of the {setup.rig.count} machines", "hosts.json")
    return [f"mlx.launch --hostfile {hosts} --"], ["--pipeline"] * (not setup.sharded)


def mlx_lm(launch: Launch) -> list[str]:
    """The cache grows on demand, so there is no context to set."""
    setup, draft = launch.setup, launch.draft
    # It runs either 16-bit format as it is stored, at the same size and speed.
    model, _ = launch.safetensors(SIXTEEN_BITS * (setup.shape.native_quant != "F32"), _how_to_convert(launch))
    before, after = _cluster(launch)
    words = [*before, f"mlx_lm.server --model {model} --decode-concurrency {launch.slots}", *after]
    words += launch.own_code(model, "--trust-remote-code")
    if setup.ubatch != _USUAL_STEP:
        words.append(f"--prefill-step-size {setup.ubatch}")
    if small_cache := setup.kv_bytes < 2:
        bits = min(_CACHE_BITS, key=lambda bits: abs(bits + 0.5 - 8 * setup.kv_bytes))  # with its scales
        words.append(f"--kv-bits {bits} --quantized-kv-start 0")  # by default, it waits for 5,000 tokens
    if draft:
        words.append(f"--draft-model {launch.draft_repository(draft)} --num-draft-tokens {draft.tokens}")
    else:
        launch.no_speculation()
    if launch.slots > 1 and (small_cache or draft):
        why = "a quantised cache" if small_cache else "a draft model"
        launch.notes.append(Caveat(f"With {why}, mlx_lm.server serves one request at a time."))
    if setup.projector_bytes:
        launch.notes.append("mlx_lm.server reads only text: images need mlx-vlm's server.")
    return words
