"""MLX, on Apple's chips."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokcast.models.catalogue import Device, Quant
from tokcast.models.engines import mlx_commands
from tokcast.models.engines.family import Engine, Family, Program

if TYPE_CHECKING:
    from tokcast.models.resolve.setup import Setup


class Mlx(Family):
    name = quant_family = "mlx"
    regime = "local"
    usual_quants = ("MLX-8bit", "MLX-6bit", "MLX-4bit", "MLX-3bit")
    quant_ladder = ("MLX-2bit", "MLX-3bit", "MLX-4bit", "MLX-6bit", "MLX-8bit", "BF16")

    def loads(self, quant: Quant) -> bool:
        return quant.family in ("mlx", "fp", "other")

    def runs_on(self, setup: Setup, device: Device) -> bool:
        quant = setup.weights.quant
        published = quant.family == "mlx" or "FP4" in quant.name or (quant.nominal_bits or 0) >= 16
        return device.vendor == "Apple" and (published or setup.overrides.engine is not None)


ENGINES = (Engine("mlx", "mlx", "mlx", "MLX-4bit", 2048, program=Program("o?mlx", mlx_commands.mlx_lm)),)
