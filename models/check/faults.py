"""Explanations of a slow run in which the machine is as declared, and something is wrong with it.

Each is offered only on a set-up that can have that fault. The predictor times those that it has a field
for. The others have a range of shares of the usual speed, which are judgements from public reports.
"""

import math
from collections.abc import Iterator
from typing import Any

from tokcast.models.check.allowances import kv_offload, throttled
from tokcast.models.check.bands import HOST_CACHE, UNCHANGED, Slowdown
from tokcast.models.check.explanation import Explanation
from tokcast.models.predictor import Estimate
from tokcast.models.resolve.setup import Setup

_SLOW_RAM_GBS, _FAST_RAM_GBS = 30.0, 250.0  # one channel or a small VM; a workstation
_BASE_MTS = {"DDR4": 2133, "DDR5": 4800}  # what a desktop's modules run at without XMP or EXPO
_LEAST_XMP_GAIN = 1.1
_SAFE_THREADS = 6  # no more than the fast cores of almost any processor
_LEAST_THROTTLED_SHARE = 0.4
_LEAST_CAP_SHARE = 0.5  # the predictor extrapolates below it
_NEARLY_FULL = 0.7  # a desktop, a browser or a longer context can take the rest
_SMALL_UBATCH = 64
_DEPTH_PRIORS = {8_000: 0.1, 32_000: 0.04}
ON_CPU: dict[str, Any] = {"backend": "cpu", "gpu_layers": 0, "cpu_moe_layers": None, "usable_memory_gb": None}
ON_CPU_QUESTION = "Did the model run on the CPU, because the engine found no GPU?"
NUMA_QUESTION = "Were the weights in another socket's memory (NUMA)?"
SPILL_QUESTION = "Did the model spill out of the card into shared memory?"


def _uses_host(estimate: Estimate) -> bool:
    """Whether the processor reads weights from RAM for each token."""
    return estimate.case.setup.backend == "cpu" or bool(estimate.case.traits.offload)


def _has_modules(setup: Setup) -> bool:
    """Soldered memory has the channels and the speed that it was made with."""
    cpu, generation = setup.host.cpu, setup.host.ram.generation
    return (generation or (cpu.memory_type if cpu else "DDR")).startswith("DDR")


def _slower_ram(setup: Setup, share: float) -> dict[str, Any]:
    if setup.rig.lead.kind == "discrete":
        return {"ram_bandwidth_gbs": max(setup.host.bandwidth_gbs * share, 1.0)}
    return {"bandwidth_gbs": max(setup.rig.bandwidth_gbs * share, 1.0)}


def _ram(estimate: Estimate) -> Iterator[Explanation]:
    setup = estimate.case.setup
    cpu, ram = setup.host.cpu, setup.host.ram
    reads_ram = _uses_host(estimate) or setup.rig.lead.kind == "unified"
    if not reads_ram or not _has_modules(setup) or ram.bandwidth_is_measured:
        return
    channels = ram.channels or min(ram.modules or 99, (cpu and cpu.mem_channels) or 2)
    if channels > 1:
        question = "Is the RAM on one channel?" if channels == 2 else "Are only some RAM channels filled?"
        prior = 0.08 if ram.channels else 0.3
        for share in (0.5, 0.25) if channels > 2 else (0.5,):
            yield Explanation("slow_ram", prior, question, _slower_ram(setup, share))
    if cpu is None or cpu.segment in ("consumer", "workstation"):
        generation = ram.generation or (cpu.memory_type[:4] if cpu else "DDR4")
        speed_mts = ram.speed_mts or (cpu and cpu.mem_speed_mts) or 3200
        if (base_mts := _BASE_MTS.get(generation)) and speed_mts > _LEAST_XMP_GAIN * base_mts:
            question = f"Is XMP or EXPO off, so that the RAM runs at {base_mts:,} MT/s?"
            yield Explanation("slow_ram", 0.25, question, _slower_ram(setup, base_mts / speed_mts))


def _swap(estimate: Estimate) -> Iterator[Explanation]:
    setup, fit = estimate.case.setup, estimate.forecast.fit
    if setup.on_cards and not _uses_host(estimate):
        return
    if setup.rig.lead.kind == "discrete":
        used_gib, room_gib = fit.host_gib or fit.required_gib, setup.host.ram_gb
    else:
        used_gib, room_gib = fit.required_gib, fit.available_gib
    prior = 0.04 if room_gib is None else 0.15 if used_gib > _NEARLY_FULL * room_gib else 0.01
    question = "Did the machine run out of free memory, and swap or read the model from disk?"
    yield Explanation("swap", prior, question, slowdown=Slowdown(decode=(0.02, 0.5), prefill=(0.02, 0.8)))


def _processor(estimate: Estimate) -> Iterator[Explanation]:
    if not _uses_host(estimate):
        return
    setup = estimate.case.setup
    threads, host = setup.request.threads, setup.host
    slowdown = Slowdown(decode=(0.3, 0.85), prefill=(0.4, 1.0))
    if threads is None:
        yield Explanation("threads", 0.12, "Were there too many threads, or too few?", slowdown=slowdown)
    elif threads > _SAFE_THREADS:
        prior = 0.3 if threads > host.threads else 0.08  # more than it has cores
        yield Explanation("threads", prior, f"Were {threads} threads too many?", slowdown=slowdown)
    if host.sockets > 1 or (host.cpu is None and (host.ram.channels or 0) >= 8):
        yield Explanation(
            "numa", 0.4, NUMA_QUESTION, slowdown=Slowdown(decode=(0.3, 0.85), prefill=(0.5, 1.0))
        )


def _fallbacks(setup: Setup, ratio: float) -> Iterator[Explanation]:
    request, layers, rules = setup.request, setup.shape.layers, setup.engine.rules
    if setup.backend == "cpu" or not rules.offloads:
        return
    if ratio < 0.6:
        # An engine that finds no GPU ignores the number of layers that it is given.
        prior = 0.12 if request.gpu_layers is None else 0.06
        yield Explanation("cpu_fallback", prior, ON_CPU_QUESTION, ON_CPU)
        if setup.host.bandwidth_basis == "typical":
            for ram_gbs, threads, odds in ((_SLOW_RAM_GBS, 4, 0.5), (_FAST_RAM_GBS, 32, 0.1)):
                host = {"ram_bandwidth_gbs": ram_gbs, "threads": request.threads or threads}
                yield Explanation("cpu_fallback", prior * odds, ON_CPU_QUESTION, ON_CPU | host)
    # With one layer placed, the GPU still does the prefill, as it does in a GPU build with none.
    shares = (0.0, 0.5, 0.85) if ratio < 0.4 else (0.85, 0.95)
    for share in shares if request.gpu_layers is None else (0.0,):
        placed = max(round(layers * share), 1)
        which = f"some layers, such as {layers - placed} of the {layers}," if share else "all of the layers"
        prior = 0.04 if request.gpu_layers is None else 0.06
        yield Explanation("cpu_fallback", prior, f"Were {which} left on the CPU?", {"gpu_layers": placed})
    if setup.shape.experts and not request.cpu_moe_layers and setup.engine.moves_experts:
        question = "Were the experts kept in host memory (--cpu-moe or -ot)?"
        yield Explanation("cpu_fallback", 0.08, question, {"cpu_moe_layers": layers})


def _card_memory(estimate: Estimate) -> Iterator[Explanation]:
    setup, fit = estimate.case.setup, estimate.forecast.fit
    if not setup.on_cards:
        return
    if _can_spill(setup) and fit.required_gib > _NEARLY_FULL * fit.available_gib:
        prior = 0.5 if fit.verdict == "overflow" else 0.2 if setup.os == "windows" else 0.06
        slowdown = Slowdown(decode=(0.05, 0.6), prefill=(0.03, 0.6))
        yield Explanation("shared_memory", prior, SPILL_QUESTION, slowdown=slowdown)
    if setup.engine.rules.offloads and setup.engine.program.moves_cache and kv_offload(setup) is None:
        prior = 0.03 if setup.request.gpu_layers is None else 0.08  # layers are the usual fault, if unknown
        question = "Was the KV cache in host RAM, though the layers were on the GPU?"
        yield Explanation("host_cache", prior, question, slowdown=HOST_CACHE)


def _can_spill(setup: Setup) -> bool:
    """CUDA on Linux refuses what Windows' drivers, and the others on Linux, put in the host's memory."""
    refuses = setup.backend == "cuda" and setup.os_is_stated and setup.os == "linux"
    return not refuses and (setup.os == "windows" or not setup.engine.rules.paged)


def _power(setup: Setup, ratio: float) -> Iterator[Explanation]:
    lead = setup.rig.lead
    is_portable = lead.segment in ("laptop", "embedded") or (
        lead.kind == "unified" and lead.segment != "datacenter"
    )
    if setup.request.power_limit_w or ratio < _LEAST_THROTTLED_SHARE / 2:
        return
    share = min(max(round(ratio, 1), _LEAST_THROTTLED_SHARE), 0.8)
    question = "Was the machine hot, or in a low-power mode (as on battery)?"
    if setup.backend == "cpu":
        if is_portable:
            yield Explanation("power_limit", 0.1, question, slowdown=Slowdown((0.4, 0.9), (0.3, 0.8)))
        return
    prior = 0.1 if is_portable else 0.02 if lead.segment == "datacenter" else 0.06
    if lead.tdp_w and lead.kind == "discrete":
        question = f"Was the GPU capped or throttled, to about {share:.0%} of its {lead.tdp_w:g} W?"
        if share >= _LEAST_CAP_SHARE:
            yield Explanation("power_limit", prior, question, {"power_limit_w": round(lead.tdp_w * share)})
    yield Explanation("power_limit", prior, question, throttled(setup, share))


def _software(estimate: Estimate) -> Iterator[Explanation]:
    setup = estimate.case.setup
    if setup.engine.uses_graphs and setup.request.eager is None and setup.backend != "cpu":
        yield Explanation(
            "eager_mode", 0.3, "Did it run in eager mode, without CUDA graphs?", {"eager": True}
        )
    # An engine's first builds for a new kind of layer are often several times slower than later ones.
    is_intricate = setup.shape.experts or setup.shape.recurrent_layers or estimate.case.scales.recent_model
    prior = (0.1 if is_intricate else 0.05) / (2 if setup.request.engine_version else 1)
    question = f"Is the build of {setup.engine.title} old or faulty, or made for another backend?"
    for decode in ((0.08 if is_intricate else 0.25, 0.85), UNCHANGED):
        yield Explanation("old_build", prior, question, slowdown=Slowdown(decode, prefill=(0.08, 1.0)))


def _prefill_settings(setup: Setup) -> Iterator[Explanation]:
    if not setup.engine.rules.offloads:
        return
    if setup.request.ubatch is None and setup.work.prompt_tokens > _SMALL_UBATCH:
        question = f"Was the prompt read in small passes, such as of {_SMALL_UBATCH} tokens?"
        yield Explanation("prefill_settings", 0.04, question, {"ubatch": _SMALL_UBATCH})
    if setup.request.flash_attention is None and setup.flash_attention:
        yield Explanation("prefill_settings", 0.1, "Was flash attention off?", {"flash_attention": False})


def _long_contexts(setup: Setup) -> Iterator[Explanation]:
    request, work = setup.request, setup.work
    if work.depth or any(
        each is not None for each in (request.depth, request.decode_depth, request.prompt_tokens)
    ):
        return
    for depth, prior in _DEPTH_PRIORS.items():
        if depth + work.used_tokens <= (request.context or setup.trained_context or math.inf):
            question = f"Was the conversation already long, such as {depth:,} tokens?"
            yield Explanation("long_context", prior, question, {"depth": depth})


def faults(estimate: Estimate, ratio: float) -> Iterator[Explanation]:
    """`ratio` is measured over predicted speed, and is below 1."""
    setup = estimate.case.setup
    yield from _ram(estimate)
    yield from _swap(estimate)
    yield from _processor(estimate)
    yield from _fallbacks(setup, ratio)
    yield from _card_memory(estimate)
    yield from _power(setup, ratio)
    yield from _software(estimate)
    yield from _prefill_settings(setup)
    yield from _long_contexts(setup)
