"""How far measurements fall from a prediction: a spread for the set-up, times calibrated quantiles."""

import datetime
import math
from collections.abc import Mapping, Sequence
from operator import mul
from typing import Any

from tokcast.models.resolve.draft import Draft
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed import doubts
from tokcast.models.speed.correction import GROUPS, PHASES, REGIMES, regime
from tokcast.models.speed.doubts import SOURCES, SPREAD_FEATURES, TREE_FEATURES
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.traits import Scales, Traits
from tokcast.models.speed.trees import Forest
from tokcast.models.units import Num

LEVELS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)
KNOWLEDGE = ("acceptance", "method", "nothing")  # what a request says of its speculation, from the most
_ONLY_NOISE = {"noise": 1.0}


def exposures(novelties: Sequence[float], drift_years: float) -> tuple[float, ...]:
    """How much of each of `SOURCES` a prediction has. Software wanders, and has a trend too."""
    return 1.0, 1.0, *novelties, drift_years + drift_years**2


def levelled(spread: Num, limit: float) -> Num:
    """Doubts do not pile up without end: the roofline holds a prediction within reach of the truth."""
    levelled_spread: Num = spread / (1 + (spread / limit) ** 4) ** 0.25
    return levelled_spread


def knowledge(draft: Draft) -> str:
    return "acceptance" if draft.accepted_length else "method" if draft.method_is_stated else "nothing"


def _by_group(stored: Mapping[str, Sequence[float]]) -> dict[str, dict[float, float]]:
    """Format 1 has one set for all local runs."""
    return {name: dict(zip(LEVELS, stored.get(name, stored["local"]), strict=True)) for name in GROUPS}


class _Spread:
    """One phase's: the root of the summed variances, times what the kind of set-up does to it."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._slopes = [stored["slopes"].get(name, 0.0) for name in SPREAD_FEATURES]
        variances = {name: stored.get("variances", {}).get(name, _ONLY_NOISE) for name in REGIMES}
        self._variances = {name: [each.get(s, 0.0) for s in SOURCES] for name, each in variances.items()}
        self._limit: float = stored.get("limit", math.inf)
        self._with_trees: Sequence[str] = stored.get("trees_in", ())
        self._forest = Forest(stored["trees"], TREE_FEATURES) if self._with_trees else None

    def of(
        self, name: str, exposed: Sequence[float], features: Sequence[float], row: Sequence[float]
    ) -> float:
        log_scale = sum(map(mul, features, self._slopes))
        if self._forest and row and name in self._with_trees:
            log_scale += self._forest.predict_one(row)
        spread = math.exp(log_scale) * math.sqrt(sum(map(mul, exposed, self._variances[name])))
        return float(levelled(spread, self._limit))


class Intervals:
    """docs/method.md describes the stored form. Format 1 has only `slopes` and `quantiles` for each phase,
    and one flat `speedup` for all speculation."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.stored = stored
        self.support: Mapping[str, int] = stored["support"]
        self.times_drafts = "speedup" not in stored["speculation"]
        self.speculative_speedup: float = stored["speculation"].get("speedup", 1.0)
        self.speculative_log_width: float = stored["speculation"]["log_width"]
        self._newest = datetime.date.fromisoformat(stored["newest"]) if "newest" in stored else None
        self._spreads = [_Spread(stored[phase]) for phase in PHASES]
        self.quantiles: dict[str, dict[str, dict[float, float]]] = {
            phase: _by_group(stored[phase]["quantiles"]) for phase in PHASES
        }

    def drift_years(self, setup: Setup, traits: Traits) -> float:
        return doubts.drift_years(self.stored["latest"], self._newest, setup, traits) if self._newest else 0.0

    def spreads(
        self, setup: Setup, traits: Traits, q: Quantities, scales: Scales | None = None
    ) -> list[float]:
        """One for each of `PHASES`. Without `scales`, the trees are left out."""
        novelties = doubts.novelty(self.support, traits)
        kinds = doubts.spread_features(setup, traits, q, scales)
        exposed, features = exposures(novelties, self.drift_years(setup, traits)), (*novelties, *kinds)
        row = (*kinds, *doubts.tree_features(setup, traits, q, scales)) if scales else ()
        name = regime(traits)
        return [spread.of(name, exposed, features, row) for spread in self._spreads]

    def draft_log_width(self, draft: Draft) -> float:
        """What speculation adds to decode's interval."""
        by_knowledge: Mapping[str, float] = self.stored["speculation"].get("log_widths", {})
        return by_knowledge.get(knowledge(draft), self.speculative_log_width)

    def predict_interval(
        self,
        phase: str,
        regime: str,
        spread: float,
        levels: Sequence[float] = (0.1, 0.9),
        log_width: float = 0.0,
    ) -> list[float]:
        """Measured over predicted speed at some of `LEVELS`, for one of `GROUPS`. `log_width` adds an
        independent uncertainty, given as half the logarithm of its 80% range."""
        quantiles, ratios = self.quantiles[phase][regime], []
        for level in levels:
            log_ratio = quantiles[level] * spread
            if log_width:
                added = log_width * quantiles[level] / quantiles[0.9 if level > 0.5 else 0.1]
                log_ratio = math.copysign(math.hypot(log_ratio, added), quantiles[level])
            ratios.append(math.exp(log_ratio))
        return ratios
