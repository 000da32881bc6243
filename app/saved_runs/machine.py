"""This computer's identity, and a run with this machine's hardware written into it."""

import hashlib
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokcast.app.saved_runs.files import Computer
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.names import DeviceMatch, Names
from tokcast.models.request import Request
from tokcast.training.data.record import Measurement

_DEVICE_FIELDS = ("device", "device_count", "device_memory_gb", "bandwidth_gbs", "fp16_tflops")
HARDWARE_FIELDS = (
    *(*_DEVICE_FIELDS, "usable_memory_gb", "power_limit_w"),
    *("cpu", "threads", "ram", "ram_gb", "ram_bandwidth_gbs", "os", "backend"),
)
_SYSTEMS = {"linux": "linux", "win32": "windows", "darwin": "macos"}


def this_computer() -> Computer:
    """Windows keeps its name. A Mac's changes with its network, so only its hardware tells it apart."""
    name = platform.node()
    own_id = name if sys.platform == "win32" else ""
    with suppress(OSError):
        own_id = own_id or Path("/etc/machine-id").read_text(errors="replace").strip()
    digest = hashlib.sha256(f"tokcast {own_id}".encode()).hexdigest()[:16] if own_id else None
    return Computer(id=digest, name=name, os=_SYSTEMS.get(sys.platform))


def _match(names: Names, text: str | None, memory_gb: float | None = None) -> DeviceMatch | None:
    try:
        return names.devices(text, memory_gb) if text else None
    except InputError:
        return None


def _units(match: DeviceMatch, count: int | None) -> list[Device]:
    devices = [unit.device for unit in match.units]
    return devices * (count or 1) if len(devices) == 1 else devices


def _may_mean(match: DeviceMatch, named: Device, own: Device) -> bool:
    """A name may leave the variant open, and a chip has an entry of its own for its CPU."""
    meanings = (named, *match.variants) if named is match.units[0].device else (named,)
    return any(each.id.removeprefix("cpu-") == own.id.removeprefix("cpu-") for each in meanings)


def _cards_among(match: DeviceMatch, count: int | None, own: list[Device]) -> list[Device] | None:
    left, used = list(own), []
    for named in _units(match, count):
        if not (card := next((each for each in left if _may_mean(match, named, each)), None)):
            return None
        left.remove(card)
        used.append(card)
    return used


def _is_other_processor(names: Names, text: str | None, hardware: Mapping[str, Any]) -> bool:
    """A name that the catalogue lacks proves nothing."""
    match, own = _match(names, text), _match(names, hardware.get("cpu") or hardware.get("device"))
    if not (match and own) or "discrete" in (match.units[0].device.kind, own.units[0].device.kind):
        return False
    return not _may_mean(match, match.units[0].device, own.units[0].device)


def _lacks_gpu(own: DeviceMatch | None, hardware: Mapping[str, Any]) -> bool:
    return hardware.get("backend") == "cpu" or bool(own and own.units[0].device.kind == "cpu")


def on_machine(
    run: Measurement, hardware: Mapping[str, Any], names: Names, ran_here: bool = False
) -> Measurement:
    """The run in this machine's words, and with what it leaves out of them, so that it stands alone.

    Raises `InputError` if it names other hardware, unless it `ran_here`.
    """
    stated = {name: value for name, value in run.setup if value is not None}
    device, count = stated.get("device"), stated.get("device_count")
    match = _match(names, device, stated.get("device_memory_gb"))
    own = _match(names, hardware.get("device"), hardware.get("device_memory_gb"))
    on_cpu = stated.get("backend") == "cpu" or bool(match and match.units[0].device.kind == "cpu")
    for text in (device, stated.get("cpu")) if on_cpu else (stated.get("cpu"),):
        if not ran_here and _is_other_processor(names, text, hardware):
            raise _elsewhere(text)

    changes: dict[str, Any] = {"backend": "cpu"} if on_cpu else {}
    if match and not on_cpu:
        cards = _units(own, hardware.get("device_count")) if own else []
        if not (used := _cards_among(match, count, cards)):
            if not ran_here:
                raise _elsewhere(f"{count}x {device}" if (count or 1) > 1 else device)
            host = {name: hardware[name] for name in ("cpu", "ram", "os") if name in hardware}
            return run.replace(setup=Request.parse(host | stated))
        if len(used) < len(cards):
            changes = {"device": " + ".join(card.id for card in used), "device_count": None}
    elif not on_cpu and _lacks_gpu(own, hardware) and (stated.get("backend") or stated.get("gpu_layers")):
        raise InputError("", "It ran on a GPU, and none was found in this machine. Name it with `device`.")
    elif device and not on_cpu:
        if own and not ran_here:
            raise _elsewhere(device)
        changes = {"device_count": count} if count and not own else {}
    for name in (*_DEVICE_FIELDS, "cpu"):
        if name in hardware or name in ("device_count", "cpu"):
            stated.pop(name, None)
    given = {name: hardware[name] for name in HARDWARE_FIELDS if name in hardware}
    return run.replace(setup=Request.parse(given | stated | changes))


def _elsewhere(part: str | None) -> InputError:
    return InputError("", f'It was measured on "{part}", which was not found in this machine.')
