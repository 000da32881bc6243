"""Deals whole groups of rows into folds that are alike, for calibration and for evaluation."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokcast.models.resolve.draft import is_speculative
from tokcast.training.data.dataset import PREFILL, Array, Row

_UNSCORED_FLAGS = frozenset(("suspect", "saturated", "vm_slice"))
_ROWS_WEIGHT = 0.4  # equal rows matter less than equal machines
_ORDER_SPREAD = 0.7  # of log size; without it every seed would place the large groups alike


def run_kind(row: Row) -> str:
    """cpu, offload, serving, local or other, by what the run states and never by how we would place it."""
    if row.case is None:
        return "other"
    setup, stated = row.case.setup, row.measurement.setup
    if setup.backend == "cpu":
        return "cpu"
    if 0 < (stated.gpu_layers or 0) <= setup.shape.layers or stated.cpu_moe_layers:
        return "offload"
    if setup.engine.rules.regime == "serving":
        return "serving"
    return "local" if setup.work.batch == 1 and setup.engine.name != "transformers" else "other"


def machine_of(row: Row) -> tuple[str, str]:
    """A contributor and a device: the unit that scores weight equally."""
    return row.contributor, row.case.setup.rig.id if row.case else ""


def _strata(row: Row) -> tuple[str, ...]:
    """None depends on the physics, so that two versions of it can be compared on the same folds."""
    if not row.seconds or not _UNSCORED_FLAGS.isdisjoint(row.measurement.flags):
        return ()
    if is_speculative(row.measurement.setup):
        return ("speculative",)
    kind = run_kind(row)
    return (kind, "prefill") if kind == "local" and PREFILL in row.seconds else (kind,)


def _shares(rows: Sequence[Row], codes: Sequence[int]) -> Array:
    """Each group's share of the rows, and of each stratum's machines."""
    machines = {
        (code, stratum, machine_of(row))
        for code, row in zip(codes, rows, strict=True)
        for stratum in _strata(row)
    }
    counts = Counter((code, stratum) for code, stratum, _ in machines)
    counts.update((code, "rows") for code in codes)
    columns = sorted({stratum for _, stratum in counts})
    table = np.array([[counts[code, column] for column in columns] for code in range(max(codes) + 1)])
    shares: Array = table / table.sum(axis=0)
    shares[:, columns.index("rows")] *= _ROWS_WEIGHT
    return shares


def deal(rows: Sequence[Row], groups: Sequence[str], folds: int, seed: int) -> NDArray[np.intp]:
    """A fold for each row. Large groups go first, each to the fold that has least of what it brings."""
    if not rows:
        return np.empty(0, dtype=np.intp)
    names, codes = np.unique(groups, return_inverse=True)
    shares = _shares(rows, codes.tolist())
    jitter = [random.Random(f"{seed} {name}").lognormvariate(0, _ORDER_SPREAD) for name in names]
    loads, dealt = np.zeros((folds, shares.shape[1])), np.zeros(len(names), dtype=np.intp)
    for code in np.argsort(-shares.max(axis=1) * jitter):
        # Rounded, so that processors break ties alike.
        dealt[code] = np.argmin((loads @ shares[code]).round(12))
        loads[dealt[code]] += shares[code]
    return dealt[codes]


def balanced_folds(rows: Sequence[Row], folds: int, seed: int) -> NDArray[np.intp]:
    """Whole contributors, so that each fold has about as many rows, and machines of each kind of run."""
    return deal(rows, [row.contributor for row in rows], folds, seed)
