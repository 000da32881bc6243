"""How far each quant's output lies from that of 16 bits, on one published ladder."""

import math
from functools import cache

import numpy as np

from tokcast.models.catalogue import Quant, shipped_catalogue
from tokcast.models.tune.quality import published_losses

_OVERHEAD_BITS = 0.5  # of a weight's share of its block's scale and offset


@cache
def _rungs() -> tuple[list[float], list[float]]:
    """Bits a weight and the logarithm of the divergence, for each rung that no smaller one beats."""
    quants = shipped_catalogue().quants
    rows = [row for row in published_losses().values() if row["mean_kld"]]
    bits: list[float] = []
    logs: list[float] = []
    for bpw, kld in sorted((quants[row["quant"]].typical_bpw or 0, float(row["mean_kld"])) for row in rows):
        if not logs or math.log(kld) < logs[-1]:
            bits.append(bpw)
            logs.append(math.log(kld))
    return bits, logs


@cache
def divergence(quant: Quant) -> float:
    """The mean KL divergence from 16 bits, in nats, on the one ladder that has every size of quant.

    Ladders do not compare, so a quant that is not on that one is placed on it by its bits a weight.
    """
    if (row := published_losses().get(quant.name)) and row["mean_kld"]:
        return float(row["mean_kld"])
    nominal = quant.nominal_bits or 4
    if nominal >= 16:
        return 0.0
    bpw = quant.typical_bpw or nominal + _OVERHEAD_BITS
    # The rest of another format's size is tables kept at 16 bits, which does the layers no good.
    if quant.family != "gguf":
        bpw = min(bpw, nominal + _OVERHEAD_BITS)
    return math.exp(np.interp(bpw, *_rungs()))


def ladder_credit() -> str:
    row = next(row for row in published_losses().values() if row["mean_kld"])
    return f"{row['credit']}'s measurements of {row['model']} ({row['licence']})"
