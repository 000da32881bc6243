"""What a smaller quant costs in quality, from the few published ladders in data/quant_loss.csv."""

import csv
from functools import cache

from tokcast.models.catalogue import DATA_DIR, Quant

_LOSS_FROM_BITS = (
    (5, "The loss in quality is hard to notice."),
    (4, "The answers get a little worse."),
    (3, "The answers get noticeably worse, most of all in code and long reasoning."),
    (0, "The answers get much worse: a smaller model is often the better choice."),
)


@cache
def published_losses() -> dict[str, dict[str, str]]:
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
    new, old = published_losses().get(after.name), published_losses().get(before.name)
    if new is None:
        return f"{verdict} No measurement of {after.name} is on record."
    against = f", against {_figure(old)} for {before.name}" if old and old["model"] == new["model"] else ""
    is_perplexity = new["metric"] == "ppl_ratio"
    loss = f"adds {_figure(new)} to perplexity" if is_perplexity else f"has a KL divergence of {_figure(new)}"
    return f"{verdict} On {new['model']} it {loss}{against} (figures from {new['credit']})."
