"""Devices by the start of their names, or by a likeness."""

from collections.abc import Mapping
from functools import cached_property

from tokcast.models.catalogue import Device
from tokcast.models.names.search import SearchIndex

_SUGGESTIONS = 5
_RECENT_YEAR = 2020
_SEGMENTS = ("consumer", "workstation", "datacenter", "laptop")


class DeviceSearch:
    def __init__(self, devices: Mapping[str, Device]) -> None:
        self._devices = devices

    @cached_property
    def index(self) -> SearchIndex[Device]:
        def describe(device: Device) -> tuple[str, str]:
            return device.id.removeprefix("cpu-"), f"{device.name} {device.architecture} {device.kind}"

        return SearchIndex(sorted(self._devices.values(), key=_device_order), describe)

    def suggest(self, name: str, field: str) -> list[str]:
        near = self.index.similar(name, 4 * _SUGGESTIONS)
        return [device.id for device in near if field != "cpu" or device.kind != "discrete"][:_SUGGESTIONS]


def _device_order(device: Device) -> tuple[bool, bool, int, bool, float, int]:
    """What people most often look for comes first: recent, fast consumer GPUs."""
    segment = _SEGMENTS.index(device.segment) if device.segment in _SEGMENTS else len(_SEGMENTS)
    is_rare = "(modified)" in device.name or "-d-" in f"{device.id}-"  # D models are sold only in China
    is_old = (device.release_year or _RECENT_YEAR) < _RECENT_YEAR
    return device.kind == "cpu", is_rare, segment, is_old, -(device.bandwidth_gbs or 0), len(device.id)
