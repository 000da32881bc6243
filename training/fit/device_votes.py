"""What keys' runs teach: a change to the speed of the devices that they ran on, and to nothing else.

Everything that devices share is fitted first, without those runs. Each sender then votes on how far that fit
is off for one device, and the corpus's contributors count as votes for no change. No vote reaches another
device, so the limit on a key's influence holds by construction.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from tokcast.models.artifact import Artifact
from tokcast.models.speed.cases import Case
from tokcast.models.speed.correction import PHASES
from tokcast.models.speed.doubts import NOVELTIES, support_keys
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.timing import factors_of
from tokcast.models.speed.traits import Traits
from tokcast.training.data.dataset import DECODE, PREFILL, WHOLE_RUN, Observations, Row, trainable
from tokcast.training.data.submitted import sender_of

MOST_VOTES_PER_SITE = 25  # on one device: a site's contributors share a way of measuring
MOST_MOVE_PER_VOTE = 0.03  # of a device that the corpus measures

_BY = ("device", "kernels", "backend")
_PHASES_TIMED = {DECODE: ("decode",), PREFILL: ("prefill",), WHOLE_RUN: PHASES}


class _Prior(NamedTuple):
    votes: float  # for no change, beside those of the device's contributors
    most_ratio: float  # a vote past this counts as this


# Another machine says about as much of a device as its siblings do, and more where it has none.
_MEASURED_ARCHITECTURE, _NEW_ARCHITECTURE = _Prior(1.0, 1.5), _Prior(1 / 3, 2.0)


class Vote(NamedTuple):
    """One contributor's, on one phase of a device under one kind of engine."""

    sender: str
    traits: Traits
    phase: str
    log_excess: float  # the median of measured over predicted time
    weight: float  # a half for one run, and nearly 1 for many


def _level(traits: Traits) -> str:
    return "|".join(getattr(traits, name) for name in _BY)


def _times_one_device(row: Row, case: Case) -> bool:
    return not (case.traits.offload or case.setup.rig.mixed or "vm_slice" in row.measurement.flags)


def cast_votes(shared: Artifact, rows: Sequence[Row]) -> list[Vote]:
    """`shared` was fitted without these rows."""
    if not (usable := [row for row in rows if trainable(row)]):
        return []
    seen = Observations.of(usable)
    factors = np.array([factors_of(shared, case, corrected=True) for case in seen.cases])
    excess = seen.log_seconds - seen.predicted_log_seconds(factors)
    found: dict[tuple[str, str, str, str], tuple[Traits, list[float]]] = {}
    for row, case, kind, each in zip(seen.rows, seen.cases, seen.kinds, excess.tolist(), strict=True):
        if case.traits.device and _times_one_device(row, case):
            for phase in _PHASES_TIMED[kind]:
                voter = (sender_of(row.measurement), phase, row.contributor, _level(case.traits))
                found.setdefault(voter, (case.traits, []))[1].append(each)
    return [
        Vote(sender, traits, phase, median(runs), len(runs) / (len(runs) + 1))
        for (sender, phase, _, _), (traits, runs) in found.items()
    ]


def _within(value: float, ratio: float) -> float:
    return min(max(value, -math.log(ratio)), math.log(ratio))


def _effect(votes: Sequence[Vote], support: Mapping[str, int], is_measured: bool) -> float:
    """The weighted mean of the votes on one level and phase."""
    keys = dict(zip(NOVELTIES, support_keys(votes[0].traits), strict=True))
    prior = _MEASURED_ARCHITECTURE if keys["architecture"] in support else _NEW_ARCHITECTURE
    cast: dict[str, float] = defaultdict(float)
    for vote in votes:
        cast[vote.sender] += vote.weight
    weights = [vote.weight * min(1.0, MOST_VOTES_PER_SITE / cast[vote.sender]) for vote in votes]
    total = sum(weights) + prior.votes + support.get(keys["device"], 0)
    moves = [_within(v.log_excess, prior.most_ratio) * w / total for v, w in zip(votes, weights, strict=True)]
    return sum(_within(move, 1 + MOST_MOVE_PER_VOTE) if is_measured else move for move in moves)


def with_votes(shared: Artifact, votes: Iterable[Vote]) -> Artifact:
    """`shared` with one more group of effects, whose levels each name a device."""
    ballots = defaultdict(list)
    for vote in votes:
        ballots[_level(vote.traits), vote.phase].append(vote)
    if not ballots:
        return shared
    support = shared.intervals.support
    measured = {key.split(" ", 2)[2] for key in support if key.startswith("device ")}
    levels: dict[str, dict[str, float]] = defaultdict(dict)
    for (level, phase), cast in sorted(ballots.items()):
        effect = _effect(cast, support, cast[0].traits.device in measured)
        levels[level][phase] = math.trunc(effect * 1e4) / 1e4  # rounding up could pass a limit
    groups = [*shared.efficiencies.groups, {"by": _BY, "per": "one", "levels": dict(levels)}]
    return replace(shared, efficiencies=Efficiencies(groups, shared.efficiencies.fitted), stored_version=None)
