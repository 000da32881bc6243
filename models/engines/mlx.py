"""MLX, on Apple's chips."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, ClassVar

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import ModelShape, Quant
from tokcast.models.engines import mlx_commands
from tokcast.models.engines.cache_types import element_bytes
from tokcast.models.engines.family import Buffer, Engine, Family, Program, Settings
from tokcast.models.engines.releases import Releases
from tokcast.models.engines.support import Support

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

# Before 0.22, mlx-lm read a prompt 512 tokens at a time, and attention was not fused.
_FUSED_SINCE, _OLD_UBATCH = datetime.date(2025, 3, 15), 512
_OLD_SCORE_BYTES = 8.75  # set by one report: 12.6 GiB for Llama 3.1 8B and a 32,159-token prompt in 0.21
_SCORE_BYTES = 2
_WIDEST_FUSED_HEAD = 128


def _is_old(date: datetime.date | None) -> bool:
    return date is not None and date < _FUSED_SINCE


class Mlx(Family):
    name = quant_family = "mlx"
    regime = "local"
    usual_quants = ("MLX-8bit", "MLX-6bit", "MLX-4bit", "MLX-3bit")
    quant_ladder = ("MLX-2bit", "MLX-3bit", "MLX-4bit", "MLX-6bit", "MLX-8bit", "BF16")
    always_loads_projector = False
    draft_quant, draft_vocab_slack = "MLX-4bit", 128  # it compares tokenizers, which have no padding
    usual_draft_tokens: ClassVar = {**Family.usual_draft_tokens, "draft": 3}  # its own default
    rolls_back_state = False

    def loads(self, quant: Quant) -> bool:
        return quant.family in ("mlx", "fp", "other")

    def is_published(self, quant: Quant) -> bool:
        return quant.family == "mlx" or "FP4" in quant.name or (quant.nominal_bits or 0) >= 16

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("draft",) if split in ("none", "data") else ()

    def cache_pair(self, k: str, v: str, shape: ModelShape, flash: bool, notes: list[str]) -> tuple[str, str]:
        if not shape.swa_layers or min(element_bytes(k), element_bytes(v)) >= 2:
            return k, v
        notes.append(
            Caveat("MLX cannot quantise the rotating cache of sliding-window layers, so it stays f16.")
        )
        return "f16", "f16"

    def usual_ubatch(self, engine: Engine, rig: Rig, date: datetime.date | None) -> int:
        return _OLD_UBATCH if _is_old(date) else engine.ubatch

    def buffers(self, setup: Setup, cards: int) -> list[Buffer]:
        """Unfused attention holds a score for each head, each token of a step and each cached token."""
        shape, (activations, *_) = setup.shape, super().buffers(setup, 1)
        if _is_old(setup.software_date):
            score_bytes = _OLD_SCORE_BYTES
        elif setup.kv_bytes < 2 or shape.head_dim > _WIDEST_FUSED_HEAD:
            score_bytes = _SCORE_BYTES
        else:
            return [activations] * cards
        cell_bytes = score_bytes * setup.ubatch * shape.heads / setup.shards * bool(shape.full_attn_layers)
        return [Buffer(activations.floor_bytes, activations.floor_bytes, cell_bytes)] * cards


# The dates of mlx-lm's published packages. oMLX's own numbers are below 0.10, and are not dated.
_RELEASES = Releases(
    "0.19=2024-10-02 0.21=2025-01-10 0.22=2025-03-15 0.24=2025-04-28 0.26=2025-07-08 0.28=2025-10-02 "
    "0.30=2025-12-18 0.31=2026-04-22",
    number=r"(?<![\d.])(0\.\d\d)\b",
)
_SUPPORT = Support(
    vendors=("Apple",),
    ports=("NVIDIA",),
    backends=("metal", "cpu"),
    systems=("macos",),
    unread=("gguf", "exl", "exl3", "bnb", "mq"),
)
_SETTINGS = Settings(kv_type="--kv-bits", ubatch="--prefill-step-size", speculative_method="--draft-model")
_PROGRAM = Program("o?mlx", mlx_commands.mlx_lm, _RELEASES, title="MLX", settings=_SETTINGS)

ENGINES = (Engine("mlx", "mlx", "mlx", "MLX-4bit", 2048, program=_PROGRAM, support=_SUPPORT),)
