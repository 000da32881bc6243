"""An evaluation as tables, for the terminal and for Markdown."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_CHECKS = {
    "honest_flagged": "Honest runs flagged",
    "honest_impossible": "Honest runs called impossible",
    "fast_flagged": "Decode x2.5 flagged",
    "slow_flagged": "Decode /5 flagged",
    "cause_batch_total": "Batch totals: right cause in the first two",
    "cause_swapped_metrics": "Swapped columns: right cause in the first two",
    "cause_unit_error": "Unit errors: right cause in the first two",
    "cause_cpu_fallback": "CPU fallbacks: right cause in the first two",
}


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]

    def markdown(self, align: str = "--:") -> str:
        lines = [self.headers, ["---", *[align] * (len(self.headers) - 1)], *self.rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _pair(figures: Mapping[str, Any] | None, by_row: str = "error", weighted: str = "weighted_error") -> str:
    return f"{figures[by_row]:.1%} / {figures[weighted]:.1%}" if figures else "-"


def headline(report: Mapping[str, Any]) -> Table:
    rows = [
        [each["label"], f"{each['error']:.1%}", f"{each['weighted_error']:.1%}", f"{each['coverage']:.0%}"]
        for each in report["slices"]
    ]
    return Table("Accuracy", ["Median error", "By row", "By machine", "80% interval covers"], rows)


def tables(report: Mapping[str, Any]) -> list[Table]:
    """Paired figures are by row, then with each contributor and device weighted equally."""
    slices = report["slices"]
    peers = {
        tool: each["baselines"][tool]
        for each in slices
        for tool in ("llmfit", "whichllm")
        if tool in each["baselines"]
    }
    found = [
        Table(
            "Error on contributors that the fit has not seen",
            ["Slice", "Rows", "Contributors", "Median error", "By row, each seed", "Within 1.5x", "Bias"],
            [
                [
                    each["label"],
                    f"{each['rows']:,}",
                    f"{each['contributors']:,}",
                    _pair(each),
                    ", ".join(f"{error:.1%}" for error in each["error_by_seed"]),
                    f"{each['within_1_5x']:.0%}",
                    f"{each['bias']:+.1%}",
                ]
                for each in slices
            ],
        ),
        Table(
            "The 80% interval",
            ["Slice", "Coverage", "Median high / low", 'Called "does not fit"'],
            [
                [
                    each["label"],
                    _pair(each, "coverage", "weighted_coverage"),
                    f"{each['width']:.2f}",
                    str(each["called_no_fit"]),
                ]
                for each in slices
            ],
        ),
        Table(
            "Median error beside the baselines",
            ["Slice", "tokcast", "Roofline alone", "Naive formula"],
            [
                [
                    each["label"],
                    _pair(each),
                    *(_pair(each["baselines"][name]) for name in ("roofline", "naive")),
                ]
                for each in slices
            ],
        ),
        Table(
            "Median error beside other tools, on the local decode rows that they estimate",
            ["Tool", "Rows", "Its error", "tokcast's error"],
            [
                [tool, f"{peer['rows']:,}", _pair(peer), _pair(peer, "our_error", "our_weighted_error")]
                for tool, peer in peers.items()
            ],
        ),
        *(
            Table(
                holdout["label"],
                ["Slice", "Rows", "Median error", "Coverage"],
                [
                    [
                        each["label"],
                        f"{each['rows']:,}",
                        _pair(each),
                        _pair(each, "coverage", "weighted_coverage"),
                    ]
                    for each in holdout["slices"]
                ],
            )
            for holdout in report["holdouts"]
        ),
        Table(
            f"Rows left out, of {report['measurements']:,}",
            ["Rule", "Rows"],
            [[rule, f"{count:,}"] for rule, count in report["excluded"].items()],
        ),
        Table(
            "The checker on held-out contributors' local runs",
            ["Figure", "Runs", "Share"],
            [
                [label, f"{each['rows']:,}", f"{each['share']:.1%}"]
                for name, label in _CHECKS.items()
                if (each := report["checker"].get(name))
            ],
        ),
    ]
    return [table for table in found if table.rows]
