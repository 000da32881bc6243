"""A request resolved, placed and described: the one input of both training and prediction."""

import datetime
from typing import NamedTuple

from tokcast.models.memory.placement import Placement, place
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.correction import regime
from tokcast.models.speed.evidence import RunKey, run_key
from tokcast.models.speed.quantities import Quantities, quantities
from tokcast.models.speed.traits import Scales, Traits, describe


class Case(NamedTuple):
    setup: Setup
    placement: Placement
    quantities: Quantities
    traits: Traits
    scales: Scales
    regime: str
    uploaded: "Case | None" = None  # a GPU that holds no layer, and still multiplies the prompt

    @property
    def runs(self) -> bool:
        return self.placement.fit.verdict != "no"

    @property
    def holds_weights(self) -> bool:
        """Whether its speeds can be real: a placement may overflow by no more than its guessed cache."""
        return self.runs and not self.placement.spills

    @property
    def group(self) -> str:
        """Of `GROUPS`: the runs that its interval is calibrated on."""
        if self.regime != "local" or self.scales.age_years >= 1:
            return self.regime
        return "current" if self.setup.engine.rules.improves_with_time else "frozen"

    @property
    def prefill_case(self) -> "Case":
        """The case that times its prompt."""
        return self.uploaded or self

    def run_key(self) -> RunKey:
        return run_key_of(self.setup, bool(self.traits.offload), self.placement.batch)


def run_key_of(setup: Setup, offloaded: bool, batch: float) -> RunKey:
    """For a placement that runs `batch` sequences at once."""
    shape, weights, rig, passes = setup.shape, setup.weights, setup.rig, setup.shape.layer_passes
    model = shape.same_shape_as or shape.id
    labels = (rig.id, model, weights.quant.name, setup.engine.name, setup.backend, rig.count, offloaded)
    active_share = shape.experts_active / shape.experts if shape.experts else 1.0
    active_bytes = weights.head_bytes + passes * (weights.layer_bytes + weights.expert_bytes * active_share)
    key = run_key(labels, active_bytes, rig.bandwidth_gbs, setup.work.decode_depth, batch)
    return key._replace(drafter=setup.draft.method) if setup.draft else key


def build_case(
    setup: Setup, placement: Placement, newest_software: datetime.date, uploads_prompts: bool = True
) -> Case:
    """A predictor of format 1 has `uploads_prompts` false: it times a prompt where the layers are."""
    setup = placement.resized or setup
    traits, scales = describe(setup, placement, newest_software)
    uploaded, on_gpu = None, setup.prompt_setup
    if on_gpu and uploads_prompts and (head_alone := place(on_gpu)).fit.verdict != "no":
        uploaded = build_case(on_gpu, head_alone, newest_software)
    return Case(setup, placement, quantities(setup, placement), traits, scales, regime(traits), uploaded)
