"""The evaluation's plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tokcast.training.evaluation.scoring import Score
from tokcast.training.evaluation.slices import SLICES

# Okabe and Ito's palette.
_PALETTE = ("#0072b2", "#56b4e9", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
# The recent slices repeat rows of the local ones.
_DRAWN = {name: label for name, label in SLICES.items() if not name.startswith("recent")}
_COLOURS = dict(zip(_DRAWN, _PALETTE, strict=True))
_MIN_ROWS_PER_MEDIAN = 15


def _tidy(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)


def _predicted_against_measured(scores: Sequence[Score]) -> Figure:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    for position, (name, label) in enumerate(_DRAWN.items(), start=1):
        points = np.array([(s.measured_tps, s.predicted_tps) for s in scores if s.slice == name])
        if not len(points):
            continue
        axes = figure.add_subplot(2, 3, position, xscale="log", yscale="log")
        span = np.array([points.min() / 1.3, points.max() * 1.3])
        axes.fill_between(span, span / 1.5, span * 1.5, color="0.9", label="Within 1.5x")
        axes.plot(span, span, color="0.4", linewidth=0.8)
        axes.scatter(points[:, 0], points[:, 1], s=5, alpha=0.4, color=_COLOURS[name], linewidths=0)
        axes.set_title(label, fontsize=10)
        axes.legend(frameon=False, loc="upper left")
        _tidy(axes, "Measured tok/s", "Predicted tok/s")
    return figure


def _residuals(scores: Sequence[Score]) -> Figure:
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    panels = (("depth", "Depth, tokens (under 64 shown at 64)", 64), ("batch", "Batch", 1))
    for position, (field, x_label, least) in enumerate(panels, start=1):
        axes = figure.add_subplot(1, 2, position, xscale="log", yscale="log", ylim=(0.3, 3.3))
        for name, label in _DRAWN.items():
            chosen = [score for score in scores if score.slice == name]
            x = np.array([max(getattr(score, field), least) for score in chosen])
            ratios = np.array([score.predicted_tps / score.measured_tps for score in chosen])
            axes.scatter(x, ratios, s=4, alpha=0.15, color=_COLOURS[name], linewidths=0)
            octaves = np.round(np.log2(x))
            found, counts = np.unique(octaves, return_counts=True)
            filled = found[counts >= _MIN_ROWS_PER_MEDIAN]
            medians = [np.median(ratios[octaves == octave]) for octave in filled]
            axes.plot(np.exp2(filled), medians, "o-", markersize=4, color=_COLOURS[name], label=label)
        axes.axhline(1, color="0.4", linewidth=0.8)
        axes.set_yticks([1 / 3, 0.5, 1, 2, 3], ["1/3", "1/2", "1", "2", "3"])
        axes.minorticks_off()
        _tidy(axes, x_label, "Predicted over measured (lines are medians)")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def save_plots(scores: Sequence[Score], folder: Path) -> None:
    answered = [score for score in scores if score.predicted_tps > 0]
    for name, draw in (("predicted-measured", _predicted_against_measured), ("residuals", _residuals)):
        draw(answered).savefig(folder / f"{name}.png", dpi=90, metadata={"Software": None})
