"""Whether a run is a stock one: all that a reader needs to know of it is in what evidence shows."""

from tokcast.models.catalogue import Catalogue, Device
from tokcast.models.engines import ENGINES
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.observed import observed
from tokcast.models.resolve.setup import Setup
from tokcast.models.speed.cases import Case
from tokcast.training.data.record import Measurement

# Tools report the size of what they loaded. That overrides nothing while it agrees with the catalogue.
_SAME_SIZE = 1.05
_SAME_SPEED = 1.15
# The workload, and what evidence sums up as "offloaded" or as a method of speculation.
_KEPT = (
    *("context", "depth", "prompt_tokens", "output_tokens", "decode_depth", "batch"),
    *("gpu_layers", "cpu_moe_layers", "speculative_method", "draft_model"),
)


def _agrees(stated: float | None, usual: float | None, ratio: float = _SAME_SIZE) -> bool:
    return stated is None or (usual is not None and usual / ratio <= stated <= usual * ratio)


def _has_catalogue_parts(setup: Setup, catalogue: Catalogue) -> bool:
    """By identity, since a model or a device that a request describes can take any name."""
    return (
        catalogue.models.get(setup.shape.id) is setup.shape
        and all(catalogue.devices.get(device.id) is device for device in setup.rig.devices)
        and setup.weights.quant.name in catalogue.quants
        and setup.engine.name in ENGINES
    )


def _is_sold_with(device: Device, memory_gb: float) -> bool:
    if device.kind == "discrete":
        return memory_gb in device.memory_gb
    return memory_gb <= max(device.memory_gb, default=memory_gb)


def overrides_nothing(stated: Request, setup: Setup) -> bool:
    rig, shape = setup.rig, setup.shape
    return (
        not (stated.bandwidth_gbs or stated.fp16_tflops or stated.usable_memory_gb)
        and _agrees(stated.power_limit_w, rig.lead.tdp_w)
        and _agrees(stated.params_b, shape.params_b)
        and _agrees(stated.active_params_b, shape.active_params_b)
        and (setup.backend == "cpu" or all(map(_is_sold_with, rig.devices, rig.memory_gb)))
    )


def _as_shown(run: Measurement, setup: Setup) -> Request:
    names = {"model": setup.shape.id, "quant": setup.weights.quant.name, "engine": setup.engine.name}
    machine = {"device": setup.rig.id, "device_count": setup.rig.count, "backend": setup.backend}
    kept = {name: getattr(run.setup, name) for name in _KEPT}
    return Request().replace(**names, **machine, **kept, as_of=run.date)


def is_stock(run: Measurement, case: Case, judge: Predictor) -> bool:
    """Any other setting, such as a tiny ubatch or slow RAM, counts by what `judge` expects it to change."""
    setup = case.setup
    if not (_has_catalogue_parts(setup, judge.catalogue) and overrides_nothing(run.setup, setup)):
        return False
    stated, shown = judge.forecast_many([observed(run.setup), observed(_as_shown(run, setup))])
    if isinstance(stated, InputError) or isinstance(shown, InputError):
        return False
    speeds = ((stated.decode_tps, shown.decode_tps), (stated.prefill_tps, shown.prefill_tps))
    return _agrees(setup.weights.file_bytes, shown.case.setup.weights.file_bytes) and all(
        _agrees(own.value if own else None, usual.value if usual else None, _SAME_SPEED)
        for own, usual in speeds
    )
