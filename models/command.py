"""The command that starts a placed set-up."""

import math

from tokcast.models.answer import Fit
from tokcast.models.engines.launch import Launch
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.resolve.setup import Setup


def command(setup: Setup, fit: Fit) -> tuple[str | None, list[str]]:
    """A command line, and its assumptions. None where nothing fits, or the engine has no command."""
    engine = setup.engine
    if engine.program.command is None or fit.verdict == "no":
        return None, []
    most = fit.max_batch if engine.rules.paged else engine.most_sequences * setup.replicas
    slots = math.ceil(min(setup.work.batch, most) / setup.replicas)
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
