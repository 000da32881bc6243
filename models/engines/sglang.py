"""SGLang, which keeps a fixed reserve of each card, and gives the rest to the weights and the cache."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, ClassVar

from tokcast.models.engines import serving_commands
from tokcast.models.engines.family import Budget, Engine, Program, Settings
from tokcast.models.engines.releases import PATCH_VERSION, Releases
from tokcast.models.engines.serving import SERVING_SUPPORT, STAGED_SPLITS, Serving, serving_engine
from tokcast.models.engines.shares import least_visible_bytes
from tokcast.models.units import GIB, MIB

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

# The figures are from srt/arg_groups/memory_hook.py and cuda_graph_hook.py in 1.0.1.
# Under each size of card in GiB: the chunk, and the largest decode graph on under four cards and on more.
_TIERS = ((20, 2048, 8, 8), (60, 4096, 128, 160), (160, 8192, 256, 512), (float("inf"), 16_384, 512, 512))
# Up to each count of tokens: the tokens between one prefill graph and the next.
_PREFILL_GRAPHS = ((32, 4), (256, 16), (512, 32), (1024, 64), (4096, 256), (float("inf"), 512))
_LARGE_CARD_BYTES, _LARGE_CARD_RESERVE_MIB = 60 * GIB, 10 * 1024
_VISION_SHARE = 0.95
_FLAT_FRACTION, _FLAT_UNTIL = 0.88, datetime.date(2025, 6, 1)  # as in 0.4.6; 0.4.8 has a reserve


def _total_bytes(rig: Rig) -> float:
    """It asks nvidia-smi, whose total is about 2% above what a program sees."""
    return min(1.02 * least_visible_bytes(rig), min(rig.memory_gb) * GIB)


def _tier(rig: Rig) -> tuple[float, int, int, int]:
    total_gib = _total_bytes(rig) / GIB
    return next((tier for tier in _TIERS if total_gib < tier[0]), _TIERS[0])


def _prefill_graphs(chunk_tokens: int) -> int:
    count, start = 0, 0.0
    for end, step in _PREFILL_GRAPHS:
        count += int(max(min(chunk_tokens, end) - start, 0) // step)
        start = end
    return count


def _reserve_bytes(setup: Setup) -> float:
    rig, chunk_tokens = setup.rig, setup.ubatch
    graphs_mib = 2 * _tier(rig)[2 if setup.shards < 4 else 3]
    graphs_mib += 1536 if setup.shape.mla_kv_rank else 8 * _prefill_graphs(chunk_tokens)
    reserve_mib = 512 + 1.5 * max(chunk_tokens, 2048) + 128 * setup.shards * setup.stages
    reserve_mib += 0 if setup.eager else graphs_mib
    if _total_bytes(rig) > _LARGE_CARD_BYTES:
        reserve_mib = max(reserve_mib, _LARGE_CARD_RESERVE_MIB)
    return (reserve_mib + 2048 * (setup.backend == "sycl")) * MIB


def _default_fraction(setup: Setup) -> float:
    if setup.software_date and setup.software_date < _FLAT_UNTIL:
        return _FLAT_FRACTION
    fraction = max(1 - _reserve_bytes(setup) / _total_bytes(setup.rig), 0.0)
    return fraction * _VISION_SHARE if setup.projector_bytes else fraction


class _Sglang(Serving):
    always_loads_projector = True  # it can leave the tower out for only a few architectures
    loads_assistant = True
    usual_draft_tokens: ClassVar = {**Serving.usual_draft_tokens, "mtp": 3, "draft": 3}  # its own defaults

    def usual_ubatch(self, engine: Engine, rig: Rig, date: datetime.date | None) -> int:
        return _tier(rig)[1]

    def cache_types_on(self, backend: str) -> tuple[str, ...]:
        """srt/arg_groups/kv_cache_hook.py refuses four bits off CUDA."""
        return tuple([name for name in self.cache_types if name != "fp4" or backend == "cuda"])

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return () if split in STAGED_SPLITS else (*super().draft_methods(split), "dflash")

    def _default_take(
        self, rig: Rig, backend: str, usable_bytes: float, total_bytes: float, date: datetime.date | None
    ) -> tuple[float, float]:
        return usable_bytes, 0.0

    def own_limit(self, setup: Setup, budget: Budget, buffer_bytes: float) -> Budget:
        """Its static pool, and as much of the reserve as the graphs and a step's activations really use."""
        pool_bytes = _default_fraction(setup) * self.free_at_start_bytes(setup)
        limit_bytes = pool_bytes + budget.overhead_bytes + buffer_bytes
        return budget._replace(card_bytes=tuple([min(each, limit_bytes) for each in budget.card_bytes]))

    def limit_note(self, setup: Setup) -> str:
        return (
            f"SGLang gives about {_default_fraction(setup):.2f} of each card to the weights and the cache, "
            "and keeps the rest for a step's activations and its graphs. `usable_memory_gb` raises that."
        )


# The dates of the published packages.
_RELEASES = Releases(
    "0.2=2024-08-01 0.3=2024-09-03 0.4=2024-12-03 0.4.6=2025-04-28 0.4.8=2025-06-24 0.5.1=2025-08-24 "
    "0.5.4=2025-10-24 0.5.6=2025-12-03 0.5.9=2026-02-23 0.5.13=2026-06-11 0.5.17=2026-08-08 "
    "0.5.20=2026-09-18 0.5.23=2026-10-30",
    number=PATCH_VERSION,
)
_SUPPORT = SERVING_SUPPORT._replace(
    ports=("Apple",),
    least_capability=7.5,
    cpu_needs_matrix_units=True,
    format_capability=(("fp8", 8.0), ("mxfp4", 8.0), ("nvfp4", 8.0)),
)
_SETTINGS = Settings(
    kv_type="--kv-cache-dtype",
    ubatch="--chunked-prefill-size",
    split="--dp-size or --pp-size",
    speculative_method="--speculative-algorithm",
    eager="--disable-decode-cuda-graph",
)

ENGINES = (
    serving_engine(
        "sglang",
        Program(command=serving_commands.sglang, releases=_RELEASES, title="SGLang", settings=_SETTINGS),
        _SUPPORT,
        _Sglang(),
        uses_graphs=True,
    ),
)
