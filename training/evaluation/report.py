"""An evaluation as tables, for the terminal and for Markdown."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

KEY = (
    "Figures are by machine, unless they say by row: each contributor and device counts once. "
    "Brackets hold a 95% confidence interval, where there are five contributors or more."
)
_NO_ANSWER = 1e6  # an error past this stands for "does not fit"

_CHECKS = {
    "honest_flagged": "Honest local runs flagged",
    "doubled_flagged": "Doubled local decode flagged",
    "serving_honest_flagged": "Honest serving runs flagged",
    "serving_doubled_flagged": "Doubled serving decode flagged",
    "serving_doubled_alone_flagged": "The same, where the run has a total that was left as it was",
    "cpu_honest_flagged": "Honest CPU runs flagged",
    "cpu_doubled_flagged": "Doubled CPU decode flagged",
    "honest_impossible": "Honest local runs called impossible",
    "honest_reserved": "Honest local runs that are plausible with a reservation",
    "honest_slow": "Honest local runs called slow",
    "halved_slow": "Halved local decode called slow",
    "fast_flagged": "Local decode x2.5 flagged",
    "slow_flagged": "Local decode /5 flagged",
    "cause_batch_total": "Batch totals: right cause in the first two",
    "cause_swapped_metrics": "Swapped columns: right cause in the first two",
    "cause_unit_error": "Unit errors: right cause in the first two",
    "cause_cpu_fallback": "CPU fallbacks: right cause in the first two",
}

_Figures = Mapping[str, Any]
_Cell = Callable[[_Figures], str]


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]

    def markdown(self, align: str = "--:") -> str:
        lines = [self.headers, ["---", *[align] * (len(self.headers) - 1)], *self.rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _figure(path: str, spec: str = ".1%", with_interval: bool = True) -> _Cell:
    """Shows the figure at a dotted path, such as "baselines.naive.error"."""
    *parents, key = path.split(".")

    def shown(value: float | None) -> str:
        return "no answer" if value is None or abs(value) > _NO_ANSWER else format(value, spec)

    def cell(figures: _Figures) -> str:
        for parent in parents:
            figures = figures.get(parent, {})
        if key not in figures:
            return "-"
        if not (with_interval and (interval := figures.get("ci95", {}).get(key))):
            return shown(figures[key])
        low, high = (shown(end).removesuffix("%") for end in interval)
        return f"{shown(figures[key])} ({low} to {high})"

    return cell


def _count(key: str) -> _Cell:
    return _figure(key, ",")


def _label(figures: _Figures) -> str:
    return str(figures["label"])


def _seeds(figures: _Figures) -> str:
    return ", ".join(f"{error:.1%}" for error in figures.get("weighted_error_by_seed", ()))


def _own_runs(key: str, spec: str) -> dict[str, _Cell]:
    return {when: _figure(f"{when}.weighted_{key}", spec) for when in ("before", "after")}


def _table(title: str, rows: Iterable[_Figures], columns: Mapping[str, _Cell]) -> Table:
    return Table(title, list(columns), [[cell(each) for cell in columns.values()] for each in rows])


_SLICE = {"Slice": _label, "Machines": _count("machines")}
_ERROR = {"Median error": _figure("weighted_error")}
_INTERVAL = {"Coverage": _figure("weighted_coverage", ".0%"), "High / low": _figure("weighted_width", ".2f")}


def headline(report: _Figures) -> Table:
    informed = {each["id"]: each for each in report.get("own_runs", ())}
    own_before, own_after = (_figure(f"{when}.weighted_error", ".0%", False) for when in ("before", "after"))

    def with_own_runs(each: _Figures) -> str:
        own = informed.get(each["id"])
        return f"{own_after(own)}, from {own_before(own)} on {own['machines']:,} machines" if own else "-"

    columns = {
        "What is predicted": lambda each: each.get("plain_label", each["label"]),
        "Machines": _count("machines"),
        "Typical miss": _figure("weighted_error", ".0%"),
        "Inside the 80% range": _figure("weighted_coverage", ".0%"),
        "Miss with your own runs": with_own_runs,
    }
    return _table("Accuracy", report["slices"], columns)


def _main_tables(slices: list[_Figures]) -> list[Table]:
    error = {
        **_ERROR,
        "Each seed": _seeds,
        "Within 1.5x": _figure("weighted_within_1_5x", ".0%"),
        "Bias": _figure("weighted_bias", "+.1%"),
    }
    interval = {
        **_INTERVAL,
        "Interval score": _figure("weighted_interval_score", ".2f"),
        "With one width": _figure("constant_interval.weighted_interval_score", ".2f"),
        "Difference": _figure("constant_interval.our_change", "+.2f"),
    }
    stages = {
        "Naive formula": _figure("baselines.naive.weighted_error", ".0%"),
        "Roofline at its priors": _figure("baselines.priors.weighted_error"),
        "Fitted": _figure("baselines.roofline.weighted_error"),
        "With the trees": _figure("weighted_error"),
        "The trees' change": _figure("baselines.roofline.next_change", "+.1%"),
    }
    by_row = {
        "Slice": _label,
        "Median error": _figure("error"),
        "Bias": _figure("bias", "+.1%"),
        "Coverage": _figure("coverage", ".0%"),
        "High / low": _figure("width", ".2f"),
    }
    counts = {
        "Contributors": _count("contributors"),
        "Rows": _count("rows"),
        'Called "does not fit"': _count("called_no_fit"),
    }
    return [
        _table("Error on contributors that the fit has not seen", slices, _SLICE | error),
        _table("The 80% interval", slices, _SLICE | interval),
        _table("Median error after each stage", slices, _SLICE | stages),
        _table("The same contributors, by row", slices, by_row),
        _table("What was scored", slices, _SLICE | counts),
    ]


def _own_run_tables(slices: list[_Figures]) -> list[Table]:
    error = {when.title(): cell for when, cell in _own_runs("error", ".1%").items()}
    error["Change"] = _figure("change", "+.1%")
    interval = {f"Coverage {when}": cell for when, cell in _own_runs("coverage", ".0%").items()}
    interval |= {f"High / low {when}": cell for when, cell in _own_runs("width", ".2f").items()}
    return [
        _table("Median error with a machine's own runs", slices, _SLICE | {"Rows": _count("rows")} | error),
        _table("The 80% interval with a machine's own runs", slices, _SLICE | interval),
    ]


def tables(report: _Figures) -> list[Table]:
    slices, checker = report["slices"], report["checker"]
    peers = [
        each["baselines"][tool] | {"label": each["label"], "tool": tool}
        for each in slices
        for tool in ("llmfit", "whichllm")
        if tool in each["baselines"]
    ]
    beside = {
        "Tool": lambda each: each["tool"],
        "Its error": _figure("weighted_error"),
        "tokcast's error": _figure("our_weighted_error"),
    }
    harder = _SLICE | _ERROR | _INTERVAL | {"Rows": _count("rows"), "Error by row": _figure("error")}
    excluded = [{"label": rule, "rows": count} for rule, count in report["excluded"].items()]
    checks = [checker[name] | {"label": label} for name, label in _CHECKS.items() if checker.get(name)]
    shares = {
        "Figure": _label,
        "Machines": _count("machines"),
        "Share": _figure("weighted_share"),
        "Runs": _count("rows"),
        "Share by row": _figure("share"),
    }
    found = [
        *_main_tables(slices),
        *_own_run_tables(report.get("own_runs", [])),
        _table("Median error beside other tools, on the rows that they estimate", peers, _SLICE | beside),
        *(_table(holdout["label"], holdout["slices"], harder) for holdout in report["holdouts"]),
        _table(
            f"Rows left out, of {report['measurements']:,}",
            excluded,
            {"Rule": _label, "Rows": _count("rows")},
        ),
        _table("The checker on held-out contributors' runs", checks, shares),
    ]
    return [table for table in found if table.rows]
