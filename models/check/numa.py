"""Several sockets, whose usual speed is itself a fault: most run with the weights on the wrong node."""

from tokcast.models.check.bands import Expected
from tokcast.models.check.figures import DECODE, Figures
from tokcast.models.predictor import Estimate

# Two EPYC 9175F went from 2.4 to 4.3 tok/s on a dense 70B once each socket read its own memory
# (ggml-org/llama.cpp#11744). Experts are too small to divide so, and gain little.
PLACED_GAIN = 1.8


def gains_by_placement(estimate: Estimate) -> bool:
    setup = estimate.case.setup
    is_dense_on_cpu = setup.backend == "cpu" and not setup.shape.experts
    return is_dense_on_cpu and setup.host.sockets > 1 and not setup.request.own_runs


def placed_tps(expected: Expected, figures: Figures) -> float | None:
    """What decode should reach with its memory well placed, if the run falls short of that."""
    if DECODE not in figures or not gains_by_placement(expected.estimate):
        return None
    band = expected.bands[DECODE]
    tps = min(band.value * PLACED_GAIN, band.ceiling)
    return tps if figures[DECODE] < tps * band.low / band.value else None
