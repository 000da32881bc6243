"""Functions of release 0.1.0 that the pipeline no longer has, in terms of those that it does."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokcast.models.answer import Fit
from tokcast.models.command import command
from tokcast.models.engines.family import FAMILIES
from tokcast.models.memory.placement import place
from tokcast.models.names import Names
from tokcast.models.names.device_words import DEVICE_INDEX, DRIVER_NOISE
from tokcast.models.names.matches import Unit
from tokcast.models.request import Request
from tokcast.models.resolve.hardware import Rig, with_memory
from tokcast.models.resolve.machine import resolve_machine
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.correction import WORK_FEATURES
from tokcast.models.speed.quantities import Quantities
from tokcast.models.units import Array

_FEWEST_TO_CALIBRATE = 40
OLLAMA_LATEST = {"deepseek-r1": "qwen3-8b", "deepseek-v2": "deepseek-v2-lite", "lfm2": "lfm2-24b-a2b"}
QUANT_LADDERS = {name: family.quant_ladder for name, family in FAMILIES.items()}


def command_line(setup: Setup, fit: Fit) -> str | None:
    return command(place(setup).resized or setup, fit)[0]


def resolve_units(request: Request, names: Names, notes: list[str]) -> tuple[Unit, ...]:
    return resolve_machine(request, names, notes).units


def resized_rig(rig: Rig, size_gb: float, request: Request) -> Rig:
    return with_memory(rig, size_gb, request.fp16_tflops)


def without_noise(name: str) -> str:
    noise = rf"{DEVICE_INDEX}|{DRIVER_NOISE}|\bhbm\d?e?\b|\bpcie? ?[345]\.0\b|\b\d{{2,3}} ?w\b(?!/)"
    return " ".join(re.sub(noise, " ", name).replace("_", " ").split())


def cache_copies(setup: Setup) -> float:
    return setup.engine.rules.cache_copies(setup)


def pipelining_bytes(setup: Setup, cells: int) -> float:
    return FAMILIES["ggml"].pipelining_bytes(setup, cells)


def feature_table(setups: Sequence[Sequence[float]], scales: Array, quantities: Array) -> Array:
    return np.hstack([setups, scales, quantities[:, list(map(Quantities._fields.index, WORK_FEATURES))]])


def calibrate_speculation(log_speedups: Array, weights: Array) -> dict[str, float]:
    """The median gain of speculative runs over the plain prediction, and half their 80% range."""
    if len(log_speedups) < _FEWEST_TO_CALIBRATE:
        return {"speedup": 1.0, "log_width": 1.0}
    found = np.quantile(log_speedups, (0.1, 0.5, 0.9), weights=weights, method="inverted_cdf")
    low, middle, high = found.tolist()
    return {"speedup": round(max(float(np.exp(middle)), 1.0), 3), "log_width": round((high - low) / 2, 3)}


def fold_of_each(labels: Sequence[str], folds: int, seed: int) -> NDArray[np.intp]:
    """Deal whole groups into folds at random."""
    names, codes = np.unique(labels, return_inverse=True)
    dealt: NDArray[np.intp] = np.random.default_rng(seed).permutation(len(names)) % folds
    return dealt[codes]
