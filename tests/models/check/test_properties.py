import math
import random

import orjson
import pytest

from tokcast.models.check import FLAGGED, CheckRequest, check_many
from tokcast.models.errors import InputError
from tokcast.models.request import Measured, Request

RANK = {"unverifiable": 0, "plausible": 0, "suspicious": 1, "impossible": 2}
TEXTS = {
    "engine": ["llama.cpp", "ollama", "mlx", "vllm", "exllama", "llamafile", "unheard-of"],
    "backend": ["cpu", "vulkan"],
    "kv_type": ["f16", "q8_0", "fp8"],
    "split": ["none", "layer", "tensor", "row", "data", "rpc"],
    "ram": ["64GB DDR5-6000 2ch", "8GB", "lots"],
    "cpu": ["Ryzen 9 7950X", "EPYC 9654", "abacus"],
    "flash_attention": [True, False],
    "speculative": [True, False],
}
LOOSE_DEVICES = ["RTX 3060", "H100", "M3 Max", "2x 3090", "RTX 4090 + RTX 3090", "Strix Halo", "2x EPYC 9654"]


def within_limits(dice, field):
    low, high = (next(getattr(m, key) for m in field.metadata if hasattr(m, key)) for key in ("ge", "le"))
    spread = math.exp(dice.uniform(math.log(max(low, 1e-9) if low > 0 else 1), math.log(high)))
    value = dice.choice([low, high, spread, spread, min(max(2 ** dice.randrange(10), low), high)])
    return int(value) if "int" in str(field.annotation) else value


def some_setup(dice, catalogue, unusual):
    body = {
        "model": dice.choice(list(catalogue.models)),
        "device": dice.choice(dice.choice([list(catalogue.devices), LOOSE_DEVICES])),
        "quant": dice.choice([None, "Q4_K_M", dice.choice(list(catalogue.quants))]),
        "batch": dice.choice([None, 1, 8]),
        "prompt_tokens": dice.choice([None, 0, 20, 2000]),
    }
    for name, field in Request.model_fields.items():
        if dice.random() < unusual:
            if name in TEXTS:
                body[name] = dice.choice(TEXTS[name])
            elif any(hasattr(m, "ge") for m in field.metadata):
                body[name] = within_limits(dice, field)
            elif name in ("model", "device"):
                body[name] = None
    return body


def some_figures(dice):
    names = dice.sample(list(Measured.model_fields), dice.randint(1, 4))
    return {name: dice.choice([1e-9, 1e15, *(10 ** dice.uniform(-1, 4) for _ in range(8))]) for name in names}


def numbers(value):
    if isinstance(value, float):
        yield value
    for child in vars(value).values() if hasattr(value, "__dict__") else ():
        yield from numbers(child)


@pytest.mark.parametrize("unusual", [0.03, 0.15])
def test_any_valid_body_gets_a_sound_answer(predictor, unusual):
    dice = random.Random(unusual)
    bodies = [
        some_setup(dice, predictor.catalogue, unusual) | {"measured": some_figures(dice)} for _ in range(600)
    ]
    results = check_many(predictor, [CheckRequest.parse(body) for body in bodies])
    answered = [(body, r) for body, r in zip(bodies, results, strict=True) if not isinstance(r, InputError)]
    assert {result.verdict for _, result in answered} == set(RANK)
    for body, result in answered:
        assert result.message.endswith((".", "?")), body
        assert result.metrics.keys() == body["measured"].keys()
        assert RANK[result.verdict] == max(RANK[metric.verdict] for metric in result.metrics.values())
        assert all(math.isfinite(n) for metric in result.metrics.values() for n in numbers(metric)), body
        assert len({cause.code for cause in result.causes}) == len(result.causes)
        assert orjson.dumps(result)


@pytest.mark.parametrize("name", list(Measured.model_fields))
def test_a_verdict_gets_no_better_as_a_claim_moves_further_out(predictor, name):
    dice = random.Random(name)
    setups = [some_setup(dice, predictor.catalogue, 0.02) for _ in range(25)]
    probes = check_many(predictor, [CheckRequest.parse(s | {"measured": {name: 1}}) for s in setups])
    flagged = 0
    for setup, probe in zip(setups, probes, strict=True):
        if isinstance(probe, InputError) or not (centre := probe.metrics[name].predicted):
            continue
        for sign in (1, -1):
            claims = [centre * factor**sign for factor in (1, 1.2, 1.5, 2, 3, 5, 10, 100, 1e5)]
            results = check_many(
                predictor, [CheckRequest.parse(setup | {"measured": {name: c}}) for c in claims]
            )
            ranks = [RANK[result.verdict] for result in results]
            assert ranks == sorted(ranks), setup
            assert ranks[0] == bool(probe.prediction.fit.reason), setup
            flagged += results[-1].verdict in FLAGGED
    assert flagged


def test_a_run_gets_the_same_answer_alone_and_among_others(predictor):
    dice = random.Random(1)
    bodies = [
        some_setup(dice, predictor.catalogue, 0.02) | {"measured": some_figures(dice)} for _ in range(60)
    ]
    requests = [CheckRequest.parse(body) for body in bodies]
    for request, among in zip(requests, check_many(predictor, requests), strict=True):
        (alone,) = check_many(predictor, [request])
        assert str(alone) == str(among) if isinstance(alone, InputError) else alone == among
