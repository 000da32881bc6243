"""The computer of a request, worked out once for all the models and workloads that are asked of it."""

from collections.abc import Hashable
from operator import attrgetter
from typing import NamedTuple

from tokcast.models.names import Names
from tokcast.models.names.matches import DeviceMatch
from tokcast.models.request import Request
from tokcast.models.resolve.engine import Platform
from tokcast.models.resolve.hardware import Host, Rig
from tokcast.models.resolve.host import resolve_host
from tokcast.models.resolve.machine import asks_for_cpu, resolve_machine, resolve_rig
from tokcast.models.resolve.system import check_backend, resolve_os

_MOST_KEPT = 4096
# Any other field, a new one included, tells one computer from another.
_NOT_HARDWARE = {
    *("model", "hf_config", "gguf_metadata", "model_path", "params_b", "active_params_b"),
    *("quant", "bpw", "model_bytes", "vision", "kv_type"),
    *("context", "depth", "decode_depth", "prompt_tokens", "output_tokens", "batch", "own_runs"),
}
_hardware_fields = attrgetter(*[name for name in Request.model_fields if name not in _NOT_HARDWARE])


class Parts(NamedTuple):
    """What one backend uses of a computer."""

    host: Host
    rig: Rig
    larger_sizes_gb: tuple[float, ...]
    assumptions: tuple[str, ...]


class Computer:
    """Raises `InputError`."""

    def __init__(self, request: Request, names: Names) -> None:
        self._names = names
        self._parts: dict[str, Parts] = {}
        self.assumptions: list[str] = []
        self.named: DeviceMatch = resolve_machine(request, names, self.assumptions)
        devices = tuple([unit.device for unit in self.named.units])
        on_cpu = asks_for_cpu(request)
        stated_os = request.os or self.named.os
        os = resolve_os(stated_os, "os" if request.os else "device", devices, on_cpu)
        check_backend(stated_os, None if on_cpu else request.backend, devices)
        self.platform = Platform(devices, os, request.backend, on_cpu)

    def parts(self, request: Request, backend: str) -> Parts:
        if backend not in self._parts:
            units, notes = self.named.units, list[str]()
            if request.backend not in (None, backend):
                notes.append(f"Everything runs on the CPU, so backend={request.backend} is ignored.")
            host = resolve_host(request, self._names, units, backend, notes, self.named)
            if request.split == "none" and len(units) > 1 and backend != "cpu":
                notes.append(f"With split=none, only the first of the {len(units)} devices is used.")
                units = units[:1]
            rig, larger_sizes_gb = resolve_rig(request, units, host, backend, notes, self.named)
            self._parts[backend] = Parts(host, rig, larger_sizes_gb, tuple(notes))
        return self._parts[backend]


class Computers:
    """Those of recent requests. Threads that race only repeat some work."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._kept: dict[Hashable, Computer] = {}

    def of(self, request: Request) -> Computer:
        key = _hardware_fields(request)
        if (computer := self._kept.get(key)) is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            computer = self._kept[key] = Computer(request, self._names)
        return computer
