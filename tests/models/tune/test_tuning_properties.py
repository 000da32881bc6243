"""What holds for every tuned answer, over seeded samples."""

import math
import random

import command_lines
import pytest

from tokcast.models.engines.cache_types import element_bytes
from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.tune.hints import hints
from tokcast.models.tune.question import TuneRequest
from tokcast.models.tune.tune import tune

_KEPT = (
    *("model", "quant", "model_bytes", "engine", "os", "vision", "cpu"),
    *("context", "depth", "prompt_tokens", "output_tokens", "batch"),
)
_STATED = {
    "context": (0.6, (8192, 32_768, 65_536, 131_072)),
    "prompt_tokens": (0.3, (0, 100, 4000, 8000)),
    "output_tokens": (0.1, (0, 100)),
    "batch": (0.15, (2, 16)),
    "engine": (0.4, ("ollama", "lmstudio", "vllm", "sglang", "mlx", "koboldcpp", "ik_llama.cpp")),
    "ram": (0.3, ("32GB DDR5", "64GB DDR4", "128GB")),
    "kv_type": (0.1, ("f16", "q8_0")),
    "ubatch": (0.1, (256, 512)),
    "gpu_layers": (0.05, (-1, 20)),
}


def _catalogue_sample(predictor, count):
    chance, catalogue = random.Random("tuning"), predictor.catalogue
    models = [shape.id for shape in catalogue.models.values() if 3 < shape.params_b < 250]
    devices = [device.id for device in catalogue.devices.values() if max(device.memory_gb, default=0) >= 8]
    for _ in range(count):
        model = chance.choice(models) if chance.random() < 0.8 else "qwen3.6-27b"
        named = {"model": model + chance.choice(("", "", "", " Q5_K_M", "-Q8_0.gguf"))}
        named["device"] = chance.choice(("", "", "", "2x ")) + chance.choice(devices)
        yield named | {k: chance.choice(v) for k, (odds, v) in _STATED.items() if chance.random() < odds}


@pytest.fixture(scope="module")
def answers(predictor):
    odd = [ask for engine in command_lines.ENGINES for ask in command_lines.requests(engine, 20)]
    found = []
    for index, fields in enumerate([*_catalogue_sample(predictor, 400), *odd]):
        goal = ("turn", "decode", "prefill")[index % 3 if fields.get("prompt_tokens") != 0 else 0]
        try:
            predictor.predict(fields)
        except InputError:
            continue
        found.append((fields, tune(predictor, TuneRequest.parse(fields | {"goal": goal}))))
    assert sum(bool(answer.steps) for _, answer in found) > 50
    return found


def speed(prediction, measure):
    if prediction.fit.verdict in ("no", "overflow"):
        return 0.0
    if measure != "turn":
        return getattr(prediction, "decode_total_tps" if measure == "throughput" else f"{measure}_tps").value
    prompt_s = prediction.ttft_ms.value / 1e3 if prediction.ttft_ms else 0
    return 1 / (prompt_s + max(prediction.resolved.output_tokens, 1) / prediction.decode_tps.value)


def test_the_tuned_answer_is_never_slower(answers):
    for fields, answer in answers:
        before, after = (speed(each.prediction, answer.goal) for each in (answer.baseline, answer.best))
        assert after > 1.04 * before if answer.steps else answer.best == answer.baseline, fields
        if before:
            assert answer.gain == pytest.approx(after / before, rel=1e-3), fields
            assert math.prod(step.gain for step in answer.steps) == pytest.approx(answer.gain, rel=5e-3)


def test_it_keeps_every_stated_field_the_workload_and_the_quality(answers):
    for fields, answer in answers:
        stated = Request.parse(fields).stated()
        assert answer.baseline.request == stated and answer.best.request.items() >= stated.items()
        before, after = answer.baseline.prediction.resolved, answer.best.prediction.resolved
        assert all(getattr(before, name) == getattr(after, name) for name in _KEPT), fields
        if answer.best.request.get("split") != "none":
            assert (before.device, before.device_count) == (after.device, after.device_count), fields
            assert (after.device_memory_gb or 0) <= (before.device_memory_gb or 0), fields
        assert after.kv_type == before.kv_type or element_bytes(after.kv_type) >= 1, fields
        assert after.split == before.split or after.split != "row", fields


def test_each_prediction_is_the_one_for_its_request(answers, predictor):
    for _, answer in answers:
        for each in (answer.baseline, answer.best):
            assert predictor.predict(each.request) == each.prediction


def _follow(predictor, start, step):
    """The request after a step, once its gain is shown to be that of two plain predictions."""
    before = predictor.predict(start | step.workload)
    request = {name: value for name, value in (start | step.change).items() if value is not None}
    after = predictor.predict(request | step.workload)
    assert step.change and step.cost.endswith(".") and step.summary.endswith(".")
    assert speed(after, step.measure) > 0
    if step.gain is None:
        assert step.makes_fit and speed(before, step.measure) == 0
    else:
        assert step.gain_low >= 1
        if not (step.workload and None in step.change.values()):  # which starts from the usual placement
            gain = speed(after, step.measure) / speed(before, step.measure)
            assert step.gain == pytest.approx(gain, rel=2e-3)
    return request


def test_every_step_is_worth_what_it_says(answers, predictor):
    for _, answer in answers:
        request = answer.baseline.request
        for step in answer.steps:
            request = _follow(predictor, request, step)
        assert request == answer.best.request
        for step in answer.further:
            _follow(predictor, answer.best.request, step)


def test_a_hint_is_worth_a_fifth_or_makes_it_fit(answers, predictor):
    for fields, answer in answers:
        request = Request.parse(fields)
        alone = hints(predictor, request, predictor.forecast(request))
        assert [hint.change for hint in alone] == [hint.change for hint in answer.hints]
        for hint in answer.hints:
            assert (hint.makes_fit or hint.gain >= 1.2) and not hint.lowers_quality
            assert hint.change.keys().isdisjoint(answer.baseline.request)
            _follow(predictor, answer.baseline.request, hint)


def test_the_command_has_every_change(answers):
    for fields, answer in answers:
        before, after = answer.baseline.prediction, answer.best.prediction
        if answer.steps and after.resolved.engine != "lmstudio":
            in_build = {"backend"} >= {name for step in answer.steps for name in step.change}
            assert after.command and (after.command != before.command or in_build), fields
            new = set(after.assumptions) - set(before.assumptions)
            unsaid = ("cannot", "does not switch", "leaves speculation off", "one request at a time")
            assert not [note for note in new if "command" in note and any(w in note for w in unsaid)], fields
