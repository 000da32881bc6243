"""What the searches leave out, to be quick, could not have been the answer."""

import random

import pytest

from tokcast.models.explain import Forecast
from tokcast.models.guide import search
from tokcast.models.guide.bounds import Needs, room_bytes
from tokcast.models.guide.judgement import evidence_level
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.screen import Screen
from tokcast.models.guide.shapes import RecommendRequest, TiersRequest
from tokcast.models.guide.tiers import steps, tiers
from tokcast.models.guide.tuning import stays_on_devices
from tokcast.models.request import Request

MODELS = ("qwen3.6-35b-a3b", "gpt-oss-120b", "gpt-oss-20b", "gemma-3-27b", "qwen3.5-9b", "llama-3.1-8b")


@pytest.fixture
def forecasts_made(predictor, monkeypatch):
    made, forecast_many = [], predictor.forecast_many
    monkeypatch.setattr(predictor, "forecast_many", lambda asked: made.extend(asked) or forecast_many(asked))
    return made


def test_no_forecast_passes_the_bounds_of_its_batch(predictor):
    dice = random.Random(1)
    cards = [d for d in predictor.catalogue.devices.values() if d.kind == "discrete" and d.bandwidth_gbs]
    requests = [
        Request(
            model=dice.choice(MODELS),
            device=dice.choice(cards).id,
            device_count=dice.choice((1, 1, 2, 4)),
            engine=dice.choice(("llama.cpp", "llama.cpp", "ollama", "vllm", "sglang")),
            batch=dice.choice((1, 2, 3.5, 16, 64, 256, 300)),
            prompt_tokens=dice.choice((0, 512, 8000)),
            ram_bandwidth_gbs=dice.choice((None, 40, 400)),
        )
        for _ in range(1000)
    ]
    running = [
        f for f in predictor.forecast_many(requests) if isinstance(f, Forecast) and stays_on_devices(f)
    ]
    assert sum(f.fit.verdict == "offload" for f in running) > 30
    for forecast in running:
        setup, tps = forecast.case.setup, forecast.decode_tps.value
        needs, rig, host_gbs = Needs.of_batch(setup), setup.rig, setup.host.bandwidth_gbs
        room = room_bytes(rig.lead, rig.memory_gb[0], rig.count)
        assert needs.may_fit(room, 1024), setup.request
        assert tps <= needs.most_decode_tps(rig.lead, setup.shards, host_gbs), setup.request
        assert tps <= needs.most_offloaded_tps(room, host_gbs), setup.request


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "qwen3.6-35b-a3b", "prompt_tokens": 30_000, "batch": 4, "min_decode_tps": 30},
        {"model": "gpt-oss-120b", "prompt_tokens": 9000, "budget": 2000, "whole_system": True},
        {"model": "qwen3.5-9b", "batch": 64, "min_decode_tps": 30, "engine": "vllm"},
    ],
)
def test_refinements_that_are_not_tried_change_no_answer(predictor, forecasts_made, monkeypatch, fields):
    ask = RecommendRequest.parse(fields | {"other_limit": 2})
    answer, count = recommend(predictor, shipped_prices(), ask), len(forecasts_made)
    monkeypatch.setattr(search.Search, "_is_promising", lambda *_: True)
    assert recommend(predictor, shipped_prices(), ask) == answer
    assert len(forecasts_made) - count > count


@pytest.mark.parametrize("fields", [{"batch": 8}, {"batch": 16, "engine": "vllm"}, {"depth": 60_000}])
def test_an_offer_that_cannot_be_measured_is_extrapolated(predictor, fields):
    ask = RecommendRequest.parse({"model": "gpt-oss-20b", "quant": "MXFP4"} | fields)
    screen, items = Screen(predictor, ask), search.Search(predictor, shipped_prices(), ask).find()["street"]
    levels = {evidence_level(item.forecast) for item in items if not screen.may_be_measured(item.offer)}
    assert levels == {"extrapolated"}


@pytest.mark.slow
@pytest.mark.parametrize("batch", [64, 512])  # with sound tiers, and with guesses alone
def test_machines_that_are_put_off_change_no_tier(predictor, forecasts_made, monkeypatch, batch):
    def bought():
        return [(row.request, row.price) for row in tiers(predictor, shipped_prices(), ask).tiers]

    ask = TiersRequest(batch=batch)
    sifted, count = bought(), len(forecasts_made)
    monkeypatch.setattr(steps, "_MOST_UNSIFTED", 10**6)
    assert bought() == sifted and any(request for request, _ in sifted)
    assert len(forecasts_made) - count > count
