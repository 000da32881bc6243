"""The operating system of a set-up, and what follows from it."""

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.engines import Engine
from tokcast.models.engines.support import OS_NAMES
from tokcast.models.errors import InputError

# From memory, and not verified.
_MACOS_ARCHITECTURES = ("GCN", "RDNA 1", "RDNA 2", "Generation 9")  # of the GPUs that Intel Macs can drive
_LINUX_APPLE_CHIPS = ("Apple M1", "Apple M2")  # whose GPUs Asahi Linux drives
_LINUX_ARCHITECTURES = ("CDNA", "Gaudi")  # accelerators that have no Windows driver
_GRACE_MODULES = ("gh200", "gb200", "gb300")


def usual_os(device: Device) -> str:
    if device.vendor == "NVIDIA" and device.kind == "unified" and device.segment == "laptop":
        return "windows"  # the RTX Spark is sold with Windows on Arm
    return "macos" if device.vendor == "Apple" else "linux"


def boots(os: str, device: Device, on_cpu: bool = False) -> bool:
    """Whether this system can use the device at all."""
    if device.vendor == "Apple":
        return os == "macos" or (os == "linux" and (on_cpu or device.architecture in _LINUX_APPLE_CHIPS))
    if os == "linux" or not device.vendor:
        return True
    if os == "windows":
        is_arm_board = device.vendor == "NVIDIA" and device.kind != "discrete" and device.segment != "laptop"
        has_grace_cpu = device.id.startswith(_GRACE_MODULES)
        has_no_driver = device.architecture.startswith(_LINUX_ARCHITECTURES) and not on_cpu
        return not (is_arm_board or has_grace_cpu or has_no_driver)
    if device.kind == "cpu":
        return device.vendor == "Intel"
    is_amd_apu = device.vendor == "AMD" and device.kind == "unified"
    return device.architecture.startswith(_MACOS_ARCHITECTURES) and not is_amd_apu


def resolve_os(stated: str | None, field: str, devices: tuple[Device, ...], on_cpu: bool) -> str:
    """`field` is the one that stated it. Of several machines, one has to run the system."""
    if stated is None:
        return usual_os(devices[0])
    odd = [device for device in devices if not boots(stated, device, on_cpu)]
    several_machines = any(device.kind == "unified" for device in devices)
    if odd and not (several_machines and len(odd) < len(devices)):
        usual = usual_os(odd[0])
        message = f"{OS_NAMES[stated]} cannot use the {odd[0].name}, but {OS_NAMES[usual]} can."
        suggestions = [usual] if field == "os" else []
        raise InputError(field, message, suggestions)
    return stated


def check_backend(os: str | None, backend: str | None, devices: tuple[Device, ...]) -> None:
    """Of a system and a backend that were both stated. Unlike machines may have several of each."""
    if os is None or backend in (None, "cpu", "vulkan") or len({device.vendor for device in devices}) > 1:
        return
    if (backend == "metal") != (os == "macos"):
        raise InputError("backend", f"{OS_NAMES[os]} has no {backend} backend.")


def os_backend(os: str, devices: tuple[Device, ...]) -> str | None:
    """The only backend that this system has for these devices, where that is not their usual one."""
    vendors = {device.vendor for device in devices}
    if os == "linux" and vendors == {"Apple"}:
        return "vulkan"
    return "metal" if os == "macos" and vendors <= {"AMD", "Intel"} else None


def os_notes(os: str, engine: Engine, lead: Device, backend: str) -> list[str]:
    if os == "windows" and engine.support.in_wsl:
        note = f"{engine.title} has no Windows build: it runs under WSL 2, and its speed is taken as Linux's."
        return [Caveat(note)]
    if os == "linux" and lead.vendor == "Apple" and backend != "cpu":
        note = "Linux reaches an Apple GPU only through Asahi's Vulkan driver, which is slower than Metal."
        return [Caveat(note)]
    return []
