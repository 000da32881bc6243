"""Fitted efficiencies: each roofline factor is a prior times effects for the set-up's traits.

An effect is shrunk toward zero, so a device with few runs behaves like its architecture, and an unseen
architecture like its backend.
"""

import math
from array import array
from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import itemgetter, mul
from typing import Any

from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.traits import SCALE_NAMES, Scales, Traits
from tokcast.models.units import Array

_COLUMNS = (*Traits._fields, *SCALE_NAMES)
_OF_MODEL = {"model_family", "model", "attention", "sparsity", "log_hidden", "log_group"}
_OF_QUANT = {"quant_kind", "quant"}


class _Aspect:
    """Some groups of effects. Their product is worked out once for each value of the traits that they use."""

    def __init__(self, groups: Sequence[dict[str, Any]], start: Sequence[float]) -> None:
        self._groups, self._start = groups, start
        self._names = sorted({"every", "one", *(name for g in groups for name in (*g["by"], g["per"]))})
        self.key = itemgetter(*map(_COLUMNS.index, self._names))
        self.product = lru_cache(maxsize=4096)(self._product)

    def _product(self, key: tuple[Any, ...]) -> Sequence[float]:
        values = dict(zip(self._names, key, strict=True))
        logs: dict[str, float] = dict.fromkeys(Factors._fields, 0.0)
        for group in self._groups:
            level = "|".join([values[name] for name in group["by"]])
            for factor, effect in group["levels"].get(level, {}).items():
                logs[factor] += values[group["per"]] * effect
        return array("d", map(mul, self._start, map(math.exp, logs.values())))


class Efficiencies:
    """Effects on the logarithms of the factors.

    `groups` is the stored form: `[{"by": traits, "per": scale, "levels": {labels: {factor: effect}}}]`,
    with a level's labels joined by `|`. `fitted` names the factors that the fit had; any other is zero.
    """

    def __init__(self, groups: Sequence[dict[str, Any]], fitted: Collection[str] = Factors._fields) -> None:
        self.groups, self.fitted = groups, fitted
        named = {name for group in groups for effects in group["levels"].values() for name in effects}
        if unknown := named.union(fitted).difference(Factors._fields):
            raise KeyError(f"No term declares the factors {sorted(unknown)}.")
        # There are far fewer models, quants and machines than combinations of them.
        parts: dict[str, list[dict[str, Any]]] = {"model": [], "quant": [], "machine": []}
        for group in groups:
            uses = {*group["by"], group["per"]}
            parts["model" if uses & _OF_MODEL else "quant" if uses & _OF_QUANT else "machine"].append(group)
        ones = [1.0] * len(Factors._fields)
        priors = [prior * (name in fitted) for name, prior in Factors()._asdict().items()]
        self._aspects = list(map(_Aspect, parts.values(), (ones, ones, priors)))

    def factors_of_one(self, traits: Traits, scales: Scales) -> list[float]:
        """In the order of `Factors`."""
        values = traits + scales
        model, quant, machine = [aspect.product(aspect.key(values)) for aspect in self._aspects]
        return list(map(mul, machine, map(mul, model, quant)))

    def factors(self, traits: Sequence[Traits], scales: Array) -> Array:
        """A row for each set-up."""
        import numpy as np

        return np.array(list(map(self.factors_of_one, traits, map(Scales._make, scales.tolist()))))
