"""How one machine differs from its prediction, and which of its set-ups share each difference.

A difference is an effect on some roofline factors. Set-ups share it when they agree in some labels. No
label describes the workload, nor a local engine's quant in decode, which could make larger weights faster.
Training estimates each width, starting from the one declared here.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.speed.cases import Case
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.timed import WHOLE_RUN
from tokcast.models.units import Array

SIDES = ("gpu", "offload", "cpu", "serving")
# The runs that may inform a question on each side. The host's time swamps an offloaded run's GPU time.
INFORMED_BY = {
    "gpu": ("gpu",),
    "offload": ("gpu", "offload", "cpu"),
    "cpu": ("cpu", "offload"),
    "serving": ("serving",),
}
USUAL_REACH = 1.45  # half of an 80% interval, in posterior widths, until training has calibrated it
_SHORT_PROMPT_TOKENS = 128

# The factors that each effect multiplies, or with `/` divides. None moves the other phase's own work.
_EFFECTS = {
    "decode": {
        "all": "decode",
        "launches": "layer_s routing_s recurrent_s step_s eager_layer_s",
        "arithmetic": "unpack core_s_per_gb",
        "attention": "kv_read attend attend_latency_s",
        "batching": "batched small_batch sequence_s",
        "links": "reduce_s link hop_s",
        "stall": "stall",
        "ram": "host",
        "syncs": "host_sync_s",
        "drafting": "verify draft draft_pass_s draft_step_s",
        "acceptance": "hit_odds",
    },
    "prefill": {
        "all": "prefill",
        "passes": "pass_layer_s",
        "reads": "prefill_stream",
        "activations": "activations",
        "attention": "prefill_attend scores mask_s",
        "links": "prefill_link",
        "request": "request_s",
        "upload": "upload",
    },
}
# Under offload, `all` is only the devices' part. On a CPU, the RAM holds everything.
_EFFECTS_ON_SIDE = {
    ("decode", "offload", "all"): (
        "stream /prefill_stream unpack batched small_batch attend attend_latency_s layer_s routing_s "
        "recurrent_s step_s sequence_s reduce_s link hop_s"
    ),
    ("decode", "cpu", "ram"): "decode",
    ("prefill", "offload", "all"): "prefill /upload",
}
# These move no factor: they make some ways of measuring less telling.
_DOUBTS = ("short_prompt", "whole_run", "speculative")

# Phase and sides, then the labels that set-ups must agree in, then each effect's deviation in log time.
_WIDTHS = {
    "decode gpu offload": {
        "": "all=0.04 launches=0.08 attention=0.1",
        "kernels backend": "all=0.05 launches=0.18 attention=0.2 batching=0.2",
        "engine backend build system": "all=0.03 launches=0.1 attention=0.1",
        "kernels backend flash kv_kind": "all=0.015 attention=0.2",
        "kernels backend split": "links=0.5",
        "kernels backend sharding": "all=0.015",
        "kernels backend sparsity": "all=0.03 launches=0.1",
        "kernels backend model_family": "all=0.02 launches=0.1 attention=0.15",
        "engine backend model": "all=0.02 launches=0.1 attention=0.1",
        "run": "all=0.02 whole_run=0.1",
    },
    "decode cpu offload": {"": "ram=0.12"},
    "decode offload": {
        "kernels": "ram=0.15 syncs=0.5",
        "kernels threads offload": "ram=0.08",
        "kernels model": "ram=0.08",
        "run": "ram=0.05",
    },
    "decode cpu": {
        "": "all=0.1 arithmetic=0.2 launches=0.3",
        "kernels": "all=0.06 arithmetic=0.15 attention=0.3 batching=0.2",
        "kernels threads": "all=0.06 launches=0.3",
        "kernels sparsity": "all=0.06",
        "kernels model_family": "all=0.03 attention=0.15",
        "engine model": "all=0.04 launches=0.2",
        "run": "all=0.03 whole_run=0.1",
    },
    "decode serving": {
        "": "all=0.04 launches=0.1",
        "engine build": "all=0.04 launches=0.2 attention=0.15 batching=0.15 stall=0.3",
        "engine split": "links=0.3",
        "engine sparsity": "all=0.04",
        "engine quant_kind": "all=0.04 batching=0.15",
        "engine model_family": "all=0.05 launches=0.15",
        "engine model": "all=0.06 launches=0.2 attention=0.15 batching=0.2",
        "run": "all=0.05 whole_run=0.1",
    },
    "decode gpu offload cpu serving": {
        "engine drafter": "drafting=0.25 acceptance=0.3",
        "engine drafter model": "drafting=0.2 acceptance=0.4",
        "run": "speculative=0.08",
    },
    "prefill gpu offload": {
        "": "all=0.05 activations=0.1",
        "kernels backend": "all=0.085 activations=0.18 passes=0.2 reads=0.4 attention=0.2 request=0.5",
        "engine backend build system": "all=0.05",
        "kernels backend flash kv_kind": "all=0.02 attention=0.2",
        "kernels backend split": "links=0.5",
        "kernels backend sparsity": "all=0.05",
        "kernels backend quant_kind": "all=0.03",
        "kernels backend model_family": "all=0.03 attention=0.15",
        "engine backend model": "all=0.03 attention=0.1",
        "run": "all=0.03 short_prompt=0.5",
    },
    "prefill offload": {"kernels": "upload=0.3", "kernels model": "upload=0.15", "run": "upload=0.1"},
    "prefill cpu": {
        "": "all=0.15",
        "kernels": "all=0.15 passes=0.3 reads=0.3 attention=0.3 request=0.5",
        "kernels threads": "all=0.08",
        "kernels sparsity": "all=0.08",
        "kernels quant_kind": "all=0.1",
        "engine model": "all=0.06 attention=0.15",
        "run": "all=0.04 short_prompt=0.5",
    },
    "prefill serving": {
        "": "all=0.06",
        "engine build": "all=0.08 passes=0.3 reads=0.3 attention=0.2 request=0.5",
        "engine split": "links=0.4",
        "engine quant_kind": "all=0.06",
        "engine model": "all=0.1 attention=0.15 request=0.3",
        "run": "all=0.08 short_prompt=0.5",
    },
}
_OF_ONE_MODEL = frozenset(("run", "model", "model_family", "quant_kind", "sparsity"))
# With tails as heavy as the whole phase's, a minor term would be blown up to explain any slow run.
_HEAVY_SHARES, _MINOR_SHARE = dict.fromkeys(("all", "ram", "upload", *_DOUBTS), 1.0), 0.15


class Component(NamedTuple):
    name: str  # as a predictor stores its width
    sides: tuple[str, ...]
    by: tuple[str, ...]
    effect: str
    width: float


def side_of(case: Case) -> str:
    return case.regime if case.regime in SIDES else "gpu"


def reach_name(phase: str, case: Case) -> str:
    """The set-ups whose intervals are calibrated together."""
    if phase == "decode" and case.setup.speculative:
        return "decode speculative"
    # Runs on other models say least about a new one, whose kernels still change from build to build.
    return f"{phase} {'recent' if case.regime == 'local' and case.scales.recent_model else case.group}"


def _labels(case: Case) -> dict[str, object]:
    setup = case.setup
    return {**case.traits._asdict(), "threads": setup.host.threads, "build": setup.software_date}


def _direction(text: str) -> list[float]:
    powers = {word.lstrip("/"): -1.0 if word.startswith("/") else 1.0 for word in text.split()}
    return [powers.get(factor, 0.0) for factor in Factors._fields]


class Prior:
    """One phase's components, as arrays."""

    def __init__(self, phase: str) -> None:
        self.components = [
            Component(
                f"{heading}: {effect} by {by or 'machine'}", sides, tuple(by.split()), effect, float(width)
            )
            for heading, levels in _WIDTHS.items()
            if heading.startswith(phase) and (sides := tuple(heading.split()[1:]))
            for by, widths in levels.items()
            for effect, width in (pair.split("=") for pair in widths.split())
        ]
        effects = _EFFECTS[phase]
        self.directions: Array = np.array(  # sides by effects by factors
            [[_direction(_EFFECTS_ON_SIDE.get((phase, s, e), effects[e])) for e in effects] for s in SIDES]
        )
        self._columns = np.array([[*effects, *_DOUBTS].index(each.effect) for each in self.components])
        self._applies = np.array([[side in each.sides for each in self.components] for side in SIDES])
        self._moves = self._applies[:, :, None] & (self._columns[:, None] == np.arange(len(effects)))
        self._levels = list(dict.fromkeys(each.by for each in self.components))
        self._level_of = np.array([self._levels.index(each.by) for each in self.components])
        self.is_noise = np.array([each.by == ("run",) for each in self.components])
        of_machine = np.array([_OF_ONE_MODEL.isdisjoint(each.by) for each in self.components])
        heavy = np.array([_HEAVY_SHARES.get(each.effect, _MINOR_SHARE) for each in self.components])
        # Each variance in three parts: with the machine's tails, with its models' tails, and Gaussian.
        self.parts = np.column_stack([heavy * of_machine, heavy * ~of_machine, 1 - heavy])

    def variances(self, widths: Mapping[str, float]) -> Array:
        return np.array([widths.get(each.name, each.width) ** 2 for each in self.components])

    def loadings(self, cases: Sequence[Case], kinds: Sequence[int], slopes: Array) -> Array:
        """Cases by components: the slope of log time in each, given its slope in each effect."""
        doubts = [
            (case.quantities.prompt_tokens < _SHORT_PROMPT_TOKENS, kind == WHOLE_RUN, case.setup.speculative)
            for case, kind in zip(cases, kinds, strict=True)
        ]
        loadings: Array = (
            np.hstack([slopes, np.array(doubts)])[:, self._columns] * self._applies[side_codes(cases)]
        )
        return loadings

    def log_multipliers(self, cases: Sequence[Case], values: Array) -> Array:
        """Cases by factors, from each case's value of each component."""
        sides = side_codes(cases)
        effects = np.einsum("nc,nce->ne", values, self._moves[sides])
        logs: Array = np.einsum("ne,nef->nf", effects, self.directions[sides])
        return logs

    def keys(self, cases: Sequence[Case], codes: dict[object, int]) -> NDArray[np.intp]:
        """Cases by components, equal where two cases share one. `codes` numbers the labels met so far."""
        rows = [
            [codes.setdefault(tuple(map(labels.get, by)), len(codes)) for by in self._levels]
            for labels in map(_labels, cases)
        ]
        return np.array(rows)[:, self._level_of]

    def sharing(self, keys: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Runs by runs by components. A run shares its noise only with itself."""
        same = keys[..., :, None, :] == keys[..., None, :, :]
        shared: NDArray[np.bool_] = np.where(
            self.is_noise, np.eye(keys.shape[-2], dtype=bool)[..., None], same
        )
        return shared


def side_codes(cases: Sequence[Case]) -> list[int]:
    return [SIDES.index(side_of(case)) for case in cases]


prior_of = cache(Prior)
