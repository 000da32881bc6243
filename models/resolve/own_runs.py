"""A request's own runs as whole set-ups, and whether each was made on the machine in question."""

from typing import Any

from tokcast.models.engines import find_engine
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.matches import DeviceMatch
from tokcast.models.request import MAX_BATCH, OwnRun, Request
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.observed import Observed
from tokcast.models.resolve.setup import Setup

# The quant, the placement and the engine's settings belong to one launch, and are not inherited.
INHERITED = (
    *("device", "device_count", "device_memory_gb", "usable_memory_gb", "power_limit_w", "bandwidth_gbs"),
    *("fp16_tflops", "cpu", "threads", "ram", "ram_gb", "ram_bandwidth_gbs", "os"),
    *("engine", "backend", "engine_version", "as_of"),
)
# People give these to ask what a change would do, and a run that inherits one hides that change.
_SETTINGS = ("power_limit_w", "threads", "backend", "engine_version", "as_of")


class WholeRun(OwnRun, Observed):
    """It has inherited already, so it stays on its machine when the checker tries the request on another."""


def inheritance(setup: Setup) -> dict[str, Any]:
    """The hardware and engine fields of a request, with what its device's name says of the host."""
    request = setup.request
    fields = {name: value for name in INHERITED if (value := getattr(request, name)) is not None}
    if request.device is None and setup.backend == "cpu":  # `cpu` names the machine only for a CPU run
        fields["backend"] = "cpu"
    return fields | host_fields(setup)


def whole_run(run: OwnRun, setup: Setup, names: Names) -> WholeRun:
    """`setup` is the question's. A run inherits nothing that qualifies a field it gives differently."""
    if isinstance(run, WholeRun):
        return run
    stated, fields = (
        {name: value for name, value in vars(run).items() if value is not None},
        inheritance(setup),
    )
    dropped: list[str] = []
    if run.device:
        dropped += ["device_count", *_settled_by(_match(run, names), setup)]
        asked = _match(setup.request, names)
        if asked and len(sizes_gb := {unit.memory_gb for unit in asked.units}) == 1:
            fields.setdefault("device_memory_gb", sizes_gb.pop())
    elif run.device_count and setup.rig.count > 1 and not setup.rig.mixed and setup.rig.lead.vendor:
        fields["device"] = setup.rig.lead.id  # without the count that its name may hold
    if run.engine and setup.request.engine and find_engine(run.engine) != find_engine(setup.request.engine):
        dropped += ["engine_version", "as_of", *["backend"] * (setup.backend != "cpu")]
    if run.as_of or run.engine_version:
        dropped += ["engine_version", "as_of"]
    if run.ram and run.ram != fields.get("ram"):
        dropped += ["ram_gb", "ram_bandwidth_gbs"]
    if (run.gpu_layers or run.cpu_moe_layers) and fields.get("backend") == "cpu":
        dropped.append("backend")
    each_tps, total_tps = run.measured.decode_tps, run.measured.decode_total_tps
    if each_tps and total_tps and 1 < (batch := round(total_tps / each_tps, 1)) <= MAX_BATCH:
        fields["batch"] = batch
    return WholeRun.model_construct(**{k: v for k, v in fields.items() if k not in dropped} | stated)


def inherited_settings(given: OwnRun, whole: WholeRun, request: Request) -> list[str]:
    return [
        name for name in _SETTINGS if getattr(request, name) and getattr(whole, name) != getattr(given, name)
    ]


def _match(request: Request, names: Names) -> DeviceMatch | None:
    try:
        return names.devices(request.device) if request.device else None
    except InputError:  # resolving reports it, unless other fields describe the device
        return None


def _settled_by(match: DeviceMatch | None, question: Setup) -> list[str]:
    """The fields that a run's device text leaves no room for."""
    if match is None:
        return []
    is_host = match.units[0].device.kind == "cpu" and question.rig.lead.kind != "cpu"
    settled = {
        "device_memory_gb usable_memory_gb power_limit_w bandwidth_gbs fp16_tflops backend cpu": is_host,
        "device_memory_gb": match.units[0].memory_gb,
        "cpu": match.cpus,
        "ram ram_gb": match.ram,
        "os": match.os,
    }
    return [name for fields, is_settled in settled.items() if is_settled for name in fields.split()]


def hardware_of(setup: Setup) -> tuple[frozenset[str], str | None]:
    """The ids of its cards or of its chip, and of its host's processor if that is known."""
    cpu = setup.host.cpu
    return frozenset(device.id for device in setup.rig.devices), cpu.id if cpu else None


def other_machine(run: Setup, question: Setup) -> str | None:
    """The part that shows a run to be from another machine. Some of a machine's cards, or its CPU, are it."""
    (devices, cpu), (asked_devices, asked_cpu) = hardware_of(run), hardware_of(question)
    if run.host.cpu and asked_cpu not in (None, cpu):
        return run.rig.name if devices.isdisjoint(asked_devices) else run.host.cpu.name
    on_its_host = cpu is not None and cpu == asked_cpu and "cpu" in (run.backend, question.backend)
    return None if on_its_host or devices <= asked_devices else run.rig.name


def other_device(run: Request, question: Setup, names: Names) -> str | None:
    """The same from its device's name alone, for a run that does not resolve."""
    match, (devices, cpu) = _match(run, names), hardware_of(question)
    named = [unit.device for unit in match.units] if match else []
    return next((device.name for device in named if device.id not in (*devices, cpu)), None)
