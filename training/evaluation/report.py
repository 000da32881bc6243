"""An evaluation as tables, for the terminal and for Markdown."""

from collections.abc import Callable, Iterable, Mapping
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


# By its header, how a column shows the figures of one row.
_CELLS: dict[str, Callable[[Mapping[str, Any]], str]] = {
    **dict.fromkeys(("Slice", "Tool", "Rule", "Figure"), lambda each: each["label"]),
    **dict.fromkeys(("Rows", "Runs"), lambda each: f"{each['rows']:,}"),
    **dict.fromkeys(("Median error", "tokcast", "Its error"), _pair),
    "Contributors": lambda each: f"{each['contributors']:,}",
    "By row, each seed": lambda each: ", ".join(f"{error:.1%}" for error in each["error_by_seed"]),
    "Within 1.5x": lambda each: f"{each['within_1_5x']:.0%}",
    "Bias": lambda each: f"{each['bias']:+.1%}",
    "Coverage": lambda each: _pair(each, "coverage", "weighted_coverage"),
    "Median high / low": lambda each: f"{each['width']:.2f}",
    'Called "does not fit"': lambda each: str(each["called_no_fit"]),
    "Roofline alone": lambda each: _pair(each["baselines"]["roofline"]),
    "Naive formula": lambda each: _pair(each["baselines"]["naive"]),
    "tokcast's error": lambda each: _pair(each, "our_error", "our_weighted_error"),
    "Share": lambda each: f"{each['share']:.1%}",
}


def _table(title: str, rows: Iterable[Mapping[str, Any]], headers: list[str]) -> Table:
    return Table(title, headers, [[_CELLS[header](each) for header in headers] for each in rows])


def headline(report: Mapping[str, Any]) -> Table:
    rows = [
        [each["label"], f"{each['error']:.1%}", f"{each['weighted_error']:.1%}", f"{each['coverage']:.0%}"]
        for each in report["slices"]
    ]
    return Table("Accuracy", ["Median error", "By row", "By machine", "80% interval covers"], rows)


def tables(report: Mapping[str, Any]) -> list[Table]:
    """Paired figures are by row, then with each contributor and device weighted equally."""
    slices, checker = report["slices"], report["checker"]
    peers = {
        tool: each["baselines"][tool] | {"label": tool}
        for each in slices
        for tool in ("llmfit", "whichllm")
        if tool in each["baselines"]
    }
    excluded = [{"label": rule, "rows": count} for rule, count in report["excluded"].items()]
    checks = [checker[name] | {"label": label} for name, label in _CHECKS.items() if checker.get(name)]
    found = [
        _table(
            "Error on contributors that the fit has not seen",
            slices,
            ["Slice", "Rows", "Contributors", "Median error", "By row, each seed", "Within 1.5x", "Bias"],
        ),
        _table(
            "The 80% interval", slices, ["Slice", "Coverage", "Median high / low", 'Called "does not fit"']
        ),
        _table(
            "Median error beside the baselines",
            slices,
            ["Slice", "tokcast", "Roofline alone", "Naive formula"],
        ),
        _table(
            "Median error beside other tools, on the local decode rows that they estimate",
            peers.values(),
            ["Tool", "Rows", "Its error", "tokcast's error"],
        ),
        *(
            _table(holdout["label"], holdout["slices"], ["Slice", "Rows", "Median error", "Coverage"])
            for holdout in report["holdouts"]
        ),
        _table(f"Rows left out, of {report['measurements']:,}", excluded, ["Rule", "Rows"]),
        _table("The checker on held-out contributors' local runs", checks, ["Figure", "Runs", "Share"]),
    ]
    return [table for table in found if table.rows]
