"""What each engine can run on: the one rule behind a prediction, the buying guide and the checker."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tokcast.models.catalogue import Device, Quant
from tokcast.models.names.text import worded

if TYPE_CHECKING:
    from tokcast.models.engines.family import Engine

# The lowest CUDA compute capability of each NVIDIA architecture.
_CAPABILITY = {
    **{"Kepler": 3.5, "Maxwell": 5.0, "Pascal": 6.0, "Volta": 7.0, "Turing": 7.5},
    **{"Ampere": 8.0, "Ada": 8.9, "Hopper": 9.0, "Blackwell": 10.0},
}
_BF16_CAPABILITY = 8.0
# Where a quant's family does not say which loader it needs.
_FORMAT_OF_NAME = {
    **dict.fromkeys(("F16", "BF16", "F32"), "float"),
    **dict.fromkeys(("FP8", "MXFP8"), "fp8"),
    **dict.fromkeys(("INT4", "W8A8"), "int"),
    **dict.fromkeys(("I2_S", "ROCmFP4"), "gguf"),
    **dict.fromkeys(("MQ4", "MQ4R"), "mq"),
    "MXFP4": "mxfp4",
}
BACKEND_NAMES = {"cuda": "CUDA", "rocm": "ROCm", "vulkan": "Vulkan", "metal": "Metal", "sycl": "SYCL"}
OS_NAMES = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}


class Support(NamedTuple):
    """The limits of an engine as its makers publish it. The defaults allow everything."""

    vendors: tuple[str, ...] = ()  # of GPUs
    ports: tuple[str, ...] = ()  # other makers, for whose GPUs it has a separate backend that nobody measured
    backends: tuple[str, ...] = (*BACKEND_NAMES, "cpu")
    least_capability: float = 0.0  # NVIDIA's compute capability
    lacks: tuple[str, ...] = ()  # other makers' architectures, by the start of their names
    cpu_needs_matrix_units: bool = False
    metal_needs_apple: bool = False  # it leaves an Intel Mac's GPU unused
    systems: tuple[str, ...] = tuple(OS_NAMES)
    in_wsl: bool = False  # on Windows it runs as a Linux program
    unread: tuple[str, ...] = ()  # formats that it cannot load, as `format_of` names them
    format_capability: tuple[tuple[str, float], ...] = ()  # formats whose kernels need a newer card
    bf16_families: tuple[str, ...] = ()  # models that it refuses to compute in F16


class Refusal(NamedTuple):
    reason: str
    has_forks: bool = True  # an old release, a plugin or a patched build may do it all the same
    advice: str = ""  # what does run there

    @property
    def text(self) -> str:
        return f"{self.reason} {self.advice}".rstrip()


def format_of(quant: Quant) -> str:
    return _FORMAT_OF_NAME.get(quant.name) or ("exl3" if quant.name.startswith("EXL3") else quant.family)


def capability(device: Device) -> float | None:
    """None for other makers' devices, and where the architecture is not known."""
    return _CAPABILITY.get(device.architecture.split(" ")[0]) if device.vendor == "NVIDIA" else None


def has_bf16(device: Device) -> bool:
    """The Arc A770 has the type, but vLLM refuses it there as inaccurate."""
    return (capability(device) or _BF16_CAPABILITY) >= _BF16_CAPABILITY and "arc-a770" not in device.id


def skips_igpu(device: Device) -> bool:
    """Whether Ollama passes it over by default: any integrated GPU but Apple's, NVIDIA's and gfx1151."""
    is_integrated = device.kind == "unified" and device.segment != "datacenter"
    return is_integrated and device.vendor in ("AMD", "Intel") and not device.id.startswith("ryzen-ai-max")


def _too_old(subject: str, least: float, device: Device) -> Refusal | None:
    if (capability(device) or least) >= least:
        return None
    first = next(name for name, version in _CAPABILITY.items() if version >= least)
    return Refusal(
        f"{subject} needs compute capability {least:.1f} ({first}) or newer, "
        f"and the {device.name} is {device.architecture}."
    )


def _gpu_refusal(title: str, support: Support, device: Device) -> Refusal | None:
    if device.vendor and support.vendors and device.vendor not in support.vendors:
        where = f"runs on {worded(support.vendors, 'and')} GPUs, and not on the {device.name}."
        if device.vendor in support.ports:
            port = f"Its port to {device.vendor} GPUs is not predicted."
            return Refusal(f"{title}'s usual build {where} {port}")
        # Engines for several makers are ported by plugins. One maker's own engine is not.
        return Refusal(f"{title} {where}", has_forks=len(support.vendors) > 1)
    if device.architecture and device.architecture.startswith(support.lacks):
        which = "" if device.architecture in device.name else f", which is {device.architecture}"
        return Refusal(f"{title} is not built for the {device.name}{which}.")
    return _too_old(title, support.least_capability, device)


def _cpu_refusal(title: str, support: Support, device: Device) -> Refusal | None:
    if "cpu" not in support.backends:
        return Refusal(f"{title} needs a GPU, and does not run on a CPU.", has_forks=False)
    has_amx = device.kind == "cpu" and device.has_matrix_units
    if support.cpu_needs_matrix_units and device.vendor and not has_amx:
        return Refusal(f"On a CPU, {title} needs a Xeon with AMX.")
    return None


def _machine_refusal(engine: Engine, devices: tuple[Device, ...], backend: str, os: str) -> Refusal | None:
    title, support = engine.title, engine.support
    on_device = _cpu_refusal if backend == "cpu" else _gpu_refusal
    if found := next(filter(None, (on_device(title, support, device) for device in devices)), None):
        return found
    if os not in support.systems and any(device.vendor for device in devices):
        systems = worded([OS_NAMES[name] for name in support.systems], "and")
        return Refusal(f"{title}'s usual build runs on {systems}, and not on {OS_NAMES[os]}.")
    vendors = sorted({device.vendor for device in devices if device.vendor})
    if len(vendors) > 1 and backend != "cpu" and "vulkan" not in support.backends:
        return Refusal(f"{title} cannot use {worded(vendors, 'and')} GPUs together.", has_forks=False)
    if backend == "metal" and support.metal_needs_apple and vendors not in ([], ["Apple"]):
        return Refusal(f"On a Mac, {title} uses only Apple's own GPUs.")
    if backend in support.backends or not vendors:
        return None
    return Refusal(f"{title} has no {BACKEND_NAMES[backend]} backend.")


def _model_refusal(engine: Engine, gpus: tuple[Device, ...], quant: Quant, family: str) -> Refusal | None:
    title, support, form = engine.title, engine.support, format_of(quant)
    if form in support.unread:
        return Refusal(f"{title} cannot load {quant.name} weights.")
    least = dict(support.format_capability).get(form, 0.0)
    for device in gpus:
        if found := _too_old(f"{quant.name} on {title}", least, device):
            return found
        if family in support.bf16_families and quant.name != "F32" and not has_bf16(device):
            return Refusal(
                f"{title} refuses to compute {family} models in F16, and the {device.name} lacks BF16."
            )
    return None


@lru_cache(maxsize=8192)
def refusal(
    engine: Engine, devices: tuple[Device, ...], backend: str, os: str, quant: Quant, family: str
) -> Refusal | None:
    """Why `engine` cannot run this quant of a model of `family` here, however much memory there is.

    Every device must pass. What is not known of a device or an engine is not held against it.
    """
    if not engine.known:
        return None
    gpus = () if backend == "cpu" else devices
    return _machine_refusal(engine, devices, backend, os) or _model_refusal(engine, gpus, quant, family)
