"""Whether a run could have had more weights on its cards than they hold, with the rest in shared memory."""

from tokcast.models.check.figures import DECODE, END_TO_END, PREFILL, TOTAL, Figures
from tokcast.models.predictor import Estimate
from tokcast.models.units import GIB

_BUS_SLACK = 2  # the host may have a later generation of PCIe than is assumed


def could_have_spilled(estimate: Estimate, figures: Figures) -> bool:
    """Such a run is slower than one that fits, and no faster than the bus brings what each token lacks."""
    case, answer = estimate.case, estimate.forecast
    if not case.placement.spills or answer.decode_tps is None:
        return False
    setup, q = case.setup, case.quantities
    lacking_bytes = max(answer.fit.weights_gib - sum(setup.rig.memory_gb), 0.0) * GIB * q.active_share
    bus_tps = _BUS_SLACK * q.pcie_bytes_per_s * setup.rig.count / max(lacking_bytes, 1.0)
    most_tps = min(answer.decode_tps.value, bus_tps)
    limits = {DECODE: most_tps, TOTAL: most_tps * setup.work.batch, END_TO_END: most_tps * setup.work.batch}
    if answer.prefill_tps:
        limits[PREFILL] = answer.prefill_tps.value
    within = [figures[name] <= limit for name, limit in limits.items() if name in figures]
    return bool(within) and all(within)
