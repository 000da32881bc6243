"""MLX, on Apple's chips."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokcast.models.catalogue import Device, Quant
from tokcast.models.engines.family import Engine, Family, Program
from tokcast.models.engines.launch import Launch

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


def _command(launch: Launch) -> list[str]:
    kv_bytes = launch.setup.kv_bytes
    if kv_bytes >= 2:
        return [f"mlx_lm.server --model {launch.repository}"]
    # The generator can quantise the cache, and does so from the start only when told to.
    bits = 8 if kv_bytes >= 1 else 6 if kv_bytes > 0.75 else 4
    return [f"mlx_lm.generate --model {launch.repository} --kv-bits {bits} --quantized-kv-start 0"]


ENGINES = (Engine("mlx", "mlx", "mlx", "MLX-4bit", 2048, program=Program("o?mlx", _command)),)
