"""A run being checked, with the ways in which its request can be read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tokcast.models.check.allowances import Allowance
from tokcast.models.check.bands import Expected
from tokcast.models.check.consistency import Contradiction, contradictions, miscounts
from tokcast.models.check.figures import Figures, as_speed
from tokcast.models.predictor import Estimate


class Reading(NamedTuple):
    """A way to read the request under which it fits in memory. The request as it stands has no allowance."""

    expected: Expected
    allowance: Allowance | None = None

    @property
    def usual(self) -> bool:
        return self.allowance is None or self.allowance.usual


@dataclass
class Run:
    """`recomputed` has the figures that the run's own counts and times give otherwise. `typical` is what
    other machines of its kind would measure, where the request has own runs."""

    estimate: Estimate
    figures: Figures
    readings: list[Reading] = field(default_factory=list)
    recomputed: Figures = field(default_factory=dict)
    typical: Expected | None = None

    @cached_property
    def miscounts(self) -> list[Contradiction]:
        return miscounts(self.figures, self.recomputed)

    @cached_property
    def contradictions(self) -> list[Contradiction]:
        return self.miscounts + contradictions(self.estimate.case.setup, self.figures)

    def outliers(self) -> list[str]:
        """The figures outside the 80% interval however the request is read, or at odds with another."""
        usual = [reading.expected for reading in self.readings if reading.usual]
        odd = {name for clash in self.contradictions for name in clash.names}
        return [
            name
            for name, figure in self.figures.items()
            if name in odd or not any(expected.expects(name, figure) for expected in usual)
        ]

    def first(self, name: str) -> Reading:
        """The reading that a timed figure is compared with, unless another excuses it."""
        return next(reading for reading in self.readings if name in reading.expected.bands)

    def accepting(self, name: str) -> Reading | None:
        """The reading by which a timed figure passes, if any does.

        A figure between two readings passes by the nearer, since they are examples of a range. No reading
        may excuse one figure by making nonsense of another.
        """
        figure, first = self.figures[name], self.first(name)
        if first.expected.admits(name, figure):
            return first
        sound = [pair for pair in self.figures.items() if first.expected.admits(*pair)]
        readings = [reading for reading in self.readings if name in reading.expected.bands]
        readings = [reading for reading in readings if reading.usual] or readings
        readings = [reading for reading in readings if all(reading.expected.admits(*pair) for pair in sound)]
        bands, speed = [reading.expected.bands[name] for reading in readings], as_speed(name, figure)
        if not any(band.slowest <= speed for band in bands) or not any(
            speed <= band.fastest for band in bands
        ):
            return None
        return min(readings, key=lambda reading: reading.expected.cost(name, figure))
