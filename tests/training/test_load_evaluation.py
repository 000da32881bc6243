import math

import pytest

from tokcast.models.guide.shapes import Range
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.evaluation import load


def test_latency_is_scored_only_well_below_a_measured_saturation(predictor):
    by_shape = {(rows[0]["source"], rows[0]["prompt_tokens"]): rows for rows in load.sweeps()}
    scores = list(load.score_sweep(predictor, by_shape["a100-gemma4-rates", "1024"]))
    assert [score.figure for score in scores] == [load.SWEEP, load.MEDIAN, load.TAIL, load.DECODE]
    assert [score.measured for score in scores[:2]] == [2.891, 248.608]
    assert not list(load.score_sweep(predictor, by_shape["a100-pcie-qwen3-32b", "512"]))


def test_a_figure_that_was_not_given_is_the_worst_miss():
    given, lacking = (load.Score(load.SWEEP, "", "", 2.0, each) for each in (Range(3, 1, 4), None))
    assert (given.ratio, given.is_covered, lacking.ratio, lacking.is_covered) == (1.5, True, math.inf, False)
    assert load.median_error([given, given, lacking]) == pytest.approx(0.5)


def test_no_fit_sees_the_contributors_that_it_scores(predictor, monkeypatch, tmp_path):
    corpus, held = shipped_corpus(), []

    def without(contributors, *_):
        held.append(set(contributors))
        return predictor

    monkeypatch.setattr(load, "_without", without)
    monkeypatch.setattr(load, "shipped_corpus", lambda: corpus[::20])
    monkeypatch.setattr(load, "score_sweep", lambda _, rows: [rows[0]["contributor"] in held[-1]])
    monkeypatch.setattr(load, "score_queued", lambda _, run: run.contributor in held[-1])
    were_held = load.held_out_scores(tmp_path)
    assert len(were_held) > len(load.sweeps()) and all(were_held)
