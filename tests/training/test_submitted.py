import datetime
from collections import Counter
from statistics import geometric_mean

import pytest
from stores import run, runs_around, small_corpus

from tokcast.app.store.intake import SubmissionRequest
from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.predictor import Predictor
from tokcast.training.data import submitted
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import SUBMITTED
from tokcast.training.data.submitted import Accepted, select
from tokcast.training.fit.promotion import Data, compare_on_new_contributors
from tokcast.training.fit.train import train

TODAY = datetime.date(2026, 12, 1)
DEVICES = ["rtx-4090", "rtx-3090", "rtx-4070", "rtx-5090", "RX 7900 XTX", "M4 Max"]
MODELS = ["llama-2-7b", "llama-3.1-8b", "qwen3-8b", "qwen3-14b", "llama-3.2-3b"]


def accepted(bodies, key="k1"):
    records = (SubmissionRequest.parse(body).record() for body in bodies)
    return [Accepted(f"{key} {index}", key, record, TODAY) for index, record in enumerate(records)]


def chosen(runs, corpus=()):
    return select(runs, corpus, shipped_catalogue())


def speed(predictor, device, phase):
    answers = (predictor.predict(model=model, device=device) for model in MODELS)
    return geometric_mean(getattr(answer, phase).value for answer in answers)


@pytest.mark.slow
def test_one_keys_flood_of_fast_runs_moves_predictions_little(predictor):
    """On the whole corpus, since what one sender can do depends on what everyone else has measured."""
    corpus = shipped_corpus()
    before = Predictor(train(corpus, calibration_from=predictor.artifact))
    flood = accepted(runs_around(before, 1.25, 2000, DEVICES[:1], contributors=2000))
    data = Data(corpus, chosen(flood, corpus).runs)
    after = Predictor(train(data.measurements(), calibration_from=predictor.artifact))
    moves = {
        (device, phase): speed(after, device, phase) / speed(before, device, phase) - 1
        for device in DEVICES
        for phase in ("decode_tps", "prefill_tps")
    }
    print(moves)
    assert after.version != before.version
    assert max(map(abs, moves.values())) < 0.06, moves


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
    runs.append(Accepted("copy", None, small_corpus()[0].replace(contributor="renamed"), TODAY))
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
    assert compare({runs[0].contributor}) is None


@pytest.mark.slow
def test_a_key_cannot_widen_the_intervals_with_invented_machines(predictor):
    corpus = [m for m in shipped_corpus() if m.source.startswith("llamacpp-scoreboard")]
    devices = sorted({m.setup.device for m in corpus if m.source.endswith("cuda")})
    flood = accepted(runs_around(predictor, 0.5, 300, devices, contributors=300))
    before, after = (
        Predictor(train(Data(corpus, runs).measurements()))
        .predict(model="llama-2-7b", device="M2 Max")
        .decode_tps
        for runs in ([], chosen(flood, corpus).runs)
    )
    assert after.value / after.low == pytest.approx(before.value / before.low, rel=0.1)
