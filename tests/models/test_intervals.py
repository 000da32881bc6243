"""What widens an interval."""

from itertools import pairwise

import pytest

from tokcast.models.request import Request
from tokcast.models.speed.doubts import NOVELTIES, SOURCES, support_keys
from tokcast.models.speed.intervals import Intervals

KNOWN = {"model": "llama-3.1-8b", "device": "rtx-3090", "quant": "Q4_K_M"}


def width(speed):
    return speed.value / speed.low


@pytest.mark.parametrize(
    "fields", [KNOWN, KNOWN | {"engine": "vllm", "quant": "AWQ"}, KNOWN | {"device": "7950X"}]
)
def test_later_software_is_no_faster_and_less_sure(predictor, fields):
    answers = [predictor.predict(fields | {"as_of": day}) for day in (None, "2027-09-01", "2029-01-01")]
    for phase in ("decode_tps", "prefill_tps"):
        for earlier, later in pairwise(getattr(answer, phase) for answer in answers):
            assert later.value == earlier.value
            assert width(later) > 1.01 * width(earlier)
    said = [any("No further gain is assumed" in note for note in answer.assumptions) for answer in answers]
    assert said == [False, True, True]


def test_the_farthest_date_still_has_an_interval(predictor):
    speed = predictor.predict(KNOWN | {"as_of": "9999-12-31"}).decode_tps
    assert speed.value / 10 < speed.low < speed.value < speed.high <= speed.ceiling


def test_an_engine_that_stands_still_does_not_drift(predictor):
    now, later = (
        predictor.predict(KNOWN | {"engine": "llamafile", "as_of": day}) for day in (None, "2029-01-01")
    )
    assert now.decode_tps == later.decode_tps


@pytest.mark.parametrize("index", range(len(NOVELTIES)), ids=NOVELTIES)
def test_each_thing_that_nobody_measured_widens_the_spread(predictor, index):
    (forecast,) = predictor.forecast_many([Request(**KNOWN)])
    case, known = forecast.case, predictor.artifact.intervals
    forgotten = {
        key: count for key, count in known.support.items() if key != support_keys(case.traits)[index]
    }
    before, after = (
        intervals.spreads(case.setup, case.traits, case.quantities, case.scales)
        for intervals in (known, Intervals(known.stored | {"support": forgotten}))
    )
    assert all(new > old for old, new in zip(before, after, strict=True))


def test_the_shipped_predictor_keeps_every_variance(predictor):
    for phase in ("decode", "prefill"):
        for variances in predictor.artifact.intervals.stored[phase]["variances"].values():
            assert tuple(variances) == SOURCES and min(variances.values()) > 0


@pytest.mark.parametrize("device", ["i5-12400", "Arc B580", "Raspberry Pi 5", "MI100"])
@pytest.mark.parametrize("engine", ["ollama", "koboldcpp", "ik_llama.cpp"])
def test_doubts_do_not_pile_up_into_a_range_that_says_nothing(predictor, device, engine):
    answer = predictor.predict(model="lfm2-8b-a1b", quant="IQ2_XS", device=device, engine=engine)
    for speed in filter(None, (answer.decode_tps, answer.prefill_tps)):
        assert speed.high / speed.low < 12
