"""Warns where a device's name could mean another device, on which the verdict would differ."""

from dataclasses import replace

from tokcast.models.answer import Caveat, Fit
from tokcast.models.memory.placement import holds_whole, place
from tokcast.models.resolve.hardware import build_rig
from tokcast.models.resolve.setup import Setup

# No system leaves an engine less of a device than this share, and no engine keeps back more of that.
_LEAST_USABLE_SHARE, _MOST_RESERVE_GIB = 0.5, 2.0
_OUTCOMES = {
    "fits": "it fits",
    "tight": "it fits",
    "offload": "part of it runs on the CPU",
    "overflow": "it overflows the memory",
    "no": "it does not fit",
}


def _is_ample(setup: Setup, fit: Fit, size_gb: float) -> bool:
    """Whether one device of this size plainly holds it, which saves placing it there."""
    return setup.rig.count == 1 and fit.required_gib <= _LEAST_USABLE_SHARE * size_gb - _MOST_RESERVE_GIB


def variant_warnings(setup: Setup, fit: Fit) -> list[Caveat]:
    rig = setup.rig
    size_gb = rig.memory_gb[0]
    if not setup.variants or rig.mixed or fit.reason or setup.backend == "cpu":
        return []
    if size_gb not in rig.lead.memory_gb:
        return []
    by_size = {
        device.memory_gb[0]: device
        for device in reversed(setup.variants)
        if device.kind == rig.lead.kind and device.memory_gb and size_gb not in device.memory_gb
        if device.memory_gb[0] not in rig.lead.memory_gb  # which the choice of size reports
    }
    for other_gb, device in sorted(by_size.items(), key=lambda item: abs(item[0] - size_gb)):
        if fit.verdict in ("fits", "tight") and (other_gb > size_gb or _is_ample(setup, fit, other_gb)):
            continue
        other_rig = build_rig((device,) * rig.count, (other_gb,) * rig.count, rig.bandwidth_gbs, None)
        other = replace(setup, rig=other_rig, larger_rigs=())
        outcome = _OUTCOMES["fits" if holds_whole(other) else place(other).fit.verdict]
        if outcome != _OUTCOMES[fit.verdict]:
            name = device.name.removesuffix(f" {other_gb:g}GB")
            return [
                Caveat(
                    f"The device is taken to have {size_gb:g} GB. It could also be the {name} with "
                    f"{other_gb:g} GB, where {outcome}. Add the size to its name."
                )
            ]
    return []
