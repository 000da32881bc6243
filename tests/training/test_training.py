import json
from collections import Counter

import numpy as np
import pytest
from frozen import stored_predictor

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
from tokcast.training.evaluation.holdouts import SEEDS, by_contributor
from tokcast.training.evaluation.scoring import score_rows, summarise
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
    speeds, low_ends = np.nanquantile(np.abs(np.log(new / old)), (0.5, 0.98), axis=0).T
    assert (speeds < (0.005, 0.03)).all(), RETRAIN
    # The spread's trees split elsewhere after a change in rounding: 1% and 9% between two processors.
    assert (low_ends < (0.03, 0.18)).all(), RETRAIN


@pytest.mark.slow
def test_accuracy_holds_on_one_fold_of_unseen_contributors(rows, resolved):
    """A guard with room for one fold's noise. `tokcast evaluate` gives the reported figures."""
    fold = by_contributor(rows, SEEDS[0])[0]
    fitted = Predictor(train_rows([rows[index] for index in fold.train], resolved[1]))
    scores = score_rows(fitted, [rows[index] for index in fold.test])
    found = {each["id"]: each for each in summarise([scores], peer_estimates_tps())}
    print({name: (each["weighted_error"], each["weighted_coverage"]) for name, each in found.items()})
    limits = {"local_decode": 0.13, "local_prefill": 0.14, "serving_decode": 0.35, "cpu_decode": 0.27}
    for name, limit in limits.items():
        assert found[name]["weighted_error"] < limit, name
        assert found[name]["weighted_error"] < found[name]["baselines"]["naive"]["weighted_error"], name
    local = found["local_decode"]
    assert local["weighted_error"] < 0.65 * local["baselines"]["llmfit"]["weighted_error"]
    assert 0.7 < local["weighted_coverage"] < 0.9


def test_training_is_reproducible(scoreboards):
    assert train(scoreboards).to_files() == train(scoreboards).to_files()


def test_speculative_runs_teach_speculation_and_never_move_plain_speeds(corpus, scoreboards, predictor):
    speculative = [m for m in corpus if m.source == "qwen38-mtp" and m.setup.speculative]
    plain, mixed = (
        Predictor(train(data, calibration_from=predictor.artifact))
        for data in (scoreboards, scoreboards + speculative)
    )
    assert mixed.artifact.newest_software == plain.artifact.newest_software
    for run in speculative[::8]:
        off = {"model": run.setup.model, "device": run.setup.device, "quant": "Q2_K", "gpu_layers": -1}
        before, after = plain.predict(off), mixed.predict(off)
        assert (after.decode_tps, after.prefill_tps) == (before.decode_tps, before.prefill_tps)

    rows, _ = resolve_rows(speculative, predictor.catalogue)
    before, after = (summarise([score_rows(p, rows)], {})[0]["weighted_error"] for p in (plain, mixed))
    assert after < before


def test_a_predictor_that_borrows_format_1s_intervals_counts_speculation_once(scoreboards, predictor):
    old, new = (
        Predictor(train(scoreboards, calibration_from=p.artifact)) for p in (stored_predictor(), predictor)
    )
    asked = {"model": "qwen3.6-27b", "device": "rtx-4090", "speculative": True}
    assert old.predict(asked).decode_tps.value == new.predict(asked).decode_tps.value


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


@pytest.mark.parametrize(("peak_gib", "verdict"), [(12.0, "tight"), (8.2, "offload"), (None, "offload")])
def test_a_runs_memory_outranks_the_guess_that_ollama_offloaded_it(corpus, peak_gib, verdict):
    setup = Request.parse(
        {"model": "gpt-oss-20b", "quant": "Q4_K_M", "device": "3060 12GB", "engine": "ollama"}
    )
    measured = Measured(decode_tps=74, peak_vram_gib=peak_gib)
    run = corpus[0].model_copy(update={"setup": setup, "measured": measured, "flags": ()})
    (row,), _ = resolve_rows([run], shipped_catalogue())
    assert (row.case.placement.fit.verdict, trainable(row)) == (verdict, verdict == "tight")
