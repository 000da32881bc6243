"""How well the linked quality scale foretells a benchmark that it has not seen.

python -m benchmarks.quality_link

Each benchmark is left out in turn, with all its releases, and the rest are linked afresh. Then, within each
of its releases, every pair of models is put in order by that link.
"""

from collections import defaultdict
from itertools import combinations
from statistics import mean, median, pstdev
from typing import NamedTuple

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.guide.quality.linking import link
from tokcast.models.guide.quality.ratings import ANCHOR, shipped_link
from tokcast.models.guide.quality.scores import Scale, Subject, benchmarks, published_scores

_SPARE_ANCHOR = Scale("gpqa_diamond", "", False)
CLOSE_POINTS = 3


class Tally(NamedTuple):
    gaps: list[tuple[float, bool]]  # for each pair: how far apart the link has them, and whether in order
    by_size: list[bool]  # the same pairs, ordered by parameters
    errors: list[float]  # in points, once the left-out scale is given the link's mean and spread


def left_out(benchmark: str) -> Tally:
    rest = [score for score in published_scores() if score.scale.benchmark != benchmark]
    anchor = _SPARE_ANCHOR if benchmark == ANCHOR.benchmark else ANCHOR
    unit = shipped_link().lines[anchor].slope
    levels = {subject: unit * level for subject, level in link(rest, anchor).levels.items()}
    held: dict[Scale, dict[Subject, float]] = defaultdict(dict)
    for score in published_scores():
        is_held = score.scale.benchmark == benchmark and score.scale in shipped_link().lines
        if is_held and score.subject in levels:
            held[score.scale][score.subject] = score.value

    tally, models = Tally([], [], []), shipped_catalogue().models
    for values in held.values():
        for a, b in combinations(values, 2):
            if truth := values[a] - values[b]:
                gap = levels[a] - levels[b]
                tally.gaps.append((abs(gap), gap * truth > 0))
                tally.by_size.append((models[a.model].params_b - models[b.model].params_b) * truth > 0)
        linked = [levels[subject] for subject in values]
        slope, centre = pstdev(linked) / pstdev(values.values()), mean(values.values())
        tally.errors.extend(
            abs(mean(linked) + slope * (value - centre) - levels[subject])
            for subject, value in values.items()
        )
    return tally


def row(name: str, tally: Tally) -> str:
    in_order = mean(right for _, right in tally.gaps)
    figures = f"{in_order:.0%} | {mean(tally.by_size):.0%} | {median(tally.errors):.1f}"
    return f"| {name} | {len(tally.errors)} | {figures} |"


def report() -> list[str]:
    tallies = {benchmark.name: left_out(key) for key, benchmark in benchmarks().items()}
    whole = Tally([], [], [])
    for tally in tallies.values():
        whole.gaps.extend(tally.gaps)
        whole.by_size.extend(tally.by_size)
        whole.errors.extend(tally.errors)
    close = mean(right for gap, right in whole.gaps if gap < CLOSE_POINTS)
    apart = mean(right for gap, right in whole.gaps if gap >= CLOSE_POINTS)
    return [
        "| Left out | Scores | Pairs in order | By size alone | Median error, points |",
        "|---|---|---|---|---|",
        *(row(name, tally) for name, tally in (tallies | {"All": whole}).items()),
        "",
        f"Of pairs under {CLOSE_POINTS} points apart, {close:.0%} are in order; of the rest, {apart:.0%}.",
    ]


if __name__ == "__main__":
    print("\n".join(report()))
