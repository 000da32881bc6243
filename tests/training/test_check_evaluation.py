from collections import Counter

import pytest

from tokcast.training.data.dataset import resolve_rows
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.check_evaluation import summarise_checks, tally_checks

RUN = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "rtx-4090", "prompt_tokens": 512}


@pytest.fixture
def summary(predictor):
    """Of runs that measured some multiple of their prediction."""

    def record(changes, times=1.0, flags=()):
        answer = predictor.predict(RUN | changes)
        measured = {"decode_tps": answer.decode_tps.value * times, "prefill_tps": answer.prefill_tps.value}
        return Measurement.parse({"setup": RUN | changes, "measured": measured, "flags": flags})

    def of(*runs):
        rows, _ = resolve_rows([record(*run) for run in runs], predictor.catalogue)
        return summarise_checks(tally_checks(predictor, rows))

    return of


def test_every_planted_fault_is_counted(summary):
    found = summary(({},), ({"batch": 16},), ({"device": "Ryzen 9 7950X"},))
    local = "honest_flagged honest_impossible honest_reserved honest_slow doubled_flagged halved_slow"
    local += " fast_flagged slow_flagged cause_unit_error cause_swapped_metrics cause_batch_total"
    assert {name: figure["rows"] for name, figure in found.items()} == {
        **dict.fromkeys(local.split(), 2),
        **dict.fromkeys(("cause_cpu_fallback", "cpu_honest_flagged", "cpu_doubled_flagged"), 1),
    }
    assert found.pop("doubled_flagged")["share"] >= 0.5  # a local batch has a longer tail
    assert all(figure["share"] == ("honest" not in name) for name, figure in found.items())


def test_a_run_past_the_ceiling_counts_against_the_checker(summary):
    found = summary(({},), ({}, 0.1), ({}, 10), ({},))
    assert found["honest_flagged"] == {"share": 0.5, "rows": 4}
    assert found["honest_impossible"] == {"share": 0.25, "rows": 4}


def test_each_kind_of_run_is_counted_apart_and_doubtful_ones_not_at_all(summary):
    assert (
        summary(({}, 10, ["suspect"]), ({"speculative": True}, 20), ({"gpu_layers": 0}, 1, ["vm_slice"]))
        == {}
    )
    found = summary(({"engine": "vllm", "quant": "FP8"},), ({"gpu_layers": 0},))
    assert {name: figure["share"] for name, figure in found.items()} == {
        **{"serving_honest_flagged": 0, "serving_doubled_flagged": 1},
        **{"cpu_honest_flagged": 0, "cpu_doubled_flagged": 1},
    }


def test_folds_add_up():
    total = Counter({"slow_flagged rows": 1, "slow_flagged hits": 0}) + Counter(
        {"slow_flagged rows": 3, "slow_flagged hits": 3, "honest_flagged rows": 5, "honest_flagged hits": 0}
    )
    assert summarise_checks(total) == {
        "honest_flagged": {"share": 0, "rows": 5},
        "slow_flagged": {"share": 0.75, "rows": 4},
    }
