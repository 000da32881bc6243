"""The last stage: what the request was taken to mean, and a command that starts it."""

import math

from tokcast.models.answer import Fit, Resolved
from tokcast.models.engines.launch import Launch
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.resolve.setup import Setup


def resolved(setup: Setup) -> Resolved:
    shape, weights, rig, work = setup.shape, setup.weights, setup.rig, setup.work
    uses_host = setup.backend == "cpu" or rig.lead.kind == "discrete"
    return Resolved(
        model=shape.id,
        params_b=shape.params_b,
        active_params_b=shape.active_params_b,
        quant=weights.quant.name,
        bpw=round(weights.file_bytes * 8 / (shape.params_b * 1e9), 3),
        model_bytes=round(weights.file_bytes),
        device=rig.id,
        device_name=rig.name,
        device_count=rig.count,
        device_memory_gb=None if rig.mixed and setup.backend != "cpu" else rig.memory_gb[0],
        bandwidth_gbs=round(rig.bandwidth_gbs, 1),
        ram_bandwidth_gbs=round(setup.host.bandwidth_gbs, 1) if uses_host else None,
        engine=setup.engine.name,
        backend=setup.backend,
        split=setup.split,
        context=work.context,
        depth=work.depth,
        prompt_tokens=work.prompt_tokens,
        output_tokens=work.output_tokens,
        batch=int(work.batch) if work.batch == int(work.batch) else work.batch,
        kv_type=setup.kv_type,
        flash_attention=setup.flash_attention,
        ubatch=setup.ubatch,
        speculative=setup.speculative,
    )


def command(setup: Setup, fit: Fit) -> tuple[str | None, list[str]]:
    """A command line, and its assumptions. None where nothing fits, or the engine has no command."""
    engine = setup.engine
    if engine.program.command is None or fit.verdict == "no":
        return None, []
    replicas = setup.rig.count if setup.split == "data" else 1
    most = fit.max_batch if engine.rules.paged else engine.most_sequences * replicas
    slots = math.ceil(min(setup.work.batch, most) / replicas)
    launch = Launch(setup, fit, slots, _card_layers(setup, fit, slots), notes=[])
    return " ".join(engine.program.command(launch)), launch.notes


def _card_layers(setup: Setup, fit: Fit, slots: int) -> list[int] | None:
    if setup.rig.count == 1 or not setup.engine.rules.offloads:
        return None
    layout = Layout(setup, MemoryModel(setup), fit.gpu_layers, fit.cpu_moe_layers)
    cells = layout.memory.cells(setup.work.context)
    if not layout.whole_layers or layout.default_split_fits(cells, slots):
        return None
    return layout.card_layers(cells, slots)
