"""Explanations in which the figures are right, and the set-up was not as declared."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tokcast.models.catalogue import Catalogue, Device, ModelShape
from tokcast.models.check import allowances
from tokcast.models.check.explanation import Explanation
from tokcast.models.check.figures import DECODE, Figures
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.request import MAX_DEVICES
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.setup import Setup

_SLOW_RAM_GBS, _FAST_RAM_GBS = 30.0, 250.0  # one channel or a small VM; a workstation
_LARGEST_HIDDEN_BATCH = 512
_MOST_ACCEPTED_LENGTH = 48  # llama.cpp's lookup drafts this many by default
_STEP_COSTS = (1.4, 2.5, 5.0)  # of a speculative step, in plain ones
_LEAST_THROTTLED_SHARE = 0.4
_UNSIZED: dict[str, Any] = {"bpw": None, "model_bytes": None}
_ON_CPU: dict[str, Any] = {"gpu_layers": 0, "cpu_moe_layers": None, "usable_memory_gb": None}
_ON_CPU_QUESTION = "Did the model run on the CPU? The engine's log says how many layers went to the GPU."


def _speculation(setup: Setup, ratio: float) -> Iterator[Explanation]:
    request = setup.request
    if setup.speculative:
        return
    prior = 0.25 if request.speculative is None else 0.08
    prior /= 1 if setup.work.batch == 1 else 3  # it gains little in a batch, so few turn it on
    question = "Was speculative decoding on (a draft model, MTP or n-gram lookup)? If so, say `speculative`."
    yield Explanation("speculative_decoding", prior, question, {"speculative": True})
    # What a step costs hangs on the device, the batch and the method, so several yields are tried.
    for length in sorted(
        {min(math.ceil(ratio * step_cost), _MOST_ACCEPTED_LENGTH) for step_cost in _STEP_COSTS}
    ):
        changes: dict[str, Any] = {"speculative": True, "accepted_length": length}
        if ratio > 2.5:  # long accepted runs, as a lookup gets on repetitive text, with no drafter to pay for
            changes["speculative_method"] = "ngram"
        yield Explanation("speculative_decoding", prior / len(_STEP_COSTS), question, changes)


def _hidden_batches(setup: Setup, figures: Figures, ratio: float) -> Iterator[Explanation]:
    if setup.work.batch > 1 or ratio < 1.4:
        return
    prior = 0.05 if setup.request.batch is None else 0.03
    least = 2 ** math.ceil(math.log2(ratio * 0.9))
    question = "Is this the total over several requests at once, such as {}? If so, give `batch`."
    for batch in (least, 2 * least, 8 * least):
        if 1 < batch <= _LARGEST_HIDDEN_BATCH:
            changes = _same_lengths(setup) | {"batch": batch}
            corrected: dict[str, Any] = {DECODE: figures[DECODE] / batch} if DECODE in figures else {}
            yield Explanation("batch_total", prior, question.format(batch), changes, corrected)


def _same_lengths(setup: Setup) -> dict[str, Any]:
    """The run's tokens, in no more context than they need."""
    work = setup.work
    lengths = {"depth": work.depth, "prompt_tokens": work.prompt_tokens, "output_tokens": work.output_tokens}
    return lengths | {"context": work.used_tokens}


def _fallbacks(setup: Setup, ratio: float) -> Iterator[Explanation]:
    if setup.backend == "cpu":
        return
    request, layers = setup.request, setup.shape.layers
    prior = 0.12 if request.gpu_layers is None else 0.06
    if ratio < 0.6:
        yield Explanation("cpu_fallback", prior, _ON_CPU_QUESTION, _ON_CPU)
        if setup.host.bandwidth_basis == "typical":
            for ram_gbs, threads in ((_SLOW_RAM_GBS, 4), (_FAST_RAM_GBS, 32)):
                host = {"ram_bandwidth_gbs": ram_gbs, "threads": request.threads or threads}
                yield Explanation("cpu_fallback", prior / 2, _ON_CPU_QUESTION, _ON_CPU | host)
    if not setup.engine.rules.offloads:
        return
    # With one layer placed, the GPU still does the prefill, as it does in a GPU build with none.
    for share in (0.0, 0.5, 0.85) if ratio < 0.4 else (0.85, 0.95):
        placed = max(round(layers * share), 1)
        where = f"only about {placed} of the {layers} layers" if share else "none of the layers"
        question = f"Were {where} on the GPU? The engine's log says how many went there."
        yield Explanation("cpu_fallback", prior / 3, question, {"gpu_layers": placed})
    if setup.shape.experts and not request.cpu_moe_layers:
        question = "Were the experts kept in host memory (--cpu-moe or -ot)? If so, give `cpu_moe_layers`."
        yield Explanation("cpu_fallback", prior / 2, question, {"cpu_moe_layers": layers})


def _power_limits(setup: Setup, ratio: float) -> Iterator[Explanation]:
    lead, stated_w = setup.rig.lead, setup.request.power_limit_w
    if setup.backend == "cpu":
        return
    if ratio > 1:
        if stated_w and lead.tdp_w and stated_w < lead.tdp_w:
            question = f"Was the cap of {stated_w:g} W in force during the run?"
            yield Explanation("power_limit", 0.05, question, {"power_limit_w": None})
        return
    if stated_w or ratio < _LEAST_THROTTLED_SHARE / 2:
        return
    share = min(max(round(ratio, 1), _LEAST_THROTTLED_SHARE), 0.8)
    prior = 0.1 if lead.segment == "laptop" or lead.kind == "unified" else 0.06
    if lead.tdp_w and lead.kind == "discrete":
        cap_w = round(lead.tdp_w * share)
        question = (
            f"Was the GPU capped or throttled, to about {cap_w} of its {lead.tdp_w:g} W? "
            "If so, give `power_limit_w`."
        )
        yield Explanation("power_limit", prior, question, {"power_limit_w": cap_w})
    else:
        question = (
            f"Was the machine hot, on battery or in a low-power mode, at about {share:.0%} of its speed?"
        )
    yield Explanation("power_limit", prior, question, allowances.throttled(setup, share))


def _distance(a: float, b: float) -> float:
    return abs(math.log(a / b))


def _mislabelling(setup: Setup) -> float:
    """Scales a prior. An exact size comes from the tool that ran the file, and vouches for its label."""
    return 0.2 if setup.request.model_bytes else 1.0


def _other_quant(predictor: Predictor, setup: Setup, ratio: float) -> Iterator[Explanation]:
    ladder = [predictor.catalogue.quants[name] for name in setup.engine.rules.quant_ladder]
    # Fixed costs make speed change less than size does.
    quant = min(ladder, key=lambda quant: _distance(quant.typical_bpw or 16, setup.weights.bpw / ratio**1.2))
    if quant is not setup.weights.quant:
        prior = 0.03 * _mislabelling(setup)
        question = f"Was the file really {setup.weights.quant.name}, and not nearer {quant.name}?"
        if allowances.quant_was_guessed(predictor, setup):
            prior, question = 0.3, f"Which quant was it? None is stated, and {quant.name} would fit."
        yield Explanation("wrong_model_or_quant", prior, question, {"quant": quant.name, **_UNSIZED})


@lru_cache(maxsize=256)
def _relatives(catalogue: Catalogue, shape: ModelShape) -> list[ModelShape]:
    stem = shape.id.split("-")[0]
    return [
        other
        for other in catalogue.models.values()
        if other.id.split("-")[0] == stem and _distance(other.active_params_b, shape.active_params_b) > 0.2
    ]


def _other_model(predictor: Predictor, setup: Setup, ratio: float) -> Iterator[Explanation]:
    shape = setup.shape
    if allowances.may_have_experts(setup) and ratio > 1.5:
        question = "Is the model a mixture of experts? If so, give `active_params_b`."
        frugal = allowances.least_memory(setup) | _same_lengths(setup)
        for share in (0.1, 0.3):
            changes = frugal | {"active_params_b": shape.params_b * share}
            yield Explanation("wrong_model_or_quant", 0.2, question, changes)
            if setup.request.gpu_layers is None:  # its size is a guess too, so it may have fitted whole
                yield Explanation("wrong_model_or_quant", 0.1, question, changes | {"gpu_layers": -1})
    elif relatives := _relatives(predictor.catalogue, shape):
        wanted_b = shape.active_params_b / ratio**1.2
        other = min(
            relatives, key=lambda m: _distance(m.active_params_b, wanted_b) + 0.3 * (m.family != shape.family)
        )
        changes = {"model": other.id, "quant": setup.weights.quant.name, **_UNSIZED}
        changes |= dict.fromkeys(("hf_config", "gguf_metadata", "model_path", "params_b", "active_params_b"))
        question = f"Was the model really {shape.id}, and not one the size of {other.id}?"
        yield Explanation("wrong_model_or_quant", 0.015 * _mislabelling(setup), question, changes)


@lru_cache(maxsize=256)
def _lookalikes(catalogue: Catalogue, device: Device) -> list[tuple[Device, float, bool]]:
    """Devices that one might report as this, with their bandwidths, and whether they share its name."""
    stem = device.id.split("-")[: 1 if device.vendor == "Apple" or device.segment == "datacenter" else 2]
    found = []
    for other in catalogue.devices.values():
        is_same_kind = (other.vendor, other.kind) == (device.vendor, device.kind)
        if other.bandwidth_gbs and other is not device and is_same_kind:
            is_namesake = other.id.split("-")[: len(stem)] == stem
            is_peer = other.segment == device.segment and other.architecture == device.architecture
            if is_namesake or is_peer:
                found.append((other, other.bandwidth_gbs, is_namesake))
    return found


def _other_device(predictor: Predictor, setup: Setup, ratio: float) -> Iterator[Explanation]:
    rig = setup.rig
    if setup.backend == "cpu" and rig.lead.kind != "cpu" and ratio > 1:
        question = f"Did the {rig.name}'s GPU do the work after all?"
        yield Explanation("wrong_device", 0.1, question, {"gpu_layers": None, "backend": None})
    elif not rig.mixed and (lookalikes := _lookalikes(predictor.catalogue, rig.lead)):
        wanted_gbs = rig.bandwidth_gbs * ratio
        other, _, is_namesake = min(
            lookalikes, key=lambda item: _distance(item[1], wanted_gbs) - 0.25 * item[2]
        )
        changes = allowances.on_device(setup, other)
        changes |= dict.fromkeys(("bandwidth_gbs", "fp16_tflops", "device_memory_gb"))
        question = f"Was the device really the {rig.name}, and not one like the {other.name}?"
        yield Explanation("wrong_device", 0.04 if is_namesake else 0.015, question, changes)


def _more_devices(setup: Setup, times: int) -> Iterator[Explanation]:
    rig = setup.rig
    count = rig.count * times
    if rig.lead.kind == "discrete" and setup.backend != "cpu" and not rig.mixed and count <= MAX_DEVICES:
        question = f"Did the run use more devices, such as {count}? If so, give `device_count`."
        changes = host_fields(setup) | {"device": rig.lead.id, "device_count": count, "split": None}
        changes["device_memory_gb"] = rig.memory_gb[0]
        yield Explanation("wrong_device", 0.08 / times, question, changes)


def other_setups(
    predictor: Predictor, estimate: Estimate, figures: Figures, ratio: float
) -> Iterator[Explanation]:
    """`ratio` is measured over predicted speed, which chooses the alternatives worth predicting."""
    setup = estimate.case.setup
    if ratio > 1:
        yield from _speculation(setup, ratio)
        yield from _hidden_batches(setup, figures, ratio)
        if setup.engine.rules.paged or estimate.forecast.fit.verdict in ("offload", "overflow"):
            yield from _more_devices(setup, 2)
    else:
        yield from _fallbacks(setup, ratio)
    yield from _power_limits(setup, ratio)
    yield from _other_quant(predictor, setup, ratio)
    yield from _other_model(predictor, setup, ratio)
    yield from _other_device(predictor, setup, ratio)


def setups_that_fit(predictor: Predictor, estimate: Estimate) -> Iterator[Explanation]:
    """For a run that the declared memory cannot hold."""
    setup, fit = estimate.case.setup, estimate.forecast.fit
    excess = max((fit.required_gib + fit.host_gib) / max(fit.available_gib, 0.1), 1.2)
    yield from _more_devices(setup, 2 ** math.ceil(math.log2(excess)))
    for ratio in (excess, 2 * excess):
        yield from _other_quant(predictor, setup, ratio)
        yield from _other_model(predictor, setup, ratio)
    sizes = dict.fromkeys(("device_memory_gb", "usable_memory_gb", "ram_gb", "ram"))
    lead = {} if setup.rig.mixed or not setup.rig.lead.vendor else allowances.on_device(setup, setup.rig.lead)
    question = "Does the machine have more memory than was declared?"
    yield Explanation("wrong_device", 0.05, question, lead | sizes)
    if setup.backend != "cpu":
        question = "Did part of the model run from host memory? If so, say how much with `gpu_layers`."
        changes = {"gpu_layers": None, "cpu_moe_layers": None, "engine": "llama.cpp", "split": None}
        yield Explanation("cpu_fallback", 0.1, question, changes)
        yield Explanation("cpu_fallback", 0.05, _ON_CPU_QUESTION, _ON_CPU)
