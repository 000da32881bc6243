"""What a smaller quant costs in quality, from the few published ladders in data/quant_loss.csv."""

import csv
import math
from functools import cache

import numpy as np

from tokcast.models.catalogue import DATA_DIR, Quant, shipped_catalogue

_LOSS_FROM_BITS = (
    (5, "The loss in quality is hard to notice."),
    (4, "The answers get a little worse."),
    (3, "The answers get noticeably worse, most of all in code and long reasoning."),
    (0, "The answers get much worse: a smaller model is often the better choice."),
)
_OVERHEAD_BITS = 0.5  # of a weight's share of its block's scale and offset


@cache
def _losses() -> dict[str, dict[str, str]]:
    with (DATA_DIR / "quant_loss.csv").open(encoding="utf-8", newline="") as file:
        return {row["quant"]: row for row in csv.DictReader(file)}


def _figure(row: dict[str, str]) -> str:
    value = float(row["value"])
    return (
        f"{100 * (value - 1):,.{2 if value < 1.005 else 1}f}%"
        if row["metric"] == "ppl_ratio"
        else f"{value:g}"
    )


def quant_cost(before: Quant, after: Quant) -> str:
    """Figures are compared only within one ladder."""
    verdict = next(words for bits, words in _LOSS_FROM_BITS if (after.nominal_bits or 4) >= bits)
    new, old = _losses().get(after.name), _losses().get(before.name)
    if new is None:
        return f"{verdict} No measurement of {after.name} is on record."
    against = f", against {_figure(old)} for {before.name}" if old and old["model"] == new["model"] else ""
    is_perplexity = new["metric"] == "ppl_ratio"
    loss = f"adds {_figure(new)} to perplexity" if is_perplexity else f"has a KL divergence of {_figure(new)}"
    return f"{verdict} On {new['model']} it {loss}{against} (figures from {new['credit']})."


@cache
def _rungs() -> tuple[list[float], list[float]]:
    """Bits a weight and the logarithm of the divergence, for each rung that no smaller one beats."""
    quants = shipped_catalogue().quants
    rows = [row for row in _losses().values() if row["mean_kld"]]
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
    if (row := _losses().get(quant.name)) and row["mean_kld"]:
        return float(row["mean_kld"])
    nominal = quant.nominal_bits or 4
    if nominal >= 16:
        return 0.0
    bpw = quant.typical_bpw or nominal + _OVERHEAD_BITS
    if (
        quant.family != "gguf"
    ):  # the rest of their size is tables kept at 16 bits, which does the layers no good
        bpw = min(bpw, nominal + _OVERHEAD_BITS)
    return math.exp(np.interp(bpw, *_rungs()))


def ladder_credit() -> str:
    row = next(row for row in _losses().values() if row["mean_kld"])
    return f"{row['credit']}'s measurements of {row['model']} ({row['licence']})"
