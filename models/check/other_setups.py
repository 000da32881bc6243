"""Explanations in which the figures are right, and the set-up was not as declared."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tokcast.models.catalogue import Catalogue, Device, ModelShape
from tokcast.models.check import allowances
from tokcast.models.check.bands import Slowdown
from tokcast.models.check.explanation import Explanation
from tokcast.models.check.faults import ON_CPU, ON_CPU_QUESTION
from tokcast.models.check.figures import DECODE, Figures
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.request import MAX_DEVICES
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.setup import Setup

_LARGEST_HIDDEN_BATCH = 512
_MOST_ACCEPTED_LENGTH = 48  # llama.cpp's lookup drafts this many by default
_STEP_COSTS = (1.4, 2.5, 5.0)  # of a speculative step, in plain ones
_UNSIZED: dict[str, Any] = {"bpw": None, "model_bytes": None}


def _speculation(setup: Setup, ratio: float) -> Iterator[Explanation]:
    request = setup.request
    if setup.speculative:
        return
    prior = 0.25 if request.speculative is None else 0.08
    prior /= 1 if setup.work.batch == 1 else 3  # it gains little in a batch, so few turn it on
    question = "Was speculative decoding on (a draft model, MTP or n-gram lookup)?"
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
    question = "Is this the total over several requests at once, such as {}?"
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


def _lifted_cap(setup: Setup) -> Iterator[Explanation]:
    rated_w, stated_w = setup.rig.lead.tdp_w, setup.request.power_limit_w
    if setup.backend != "cpu" and stated_w and rated_w and stated_w < rated_w:
        question = f"Was the cap of {stated_w:g} W in force during the run?"
        yield Explanation("power_limit", 0.05, question, {"power_limit_w": None})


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
            prior, question = 0.3, f"Which quant was it? None is stated, and this speed suits {quant.name}."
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
    elif ratio > 1 and not rig.mixed and (lookalikes := _lookalikes(predictor.catalogue, rig.lead)):
        wanted_gbs = rig.bandwidth_gbs * ratio
        other, _, is_namesake = min(
            lookalikes, key=lambda item: _distance(item[1], wanted_gbs) - 0.25 * item[2]
        )
        changes = allowances.on_device(setup, other)
        changes |= dict.fromkeys(("bandwidth_gbs", "fp16_tflops", "device_memory_gb"))
        question = f"Was the device really the {rig.name}, and not one like the {other.name}?"
        yield Explanation("wrong_device", 0.04 if is_namesake else 0.015, question, changes)


def _namesakes(predictor: Predictor, setup: Setup) -> Iterator[Explanation]:
    """The other devices that are sold under this one's name."""
    rig, meant = setup.rig, allowances.device_variants(setup)
    if rig.mixed or setup.backend == "cpu" or setup.request.bandwidth_gbs:
        return
    laptop = predictor.catalogue.devices.get(re.sub(r"-\d+gb$", "", rig.lead.id) + "-laptop")
    may_be_laptop = rig.count == 1 and (setup.host.cpu is None or setup.host.cpu.segment == "laptop")
    for other in dict.fromkeys([*meant, laptop] if laptop and may_be_laptop else meant):
        question = f"Is it the {other.name}, and not the {rig.name}?"
        changes = allowances.on_device(setup, other)
        yield Explanation("wrong_device", 0.3 if other in meant else 0.06, question, changes)


def _more_devices(setup: Setup, times: int) -> Iterator[Explanation]:
    rig = setup.rig
    count = rig.count * times
    if setup.on_cards and not rig.mixed and count <= MAX_DEVICES:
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
        yield from _lifted_cap(setup)
        question = "Was the machine overclocked, or the engine a faster fork or a very new build?"
        yield Explanation("tuned", 0.06, question, slowdown=Slowdown(decode=(1.1, 1.3), prefill=(1.0, 1.5)))
    yield from _other_quant(predictor, setup, ratio)
    yield from _other_model(predictor, setup, ratio)
    yield from _other_device(predictor, setup, ratio)
    yield from _namesakes(predictor, setup)


def open_questions(predictor: Predictor, estimate: Estimate, ratio: float) -> Iterator[Explanation]:
    """For a believable run: what its words leave open, and nothing that doubts them."""
    setup = estimate.case.setup
    if allowances.quant_was_guessed(predictor, setup):
        yield from _other_quant(predictor, setup, ratio)
    yield from _namesakes(predictor, setup)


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
        question = "Did part of the model run from host memory?"
        changes = {"gpu_layers": None, "cpu_moe_layers": None, "engine": "llama.cpp", "split": None}
        yield Explanation("cpu_fallback", 0.1, question, changes)
        yield Explanation("cpu_fallback", 0.05, ON_CPU_QUESTION, ON_CPU)
