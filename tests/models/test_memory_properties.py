"""What holds for every model and device in the catalogue, and for every valid request."""

import math
import random
import re
import shlex
from dataclasses import asdict

import pytest

from tokcast.models.engines import ENGINES
from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor
from tokcast.models.request import MAX_TOKENS, Request

ON_DEVICE = ("fits", "tight")
SPLITS = ["none", "layer", "tensor", "pipeline", "row", "data", "rpc"]


@pytest.fixture(scope="module")
def setups(predictor):
    """Every model and every device at least once, with its memory pinned so that answers are comparable."""
    rng, catalogue = random.Random(7), predictor.catalogue
    models = list(catalogue.models)
    devices = [d for d in catalogue.devices.values() if d.bandwidth_gbs and (d.memory_gb or d.kind == "cpu")]
    cards = [device for device in devices if device.kind == "discrete" and device.memory_gb[0] >= 8]
    desktop_cards = [card for card in cards if card.segment != "laptop"]
    pairs = [(model, rng.choice(cards)) for model in models * 2]
    pairs += [(rng.choice(models), device) for device in devices]
    found = []
    for model, device in pairs:
        fields = {
            "model": model,
            "device": device.id,
            "device_memory_gb": rng.choice(device.memory_gb or (16, 128)),
            "engine": rng.choice(["llama.cpp"] * 8 + ["vllm"] * 4 + list(ENGINES)),
            "context": rng.choice([700, 4096, 20_000, 131_072]),
            "batch": rng.choice([1, 1, 1, 2, 7.5, 64]),
            "kv_type": rng.choice([None, None, "q8_0", "q4_0"]),
            "flash_attention": rng.choice([None, None, False]),
            "ubatch": rng.choice([None, None, 64, 2048]),
            "vision": rng.choice([None, None, True]),
            "speculative": rng.choice([None, None, None, True]),
        }
        if device.segment == "consumer" and device.vendor != "Apple":
            fields["os"] = rng.choice([None, None, "windows"])
        if device in desktop_cards and rng.random() < 0.2:
            fields |= {"device": f"{device.id} + {rng.choice(desktop_cards).id}", "device_memory_gb": None}
        elif device.kind == "discrete":
            fields |= {
                "device_count": rng.choice([1, 1, 2, 3, 4, 8]),
                "split": rng.choice([None] * 9 + ["data"]),
            }
        found.append(fields)
    return found


@pytest.fixture(scope="module")
def answered(predictor, setups):
    answers = predictor.predict_many([Request.parse(fields) for fields in setups])
    assert not [answer for answer in answers if isinstance(answer, InputError)]
    for verdict in ("fits", "tight", "offload", "no"):
        assert sum(answer.fit.verdict == verdict for answer in answers) > 20
    return [(fields, answer) for fields, answer in zip(setups, answers, strict=True) if not answer.fit.reason]


@pytest.fixture
def fit_with(predictor):
    return lambda fields, **changes: predictor.predict(fields, **changes).fit


def wholly_on_device(fit, batch):
    """A serving engine also answers `tight` when part of the batch queues."""
    return fit.verdict in ON_DEVICE and fit.max_batch >= batch


def test_the_parts_add_up_and_agree_with_the_verdict(answered):
    for fields, answer in answered:
        fit = answer.fit
        parts = (fit.weights_gib, fit.kv_cache_gib, fit.recurrent_gib, fit.compute_gib, fit.overhead_gib)
        parts += (fit.projector_gib, fit.draft_gib)
        assert min(*parts, fit.host_gib) >= 0, fields
        assert fit.required_gib == pytest.approx(sum(parts), abs=1e-4), fields
        assert (fit.verdict == "no") == (answer.decode_tps is None), fields
        if fit.verdict == "no":
            assert answer.command is None and any("would fit" in note for note in answer.assumptions), fields
            continue
        assert fit.required_gib <= fit.available_gib + 1e-4 and fit.max_batch >= 1, fields
        if fit.verdict != "offload":
            assert (fit.verdict == "tight") == (fit.required_gib > 0.95 * fit.available_gib), fields


def test_more_context_or_batch_never_needs_less_memory(answered, fit_with):
    for fields, answer in answered:
        if answer.fit.verdict not in ON_DEVICE:
            continue
        for change in (
            {"context": fields["context"] + 900},
            {"context": fields["context"] * 3},
            {"batch": 65},
        ):
            assert fit_with(fields, **change, gpu_layers=-1).required_gib >= answer.fit.required_gib - 1e-4, (
                fields,
                change,
            )


def test_max_context_fits_and_one_more_token_does_not(predictor, answered, fit_with):
    for fields, answer in answered:
        fit, trained = answer.fit, predictor.catalogue.models[fields["model"]].max_context or MAX_TOKENS
        if fit.verdict == "offload" and fit.max_context >= min(fields["context"], trained):
            # The weights alone overflow, so the figure is for the chosen offload.
            placement = {"gpu_layers": fit.gpu_layers, "cpu_moe_layers": fit.cpu_moe_layers}
            assert fit_with(fields, context=fit.max_context, **placement).verdict == "offload", fields
            continue
        if fit.max_context:
            assert fit_with(fields, context=fit.max_context).verdict in ON_DEVICE, fields
        if fit.max_context < trained:
            split = (
                {"split": "tensor"} if answer.resolved.split == "tensor" else {}
            )  # or a pipeline takes over
            assert fit_with(fields, context=fit.max_context + 1, **split).verdict not in ON_DEVICE, fields


def test_max_batch_fits_and_one_more_sequence_does_not(answered, fit_with):
    for fields, answer in answered:
        most = answer.fit.max_batch
        if answer.fit.verdict == "offload" or not 0 < most < 256:
            continue
        assert wholly_on_device(fit_with(fields, batch=most), most), fields
        assert not wholly_on_device(fit_with(fields, batch=most + 1), most + 1), fields


def test_a_chosen_offload_is_the_same_when_forced(answered, fit_with):
    for fields, answer in answered:
        if (fit := answer.fit).verdict == "offload":
            forced = fit_with(fields, gpu_layers=fit.gpu_layers, cpu_moe_layers=fit.cpu_moe_layers)
            assert (forced.verdict, forced.required_gib) == ("offload", fit.required_gib), fields
            assert fit.host_gib > 0 and fit.max_batch >= fields["batch"], fields


def test_each_suggestion_really_fits(answered, fit_with):
    patterns = {
        "context": r"a context of ([\d,]+)",
        "batch": r"a batch of ([\d,]+)",
        "bpw": r"a quant of ([\d.]+)",
    }
    tried = set()
    for fields, answer in answered:
        for field, pattern in patterns.items():
            if found := re.search(pattern, " ".join(answer.assumptions)):
                tried.add(field)
                fit = fit_with(fields, **{field: found[1].replace(",", "")})
                # Bits alone stand for the nearest quant, which an old card may lack.
                assert fit.verdict in ON_DEVICE or (field == "bpw" and fit.reason), (fields, field)
    assert tried == set(patterns)


def test_a_tensor_split_flag_accounts_for_every_layer(answered):
    splits = [
        (a, re.search(r"-ts '?([\d,]+)", a.command)) for _, a in answered if "-ts " in (a.command or "")
    ]
    assert len(splits) > 20
    for answer, found in splits:
        counts = list(map(int, found[1].split(",")))
        assert (len(counts), sum(counts)) == (answer.resolved.device_count, answer.fit.gpu_layers)


def test_a_second_card_adds_room(predictor, fit_with):
    for model in predictor.catalogue.models:
        one, two = (
            fit_with({"model": model, "device": "RTX 3090"}, device_count=n, gpu_layers=-1) for n in (1, 2)
        )
        assert two.max_context >= one.max_context and two.max_batch >= one.max_batch, model


def _extreme(rng, field):
    low, high = (getattr(limit, "ge", None) or getattr(limit, "le", 0) for limit in field.metadata)
    value = rng.choice(
        [low, high, low + 1, *(math.exp(rng.uniform(math.log(low or 1), math.log(high))) for _ in "abc")]
        if low >= 0
        else [low, 0, 1, 20, high]
    )
    return int(value) if field.annotation == int | None else min(value, high)


def _finite(value):
    if isinstance(value, dict):
        return all(map(_finite, value.values()))
    return not isinstance(value, float) or math.isfinite(value)


def test_any_valid_request_gets_a_finite_answer_or_an_input_error(predictor):
    rng, catalogue = random.Random(11), predictor.catalogue
    choices = {
        "model": [*catalogue.models, *["a $(b) 'c'.gguf", "-rf 7b", "x\n70b"] * 10],
        "device": [
            *catalogue.devices,
            *["4090 + M4 Max", "2x EPYC 9654", "3090 + 7950X", "MI50 + 4070", "new card"] * 15,
        ],
        "quant": [*catalogue.quants, *["home-made"] * 10],
        "engine": [*ENGINES, "my engine; reboot"],
        "backend": ["cuda", "rocm", "vulkan", "metal", "sycl", "cpu"],
        "split": SPLITS,
        "kv_type": ["f32", "q8_0", "fp8", "q4_0/f16", "turbo3", "nvfp4", "/", "a/b/c"],
        "cpu": ["7950X", "2x EPYC 9654", "M2", "Strix Halo", "abacus"],
        "ram": ["64GB DDR5-6000 2ch", "1GB", "DDR3", "plenty"],
        "engine_version": ["b4753", "0.6.3", "latest"],
        "as_of": ["0001-01-01", "2024-06-01", "9999-12-31"],
        "flash_attention": [True, False],
        "speculative": [True, False],
        "vision": [True, False],
        "os": ["linux", "windows", "macos"],
    }
    numbers = {name: field for name, field in Request.model_fields.items() if len(field.metadata) == 2}
    requests = []
    for _ in range(6000):
        share = rng.choice([0.05, 0.15, 0.4])
        fields = {name: _extreme(rng, field) for name, field in numbers.items() if rng.random() < share}
        named = [name for name in choices if rng.random() < (0.95 if name in ("model", "device") else 0.3)]
        requests.append(Request.parse(fields | {name: rng.choice(choices[name]) for name in named}))

    results = list(zip(requests, predictor.predict_many(requests), strict=True))
    assert sum(not isinstance(result, InputError) for _, result in results) > 2000
    for request, result in results:
        if isinstance(result, InputError):
            assert result.problems[0].field in Request.model_fields, request
            continue
        assert _finite(asdict(result)), request
        assert len(set(result.assumptions)) == len(result.assumptions), request
        assert result.command is None or (result.command.isprintable() and shlex.split(result.command)), (
            request
        )


def test_a_remembered_computer_gives_the_answer_of_a_fresh_one(predictor, setups):
    rng = random.Random(3)
    hardware = {
        "ram": "32GB DDR4",
        "cpu": "5950X",
        "gpu_layers": 0,
        "split": "none",
        "os": "windows",
        "threads": 4,
    }
    for fields in rng.sample(setups, 20):
        changes = dict(rng.sample(sorted(hardware.items()), 2))
        request = Request.parse(
            fields | changes | {"device": "2x 3090", "device_count": None, "engine": None}
        )
        fresh = Predictor(predictor.artifact, predictor.catalogue)
        assert predictor.predict(request) == fresh.predict(request)
