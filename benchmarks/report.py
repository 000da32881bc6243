"""Figures, and the Markdown table that docs/performance.md holds."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokcast.app.cli.output import figure


@dataclass(frozen=True)
class Figure:
    """`most` is the target: for the ratio where there is one, and otherwise for the value."""

    label: str
    value: float | None
    unit: str
    ratio: float | None
    most: float | None

    @property
    def missed(self) -> bool:
        judged = self.value if self.ratio is None else self.ratio
        return self.most is not None and judged is not None and judged > self.most


def markdown(figures: Iterable[Figure]) -> str:
    lines = ["| Measured | Median | Ratio | Target |", "|---|---:|---:|---|"]
    for one in figures:
        value = "" if one.value is None else f"{figure(one.value)} {one.unit}"
        ratio = "" if one.ratio is None else f"{figure(one.ratio, 2)}x"
        target = ""
        if one.most is not None:
            unit = f" {one.unit}" if one.ratio is None else "x"
            target = f"{one.most:g}{unit}: {'missed' if one.missed else 'met'}"
        lines.append(f"| {one.label} | {value} | {ratio} | {target} |")
    return "\n".join(lines)
