import datetime
from collections import Counter

import pytest
from stores import RECEIVED, accepted, run, runs_around, small_corpus

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.predictor import Predictor
from tokcast.training.data import submitted
from tokcast.training.data.dataset import SUBMITTED
from tokcast.training.data.submitted import Accepted, select
from tokcast.training.fit.promotion import Data, compare_on_new_contributors
from tokcast.training.fit.train import train


def chosen(runs, corpus=()):
    return select(runs, corpus, shipped_catalogue())


def test_a_key_is_one_contributor_whatever_names_it_gives():
    claimed = small_corpus()[0].contributor
    runs = accepted([run(contributor=claimed, machine="a"), run(contributor="b", machine="b")])
    imported = [each._replace(key=None) for each in runs]
    fitted = [each.for_fit() for each in runs]
    assert {(m.source, m.contributor, m.machine) for m in fitted} == {(SUBMITTED, "submissions/key k1", None)}
    assert len({each.for_fit().origin for each in imported}) == 2
    assert claimed not in {each.for_fit().contributor for each in imported}


def test_a_senders_share_is_spread_over_devices_and_contributors(predictor, monkeypatch):
    monkeypatch.setattr(submitted, "MOST_RUNS_PER_SENDER", submitted.MOST_RUNS_PER_NEW_DEVICE + 1)
    early = [run(device="rtx-3090", contributor="other device"), run(contributor="quiet")]
    runs = accepted([*early, *runs_around(predictor, 1, 300, ["rtx-4090"], contributors=1)])
    runs += accepted([run(1 + index / 1e4) for index in range(50)], key="k2")
    selection = chosen(runs)
    assert Counter(each.measurement.contributor for each in selection.runs) == {
        "other device": 1,
        "quiet": 1,
        "user 0": submitted.MOST_RUNS_PER_NEW_DEVICE - 1,
        None: submitted.MOST_RUNS_PER_SETUP,
    }
    assert selection.runs[-1] == runs[-1]
    assert selection.left_out == {"past one sender's share": len(runs) - len(selection.runs)}


def test_what_is_left_out_is_counted_by_reason():
    runs = accepted([run(), run(speculative=True), run() | {"device": "no such card"}])
    runs.append(Accepted("copy", None, small_corpus()[0].replace(contributor="renamed"), RECEIVED))
    selection = chosen(runs, small_corpus())
    assert [(each.id, each.known_device) for each in selection.runs] == [(runs[0].id, "rtx-4090")]
    assert selection.left_out == {"speculative": 1, "unresolved": 1, "already in the corpus": 1}


def test_contributors_who_contradict_each_other_make_a_worse_candidate(predictor):
    base = Predictor(train(small_corpus(), calibration_from=predictor.artifact))
    fast, slow = (runs_around(base, factor, 12, ["rtx-4090"], contributors=1) for factor in (1.2, 0.8))
    runs = accepted(fast, "fast") + accepted(slow, "slow")

    def compare(fitted_on):
        data = Data(small_corpus(), runs)
        return compare_on_new_contributors(base.artifact, fitted_on, data, base.catalogue, lambda *_: None)

    comparison = compare(set())
    assert (comparison.contributors, comparison.runs, comparison.worse) == (2, 24, True)
    assert set(comparison.caused_by) <= {"key:fast", "key:slow"}
    assert comparison.caused_by
    assert compare({runs[0].contributor}) is None


def test_a_sites_contributors_count_separately_within_a_total(predictor, monkeypatch):
    bodies = runs_around(predictor, 1, 200, ["rtx-4090"], contributors=4)
    bodies[0]["contributor"] = "USER  1"
    runs = accepted(bodies, from_site=True)
    shares = Counter(each.for_fit().contributor for each in chosen(runs).runs)
    assert list(shares.values()) == [submitted.MOST_RUNS_PER_NEW_DEVICE] * 4
    assert len({each.for_fit().contributor for each in runs}) == 4
    monkeypatch.setattr(submitted, "MOST_RUNS_PER_SITE", 8)
    assert list(Counter(each.contributor for each in chosen(runs).runs).values()) == [2] * 4


def test_a_keys_run_is_left_out_where_it_cannot_speak_for_a_catalogue_device():
    described = {"device": "my card", "bandwidth_gbs": 900, "device_memory_gb": 24}
    odd = [described, {"fp16_tflops": 900}, {"power_limit_w": 30}, {"model": "mine", "params_b": 9}]
    runs = accepted([run(**fields) for fields in (*odd, {"engine": "mine"}, {"power_limit_w": 350})])
    selection = chosen(runs)
    assert selection.runs == runs[-1:]
    assert sorted(selection.left_out.values()) == [1, 1, 1, 2]
    assert len(chosen([each._replace(key=None) for each in runs]).runs) > 1


@pytest.mark.slow
@pytest.mark.parametrize("key", ["k1", None])
def test_a_future_date_moves_neither_today_nor_the_drift(key, predictor):
    corpus, (honest,) = small_corpus()[::6], accepted([run()], key)
    late, record = datetime.date(2099, 1, 1), honest.measurement
    dated = honest._replace(measurement=record.replace(date=late, setup=record.setup.replace(as_of=late)))
    assert dated.for_fit() == honest.for_fit()
    before, after = (
        train(Data(corpus, runs).measurements(), calibration_from=predictor.artifact)
        for runs in ([], [dated])
    )
    assert after.newest_software == before.newest_software
    assert after.intervals.stored["latest"] == before.intervals.stored["latest"]
