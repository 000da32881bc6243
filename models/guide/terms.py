"""What the guide's answers share: floors, host RAM, ladders of quants, and names."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from tokcast.models.answer import Caveat, Speed
from tokcast.models.catalogue import Device
from tokcast.models.engines import Engine
from tokcast.models.explain import Predicted
from tokcast.models.guide.shapes import Floors, Wait
from tokcast.models.names.matches import DeviceMatch, Ram
from tokcast.models.repeats import bulkiest
from tokcast.models.request import Request
from tokcast.models.resolve.hardware import TYPICAL_RAM_GBS, Rig
from tokcast.models.resolve.workload import Workload
from tokcast.models.speed.bounds import five_digits

REFERENCE_MODEL = "llama-3.1-8b"  # resolves whatever in a request does not depend on the model
NO_HOST = {"cpu": None, "ram": None, "ram_gb": None, "ram_bandwidth_gbs": None}
_RAM_KITS_GB = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_LONG_PROMPT_TOKENS = 2048  # from here on, reading the prompt is much of the wait
SYSTEM_GB = 4  # for a desktop and a browser
_BOARD_RAM_GB, _MINI_PC_RAM_GB = 8, 16  # the sizes most sold: a judgement
_MAKER = re.compile(r"^(NVIDIA (GeForce )?|AMD (Radeon (?=RX))?|Intel (?=Arc)|Apple |Broadcom )")
_ASIDE = re.compile(r" \((?!modified|\d+-core).*\)| (Workstation|Server) Edition|, any SKU")


def usual_quants(engine: Engine) -> tuple[str, ...]:
    return engine.rules.usual_quants


def floors(ask: Floors, prediction: Predicted) -> list[tuple[str, float, Speed | None]]:
    """Each stated floor's field and value, and the speed that it applies to."""
    stated = (
        ("min_decode_tps", ask.min_decode_tps, prediction.decode_tps),
        ("min_prefill_tps", ask.min_prefill_tps, prediction.prefill_tps),
    )
    return [(name, floor, speed) for name, floor, speed in stated if floor]


def meets_floors(ask: Floors, prediction: Predicted) -> bool:
    return all(speed and speed.value >= floor for _, floor, speed in floors(ask, prediction))


def marginal_floors(ask: Floors, prediction: Predicted) -> list[str]:
    return [
        name for name, floor, speed in floors(ask, prediction) if speed and speed.low < floor <= speed.value
    ]


def turn_s(prediction: Predicted) -> Wait:
    """For a set-up that runs. The ends take both phases at their own, as a slow machine is slow at both."""
    work, decode, prefill = prediction.resolved, prediction.decode_tps, prediction.prefill_tps
    if decode is None:
        raise ValueError("A set-up that does not run has no turn.")
    output, prompt = max(work.output_tokens, 1), work.prompt_tokens
    waits_s = [output / decode.value, output / decode.high, output / decode.low]
    if prefill:
        rates = prefill.value, prefill.high, prefill.low
        waits_s = [wait_s + prompt / tps for wait_s, tps in zip(waits_s, rates, strict=True)]
    return Wait(*map(five_digits, waits_s))


def has_long_prompt(subject: Predicted | Workload) -> bool:
    """Whether the wait for a whole turn says more than the decode speed does."""
    work = subject if isinstance(subject, Workload) else subject.resolved
    return work.prompt_tokens >= max(_LONG_PROMPT_TOKENS, work.output_tokens)


def holds_batch(prediction: Predicted) -> bool:
    fit = prediction.fit
    return fit.verdict not in ("no", "overflow") and fit.max_batch >= prediction.resolved.batch


def holds_whole(prediction: Predicted) -> bool:
    return holds_batch(prediction) and prediction.fit.verdict != "offload"


def host_ram_gb(prediction: Predicted, stated_gb: float | None = None) -> int | None:
    """The smallest usual amount of RAM that holds an offload and the operating system."""
    fit = prediction.fit
    if fit.verdict != "offload" or prediction.resolved.ram_bandwidth_gbs is None:
        return None
    needed_gb = fit.host_gib + SYSTEM_GB
    kit_gb = next((gb for gb in _RAM_KITS_GB if gb >= needed_gb), 512 * math.ceil(needed_gb / 512))
    stated_gb = stated_gb or prediction.resolved.ram_gb
    return min(kit_gb, math.ceil(stated_gb)) if stated_gb else kit_gb


def has_soldered_ram(device: Device) -> bool:
    return device.kind == "unified" or (device.kind == "cpu" and device.memory_type.startswith("LPDDR"))


def small_ram_gb(device: Device) -> int | None:
    """What a board such as a Raspberry Pi, or the least of PCs, is taken to have. None for any other."""
    if device.kind != "cpu" or device.segment != "embedded":
        return None
    return _BOARD_RAM_GB if has_soldered_ram(device) else _MINI_PC_RAM_GB


def machine_name(rig: Rig, is_size_known: bool = True) -> str:
    """For a sentence, where a processor's memory has to be called RAM."""
    if rig.mixed:
        return " + ".join(rig_name(*each, 1) for each in zip(rig.devices, rig.memory_gb, strict=True))
    if rig.lead.kind != "cpu":
        return rig_name(rig.lead, rig.memory_gb[0], rig.count)
    return rig_name(rig.lead, None, rig.count) + f" with {rig.memory_gb[0]:g} GB of RAM" * is_size_known


@lru_cache(maxsize=4096)
def rig_name(device: Device, memory_gb: float | None, count: int) -> str:
    """`2x RTX 3090`, or `M4 Max 40-core 64 GB`."""
    name = _ASIDE.sub(lambda found: " Server" if "Server" in found[0] else "", _MAKER.sub("", device.name))
    name = re.sub(r"\((\d+-core) GPU[^)]*\)", r"\1", name)
    if memory_gb and (device.kind != "discrete" or device.memory_gb != (memory_gb,)):
        name = re.sub(r",? ?\d+ ?GB", "", name) + f" {memory_gb:g} GB"
    return f"{count}x {name}" if count > 1 else name


def on_one_host(request: Request, named: DeviceMatch | None = None) -> Request:
    """An undescribed host follows its card's age, which would tilt a comparison of cards."""
    in_name = named and (named.cpus or (named.ram and named.ram != Ram(named.ram.size_gb)))
    described = in_name or request.cpu or request.ram or request.ram_bandwidth_gbs
    return request if described else request.replace(ram_bandwidth_gbs=TYPICAL_RAM_GBS)


def fewer_listed(request: Request, things: str) -> Caveat:
    return Caveat(
        f"Fewer {things} are listed than were asked for, because each repeats `{bulkiest(request)}`."
    )


def warnings_among(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(str(note) for note in notes if isinstance(note, Caveat)))


def holds_for_any_model(note: str) -> bool:
    """Of a note that came from resolving `REFERENCE_MODEL`."""
    return "this model" not in note and REFERENCE_MODEL not in note
