"""A request resolved, placed and described: the one input of both training and prediction."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.memory.placement import Placement
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.correction import REGIMES, feature_table, regime, setup_features
from tokcast.models.speed.efficiency import Scales, Traits, describe
from tokcast.models.speed.evidence import RunKey, run_key
from tokcast.models.speed.quantities import Quantities, quantities


class Case(NamedTuple):
    setup: Setup
    placement: Placement
    quantities: Quantities
    traits: Traits
    scales: Scales
    regime: str

    def run_key(self) -> RunKey:
        setup, q, traits = self.setup, self.quantities, self.traits
        rig, offloaded = setup.rig, bool(traits.offload)
        labels = (rig.id, traits.model, traits.quant, traits.engine, traits.backend, rig.count, offloaded)
        active_bytes = q.head_bytes + q.layer_bytes + q.expert_bytes * q.active_share
        return run_key(labels, active_bytes, rig.bandwidth_gbs, q.decode_depth, self.placement.batch)


def build_case(setup: Setup, placement: Placement, newest_software: datetime.date) -> Case:
    traits, scales = describe(setup, placement, newest_software)
    return Case(setup, placement, quantities(setup, placement), traits, scales, regime(traits))


class CaseTable(NamedTuple):
    """Cases as arrays, a row each."""

    quantities: NDArray[np.float64]
    scales: NDArray[np.float64]
    features: NDArray[np.float64]
    regimes: NDArray[np.intp]


def tabulate(cases: Sequence[Case]) -> CaseTable:
    numbers = np.array([case.quantities + case.scales for case in cases], dtype=np.float64)
    table, scales = numbers[:, : len(Quantities._fields)], numbers[:, len(Quantities._fields) :]
    features = feature_table([setup_features(case.setup, case.traits) for case in cases], scales, table)
    return CaseTable(table, scales, features, np.array([REGIMES.index(case.regime) for case in cases]))
