"""The command of mlx-lm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tokcast.models.engines.launch import Launch

if TYPE_CHECKING:
    pass


def mlx_lm(launch: Launch) -> list[str]:
    kv_bytes = launch.setup.kv_bytes
    if kv_bytes >= 2:
        return [f"mlx_lm.server --model {launch.repository}"]
    # The generator can quantise the cache, and does so from the start only when told to.
    bits = 8 if kv_bytes >= 1 else 6 if kv_bytes > 0.75 else 4
    return [f"mlx_lm.generate --model {launch.repository} --kv-bits {bits} --quantized-kv-start 0"]
