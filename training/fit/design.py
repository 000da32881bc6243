"""The linear map from effects to each observation's log factors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.traits import SCALE_NAMES, Traits
from tokcast.training.data.dataset import Array, Observations, Row
from tokcast.training.fit.effects import RIG_GROUPS, SERVING_TIGHTNESS, SETUP_GROUPS, Group

_LOG_PRIORS = np.log(np.array(Factors()))
_SMALLEST_STORED_EFFECT = 5e-4


def _labels(row: Row, traits: Traits) -> dict[str, str]:
    measurement, machine = row.measurement, row.machine
    caveats = [*({"vm_slice"} & set(measurement.flags)), str(measurement.details.get("traffic", ""))]
    local, serving = traits.platform not in ("serving", "cpu"), traits.platform == "serving"
    return {
        **traits._asdict(),
        "contributor": row.contributor,
        "machine": machine,
        "local_contributor": row.contributor if local else "",
        "local_machine": machine if local else "",
        "cpu_machine": machine if traits.platform == "cpu" else "",
        "host_machine": machine if traits.offload else "",
        # Serving engines have many more settings than a row records.
        "serving_contributor": row.contributor if serving else "",
        "deployment": machine if serving else "",
        "caveat": " ".join(caveats).strip(),
    }


@dataclass
class Design:
    """A level is a row of effects, with a column per factor."""

    levels: list[tuple[Group, str]]
    matrix: Any  # sparse: observations by levels
    deviations: Array  # levels by factors; 0 where there is no effect
    is_rig: NDArray[np.bool_]
    pools: NDArray[np.intp] | None = None  # levels with the same number share their prior widths

    @classmethod
    def of(cls, observations: Observations) -> "Design":
        distinct: dict[object, int] = {}
        labels: list[dict[str, str]] = []
        owners = []
        for row, case in zip(observations.rows, observations.cases, strict=True):
            run = row.measurement
            key = (row.machine, run.flags, str(run.details.get("traffic")), case.traits)
            if key not in distinct:
                distinct[key] = len(labels)
                labels.append(_labels(row, case.traits))
            owners.append(distinct[key])

        groups = (*SETUP_GROUPS, *RIG_GROUPS)
        levels: list[tuple[Group, str]] = []
        columns, values, sizes = [], [], []
        for group in groups:
            keys = [[each[trait] for trait in group.by] for each in labels]
            names, codes = np.unique(["|".join(key) for key in keys], return_inverse=True)
            known = np.array([all(key) for key in keys])  # an empty label has no effect of its own
            columns.append(len(levels) + codes[owners])
            values.append(observations.table.scales[:, SCALE_NAMES.index(group.per)] * known[owners])
            levels += [(group, str(name)) for name in names]
            sizes.append(len(names))
        starts = np.arange(len(owners) + 1) * len(groups)
        cells = (np.column_stack(values).ravel(), np.column_stack(columns).ravel(), starts)
        matrix = sparse.csr_array(cells, shape=(len(owners), len(levels)))
        matrix.eliminate_zeros()

        group_of = np.repeat(np.arange(len(groups)), sizes)
        deviations = np.array([[g.deviations.get(name, 0.0) for name in Factors._fields] for g in groups])
        is_rig = group_of >= len(SETUP_GROUPS)
        plain = np.array([not case.setup.speculative for case in observations.cases])
        serving = np.array([case.traits.platform == "serving" for case in observations.cases])
        only_serving = (abs(matrix).T @ (plain & serving) > 0) & (abs(matrix).T @ (plain & ~serving) == 0)
        narrow = np.array([g.per == "one" and g.by != ("platform",) for g in groups])[group_of] & ~is_rig
        tightness = np.where(narrow & only_serving, SERVING_TIGHTNESS, 1.0)
        widths = deviations[group_of] * tightness[:, None]
        return cls(levels, matrix, widths, is_rig, 2 * group_of + only_serving)

    def where(self, keep: NDArray[np.bool_]) -> "Design":
        return replace(self, matrix=self.matrix[np.flatnonzero(keep)])

    def freeing(self, free: NDArray[np.bool_]) -> "Design":
        """With only these effects, by level or by factor or both, left to fit."""
        return replace(self, deviations=self.deviations * free)

    def seen(self) -> NDArray[np.bool_]:
        """The levels that some observation has."""
        return np.asarray(abs(self.matrix).sum(axis=0)) > 0

    def factors(self, effects: Array) -> Array:
        result: Array = np.exp(_LOG_PRIORS + self.matrix @ effects)
        return result

    def without_rigs(self, effects: Array) -> Array:
        return effects * ~self.is_rig[:, None]

    def with_owners(self, effects: Array) -> Array:
        """Keeps what a rig does to every model, and drops what it does to one."""
        dropped = self.is_rig & np.array(["model" in group.by for group, _ in self.levels])
        return np.where(dropped[:, None], 0.0, effects)

    def efficiencies(self, effects: Array) -> Efficiencies:
        stored: dict[int, dict[str, Any]] = {}
        for index in np.flatnonzero(~self.is_rig):
            (group, level), row = self.levels[index], effects[index].tolist()
            named = zip(Factors._fields, row, strict=True)
            kept = {name: round(effect, 4) for name, effect in named if abs(effect) > _SMALLEST_STORED_EFFECT}
            if kept:
                entry = stored.setdefault(id(group), {"by": group.by, "per": group.per, "levels": {}})
                entry["levels"][level] = kept
        return Efficiencies(list(stored.values()))
