"""Python and HTTP accept and refuse the same values."""

import datetime
import json
import random
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pytest

import tokcast
from tokcast.models.check import CheckRequest
from tokcast.models.guide.shapes import CapacityRequest, RunnableRequest, SweepRequest
from tokcast.models.request import Measured, Request
from tokcast.training.data.record import Measurement

RUN = {"model": "llama-3.1-8b", "device": "RTX 4090"}
ROUTES = {
    "predict": (Request, RUN),
    "check": (CheckRequest, RUN | {"measured": {"decode_tps": 140}}),
    "sweep": (SweepRequest, RUN | {"values": [0]}),
    "capacity": (CapacityRequest, RUN),
    "runnable": (RunnableRequest, {"device": "RTX 4090", "q": "gemma-2-9b"}),
}
CONFIG = {
    "model_type": "llama",
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "num_attention_heads": 4,
    "vocab_size": 1000,
}


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 0


PLAIN = [
    *(None, True, False, 0, 1, 2, -1, 2.5, 4090, 10**30, float("nan"), float("inf")),
    *("", "2", "true", "cuda", "Q8_0", "2026-01-02", "a\0b", "\ud800", "x" * 301),
    *([], [1, 2], [True], ["a\0"], ["\ud800"], {}, {"decode_tps": True}),
]
# A Python value, and what a client would send for it.
VALUES = [
    *((value, value) for value in PLAIN),
    *((value, value.tolist()) for value in (np.True_, np.int64(2), np.float32(2.5), np.arange(2))),
    (np.str_("a\0b"), "a\0b"),
    ((1, 2), [1, 2]),
    (range(2), [0, 1]),
    ({2}, [2]),
    (Decimal(2), 2.0),
    (datetime.date(2026, 1, 2), "2026-01-02"),
    (MappingProxyType({"decode_tps": True}), {"decode_tps": True}),
]


def outcomes(reader, route, given, sent):
    """Each surface's answer, or None where it refuses."""
    try:
        answer = tokcast.to_dict(getattr(tokcast, route)(given))
    except tokcast.InputError:
        answer = None
    reply = reader.post(f"/{route}", content=json.dumps(sent))
    assert reply.status_code in (200, 422)
    return answer, reply.json() if reply.is_success else None


@pytest.mark.parametrize("route", ROUTES)
def test_the_surfaces_agree(reader, route):
    rng, (schema, base), accepted = random.Random(route), ROUTES[route], 0
    own = [name for name in schema.model_fields if name not in Request.model_fields]
    for _ in range(400):
        name, pair = rng.choice([*schema.model_fields, "gpu", *own * 8]), rng.choice(VALUES)
        if name == "measured" and rng.random() < 0.7:
            figure = rng.choice(list(Measured.model_fields))
            pair = [{figure: value} for value in pair]
        answer, body = outcomes(reader, route, *(base | {name: value} for value in pair))
        if pair[0] is not PLAIN[9]:  # JSON reads so long a number as a float, which a message may quote
            assert answer == body, (name, pair)
        assert (answer is None) == (body is None), (name, pair)
        accepted += answer is not None
    assert 40 < accepted < 360


@pytest.mark.parametrize(
    ("extra", "is_accepted"),
    [(nested(30), True), (nested(31), False), ({0: "label"}, True), (float("inf"), True), ("\ud800", False)],
)
def test_they_agree_on_what_a_config_may_hold(reader, extra, is_accepted):
    fields = {"device": "RTX 4090", "hf_config": CONFIG | {"extra": extra}}
    answer, body = outcomes(reader, "predict", fields, fields)
    assert answer == body and (answer is not None) == is_accepted


def test_what_json_cannot_say_is_refused():
    endless = {}
    endless["a"] = endless["b"] = endless
    for name, value in [
        *(("quant", b"Q8_0"), ("batch", b"2"), ("values", [b"2"]), ("values", iter([2]))),
        *(("hf_config", CONFIG | {"extra": object()}), ("hf_config", endless)),
    ]:
        with pytest.raises(tokcast.InputError, match=f"^{name}: This cannot be written as JSON"):
            tokcast.sweep(RUN | {name: value})


def test_every_way_in_gives_the_server_s_words(reader, predictor):
    fields = RUN | {"batch": True, "gpu": "a\0", "depth": -1}
    errors = reader.post("/check", json=fields | {"measured": {"ttft_ms": False}}).json()["errors"]
    assert [error["field"] for error in errors] == ["batch", "gpu", "measured.ttft_ms"]
    with pytest.raises(tokcast.InputError) as raised:
        predictor.predict(fields)
    assert [problem.message for problem in raised.value.problems] == [e["message"] for e in errors[:2]]
    with pytest.raises(ValueError, match="true or false"):
        Request(batch=True)


def test_a_stored_run_with_nul_still_opens_and_can_be_checked():
    record = Measurement.parse({"setup": RUN | {"cpu": "a\0b"}, "measured": {"ttft_ms": 9}, "note": "c\0"})
    assert (record.check_request().cpu, record.note) == ("a\ufffdb", "c\0")
