"""Whether anyone has measured the path that a change would take.

Each rule returns its objection, which follows "might help, but", or nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from tokcast.models.catalogue import Catalogue
from tokcast.models.explain import Forecast
from tokcast.models.speed.doubts import NOVELTIES, support_keys
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.evidence import STORED_KEY_FIELDS, RunIndex, RunKey

LEAST_CONTRIBUTORS = 3  # on a backend, with such a device
LEAST_DEVICES = 2  # with a drafter; the stored runs do not say who made them


@lru_cache(maxsize=4)
def _drafted_runs(runs: RunIndex) -> dict[tuple[str, str], set[RunKey]]:
    """By method and engine. Only a speculative run ends with a word."""
    found = defaultdict(set)
    for row in runs.stored["runs"]:
        if isinstance(row[-1], str):
            key = RunKey(*row[:STORED_KEY_FIELDS])
            found[row[-1], key.engine].add(key)
    return dict(found)


@lru_cache(maxsize=256)
def _fitted_factors(efficiencies: Efficiencies, *labels: tuple[str, str]) -> frozenset[str]:
    """An effect is stored only for a level whose runs depend on that factor."""
    by, level = [name for name, _ in labels], "|".join(label for _, label in labels)
    groups = (group for group in efficiencies.groups if [*group["by"]] == by)
    return frozenset(factor for group in groups for factor in group["levels"].get(level, {}))


class Support:
    """What the fit has seen of set-ups like one forecast. The machine's `own` runs count as well."""

    def __init__(self, catalogue: Catalogue, base: Forecast, own: Sequence[Forecast]) -> None:
        self._catalogue, self._title, self._traits = catalogue, base.case.setup.engine.title, base.case.traits
        self._artifact = base.artifact
        self._own = [run.case.traits for run in own if run.case.traits.engine == self._traits.engine]

    def _was_fitted(self, factor: str, **labels: str) -> bool:
        return factor in _fitted_factors(self._artifact.efficiencies, *labels.items())

    def backend(self, backend: str) -> str:
        keys = dict(zip(NOVELTIES, support_keys(self._traits._replace(backend=backend)), strict=True))
        counts = (self._artifact.intervals.support.get(keys[name], 0) for name in ("architecture", "engine"))
        if min(counts) >= LEAST_CONTRIBUTORS or any(run.backend == backend for run in self._own):
            return ""
        return f"too few contributors have measured it with {self._title} on such a device"

    @property
    def has_small_cache(self) -> bool:
        return self._was_fitted("kv_read", platform=self._traits.platform, kv_kind="quantised")

    def split(self, split: str) -> str:
        """One device, or a whole copy on each, runs as a single device does."""
        traits = self._traits
        if split in ("none", "data") or any(run.split == split for run in self._own):
            return ""
        on_link = {"kernels": traits.kernels, "backend": traits.backend, "link": traits.link}
        is_known = self._was_fitted("prefill", platform=traits.platform, split=split)
        if is_known and self._was_fitted("reduce_s" if split == "tensor" else "hop_s", **on_link):
            return ""
        return f"nobody has measured it with {self._title} on such devices"

    def drafter(self, method: str) -> str:
        """An engine has code of its own for each family's MTP layers."""
        traits = self._traits
        own = [run for run in self._own if run.drafter == method and run.backend == traits.backend]
        runs = _drafted_runs(self._artifact.runs).get((method, traits.engine), set())
        devices, models = self._catalogue.devices, self._catalogue.models
        like = {
            run.device
            for run in runs
            if run.backend == traits.backend and run.device in devices
            if devices[run.device].vendor == traits.vendor
        }
        if len(like) < LEAST_DEVICES and not own:
            return f"too few runs have measured it with {self._title} on such a device"
        families = {models[run.shape].family for run in runs if run.shape in models}
        if method == "mtp" and traits.model_family not in (*families, *(run.model_family for run in own)):
            return f"nobody has measured it with {self._title} on a model of this family"
        return ""
