import json
import math
from collections import Counter

import numpy as np
import pytest

from tokcast.models.catalogue import DATA_DIR, shipped_catalogue
from tokcast.models.predictor import Predictor
from tokcast.models.request import Measured, Request
from tokcast.training.data.corpus_files import (
    CORPUS_DIR,
    data_hash,
    peer_estimates_tps,
    shipped_corpus,
    sources,
)
from tokcast.training.data.dataset import resolve_rows, trainable
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation.evaluate import evaluate
from tokcast.training.evaluation.holdouts import SEEDS, by_contributor, by_date, by_device, by_model
from tokcast.training.evaluation.plots import save_plots
from tokcast.training.evaluation.report import tables
from tokcast.training.evaluation.scoring import score_rows, summarise
from tokcast.training.evaluation.slices import errors
from tokcast.training.fit.train import train, train_rows

RETRAIN = "The shipped predictor is stale: run `tokcast train --output models/data/predictor`."


@pytest.fixture(scope="module")
def corpus():
    return shipped_corpus()


@pytest.fixture(scope="module")
def resolved(corpus):
    return resolve_rows(corpus, shipped_catalogue())


@pytest.fixture(scope="module")
def rows(resolved):
    return [row for row in resolved[0] if row.case]


@pytest.fixture(scope="module")
def scoreboards(corpus):
    return [m for m in corpus if m.source in ("llamacpp-scoreboard-cuda", "llamacpp-scoreboard-apple")]


def test_every_source_has_a_file_a_credit_and_a_licence(corpus):
    assert {path.stem for path in CORPUS_DIR.glob("*.csv")} == {"sources", *sources()}
    assert all(source.credit and source.licence for source in sources().values())
    assert all(m.contributor and m.machine for m in corpus)
    assert max(Counter(m.row_id for m in corpus).values()) == 1


def test_the_shipped_predictor_and_its_evaluation_are_of_this_corpus(predictor, corpus):
    assert predictor.artifact.data_hash == data_hash(corpus), RETRAIN
    report = json.loads((DATA_DIR / "accuracy.json").read_text())
    evaluated = (report["data_hash"], report["predictor_version"])
    assert evaluated == (data_hash(corpus), predictor.version), "Run `python docs/update_accuracy.py`."


@pytest.mark.slow
def test_the_shipped_predictor_is_what_this_code_trains(predictor, resolved, rows):
    """Catches a change to the physics, the memory rules or the catalogue. Processors differ a little."""
    fresh = Predictor(train_rows(*resolved))
    old, new = (
        np.array([(s.predicted_tps, s.low_tps) for s in score_rows(p, rows[::5])]) for p in (predictor, fresh)
    )
    moves = np.abs(np.log(new / old))
    assert np.nanmedian(moves) < 0.01 and np.nanquantile(moves, 0.98) < 0.06, RETRAIN


@pytest.mark.slow
def test_accuracy_holds_on_one_fold_of_unseen_contributors(rows, resolved):
    """A guard with room for one fold's noise. `tokcast evaluate` gives the reported figures."""
    fold = by_contributor(rows, SEEDS[0])[0]
    fitted = Predictor(train_rows([rows[index] for index in fold.train], resolved[1]))
    scores = score_rows(fitted, [rows[index] for index in fold.test])
    found = {each["id"]: each for each in summarise([scores], peer_estimates_tps())}
    print({name: (each["weighted_error"], each["weighted_coverage"]) for name, each in found.items()})
    limits = {"local_decode": 0.13, "local_prefill": 0.14, "serving_decode": 0.35, "cpu_decode": 0.23}
    for name, limit in limits.items():
        assert found[name]["weighted_error"] < limit, name
        assert found[name]["weighted_error"] < found[name]["baselines"]["naive"]["weighted_error"], name
    local = found["local_decode"]
    assert local["weighted_error"] < 0.65 * local["baselines"]["llmfit"]["weighted_error"]
    assert 0.7 < local["weighted_coverage"] < 0.9


def test_no_fold_trains_on_what_it_holds_out(rows):
    def shared(fold, label):
        return {label(rows[index]) for index in fold.train} & {label(rows[index]) for index in fold.test}

    contributors, devices, models = by_contributor(rows, 1), by_device(rows), by_model(rows)
    for fold in (*contributors, *devices, *models, *by_date(rows)):
        assert fold.train and fold.test
        assert not shared(fold, lambda row: row.contributor)
    assert not any(shared(fold, lambda row: row.case.setup.rig.lead.id) for fold in devices)
    assert not any(shared(fold, lambda row: row.case.traits.model) for fold in models)
    assert sorted(index for fold in contributors for index in fold.test) == list(range(len(rows)))


def test_training_is_reproducible(scoreboards):
    assert train(scoreboards).to_files() == train(scoreboards).to_files()


def test_speculative_runs_never_move_plain_decode(corpus, scoreboards, predictor):
    speculative = [m for m in corpus if m.setup.speculative]
    plain, mixed = (
        train(data, calibration_from=predictor.artifact) for data in (scoreboards, scoreboards + speculative)
    )
    newest = plain.newest_software
    assert mixed.newest_software == newest
    assert mixed.efficiencies.groups == plain.efficiencies.groups
    assert mixed.intervals.speculative_speedup > 1.2


def test_one_slow_rig_is_not_learned_as_a_law(scoreboards, predictor):
    """The halved figures test the fit's robustness, and are never shipped or scored."""
    runs = [m for m in scoreboards if m.setup.device == "rtx-4090"]
    slow = [
        m.replace(
            contributor="throttled",
            machine="throttled",
            measured=Measured(decode_tps=m.measured.decode_tps / 2),
        )
        for m in runs * 100
    ]
    before, after = (
        Predictor(train(data, calibration_from=predictor.artifact)).predict(runs[0].setup).decode_tps.value
        for data in (scoreboards, scoreboards + slow)
    )
    assert after == pytest.approx(before, rel=0.05)


def test_a_run_called_too_large_is_a_miss(predictor):
    ran = {
        "setup": {"model": "llama-3.3-70b", "device": "rtx-3060-12gb", "engine": "vllm"},
        "measured": {"decode_tps": 2},
    }
    found, _ = resolve_rows([Measurement.parse(ran)], predictor.catalogue)
    (score,) = score_rows(predictor, found)
    assert math.isnan(score.predicted_tps)
    assert errors(np.array([score.predicted_tps]), np.array([2.0]), np.ones(1))["error"] > 100


def test_errors_by_row_and_by_weight():
    found = errors(np.array([110.0, 110.0, 110.0, 50.0]), np.full(4, 100.0), np.array([0.1, 0.1, 0.1, 1.0]))
    assert found == pytest.approx({"error": 0.1, "weighted_error": 0.5})


@pytest.mark.slow
def test_an_evaluation_gives_tables_and_plots(scoreboards, tmp_path):
    evaluation = evaluate(scoreboards, quick=True)
    decode = evaluation.report["slices"][0]
    assert (decode["id"], decode["rows"]) == ("local_decode", len(scoreboards))
    assert decode["error"] < decode["baselines"]["naive"]["error"]
    assert evaluation.report["checker"]["fast_flagged"]["share"] > 0.8
    assert f"{decode['error']:.1%}" in tables(evaluation.report)[0].markdown()
    save_plots(evaluation.scores, tmp_path)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"] * 2


@pytest.mark.parametrize(("peak_gib", "verdict"), [(12.0, "tight"), (8.2, "offload"), (None, "offload")])
def test_a_runs_memory_outranks_the_guess_that_ollama_offloaded_it(corpus, peak_gib, verdict):
    setup = Request.parse(
        {"model": "gpt-oss-20b", "quant": "Q4_K_M", "device": "3060 12GB", "engine": "ollama"}
    )
    measured = Measured(decode_tps=74, peak_vram_gib=peak_gib)
    run = corpus[0].model_copy(update={"setup": setup, "measured": measured, "flags": ()})
    (row,), _ = resolve_rows([run], shipped_catalogue())
    assert (row.case.placement.fit.verdict, trainable(row)) == (verdict, verdict == "tight")
