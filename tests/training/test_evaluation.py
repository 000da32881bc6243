"""The evaluation neither leaks nor flatters. Made-up scores here test only its arithmetic."""

import csv
import json
import math
import random
import re
from collections import Counter

import numpy as np
import pytest

from tokcast.app import cli
from tokcast.models.catalogue import DATA_DIR, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import newest_software, resolve_rows
from tokcast.training.data.folds import balanced_folds, machine_of
from tokcast.training.data.record import Measurement
from tokcast.training.evaluation import holdouts
from tokcast.training.evaluation.bootstrap import Resamples, quantile
from tokcast.training.evaluation.evaluate import evaluate, fit_fold, summarise_again
from tokcast.training.evaluation.figures import interval_scores
from tokcast.training.evaluation.plots import save_plots
from tokcast.training.evaluation.report import headline, tables
from tokcast.training.evaluation.score_files import FoldKey, read_folds, write_folds
from tokcast.training.evaluation.scoring import Score, score_rows, summarise, summarise_own_runs
from tokcast.training.evaluation.slices import SLICES, errors, slices_of
from tokcast.training.fit.train import train

# What release 0.1.0's /accuracy had.
RELEASED_KEYS = "data_hash seeds measurements slices holdouts excluded checker points"
RELEASED_SLICE_KEYS = (
    "id label rows contributors called_no_fit error weighted_error within_1_5x bias coverage "
    "weighted_coverage width baselines error_by_seed"
)


@pytest.fixture(scope="module")
def corpus():
    return shipped_corpus()


@pytest.fixture(scope="module")
def rows(corpus):
    """A few runs of every machine."""
    taken = Counter()
    some = [m for m in corpus if taken.update([key := (m.contributor, m.setup.device)]) or taken[key] <= 3]
    return [row for row in resolve_rows(some, shipped_catalogue())[0] if row.case]


def machines(rows):
    return Counter(name for name, _ in {(name, machine_of(row)) for row in rows for name in slices_of(row)})


def shared(rows, fold, label):
    return {label(rows[index]) for index in fold.train} & {label(rows[index]) for index in fold.test}


@pytest.mark.parametrize("seed", holdouts.SEEDS)
def test_contributor_folds_test_every_row_once_and_are_alike(rows, seed):
    folds = holdouts.by_contributor(rows, seed)
    assert sorted(index for fold in folds for index in fold.test) == list(range(len(rows)))
    assert not any(shared(rows, fold, lambda row: row.contributor) for fold in folds)
    whole = machines(rows)
    for fold in folds:
        held = machines([rows[index] for index in fold.test])
        for name in (name for name in SLICES if not name.startswith("recent")):
            assert 0.6 < held[name] * len(folds) / whole[name] < 1.4, name


def test_folds_follow_the_seed_and_not_the_order_of_the_rows(rows):
    first, second = (balanced_folds(rows, 5, seed) for seed in (1, 2))
    assert (first != second).mean() > 0.5
    assert (balanced_folds(rows[::-1], 5, 1)[::-1] == first).all()


def test_a_few_rows_are_dealt_whole_and_spread_out(rows):
    dice = random.Random(0)
    for count in range(12):
        few = dice.sample(rows, count)
        dealt = set(zip((row.contributor for row in few), balanced_folds(few, 4, count), strict=True))
        assert len(dealt) == len({row.contributor for row in few})
        assert len({fold for _, fold in dealt}) == min(len(dealt), 4)


@pytest.mark.parametrize(
    ("split", "label"),
    [
        (holdouts.by_device, lambda case: case.setup.rig.lead.id),
        (holdouts.by_model, lambda case: case.traits.model),
        (holdouts.by_family, lambda case: holdouts.lineage(case.setup.shape.family)),
    ],
)
def test_a_harder_fold_trains_on_neither_its_labels_nor_its_contributors(rows, split, label):
    folds = split(rows)
    for fold in folds:
        assert not shared(rows, fold, lambda row: row.contributor)
        assert not shared(rows, fold, lambda row: label(row.case))
    tested = [machines([rows[index] for index in fold.test])["local_decode"] for fold in folds]
    assert sum(tested) > machines(rows)["local_decode"] / 2 and max(tested) < 0.45 * sum(tested)


def test_a_lineage_holds_every_sibling():
    for siblings in ("gemma gemma2 gemma3n gemma4", "qwen3-next qwen3.5", "deepseek deepseek-v4 kimi"):
        assert len(set(map(holdouts.lineage, siblings.split()))) == 1
    assert len(set(map(holdouts.lineage, ("gemma4", "llama", "qwen3", "qwen3.5", "gpt-oss")))) == 5


def test_the_newest_software_is_tested_on_a_fit_of_older_software(rows):
    (fold,) = holdouts.by_date(rows)
    seen, unseen = ([rows[at].case.setup.software_date for at in side] for side in (fold.train, fold.test))
    assert max(seen) < min(unseen)
    assert not shared(rows, fold, lambda row: row.contributor)


def resolved(measured=None, flags=(), **setup):
    asked = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "rtx-4090", "prompt_tokens": 512} | setup
    run = {"setup": asked, "measured": measured or {"decode_tps": 2, "prefill_tps": 90}, "flags": flags}
    return resolve_rows([Measurement.parse(run)], shipped_catalogue())[0][0]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({}, "local_decode local_prefill"),
        ({"model": "qwen3.6-27b"}, "local_decode local_prefill recent_decode recent_prefill"),
        ({"model": "qwen3.6-27b", "prompt_tokens": 64}, "local_decode recent_decode"),
        ({"model": "qwen3.6-27b", "gpu_layers": 20}, "offload_decode"),
        ({"model": "qwen3.6-27b", "speculative_method": "mtp"}, "speculative_decode"),
        ({"engine": "vllm", "quant": "FP8", "batch": 8, "speculative": True}, "speculative_decode"),
        ({"speculative": True, "flags": ["suspect"]}, ""),
    ],
)
def test_slices(run, expected):
    assert sorted(slices_of(resolved(**run))) == expected.split()


def test_release_dates_are_months_of_catalogue_entries():
    with (DATA_DIR / "model_releases.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            assert row["model"] in shipped_catalogue().models and row["source"]
            assert re.fullmatch(r"20\d\d-\d\d", row["released"])


def test_a_run_called_too_large_is_a_miss(predictor):
    ran = resolved(
        {"decode_tps": 2}, model="llama-3.3-70b", quant="FP8", device="rtx-3060-12gb", engine="vllm"
    )
    (found,) = summarise([score_rows(predictor, [ran])], {})
    assert (found["called_no_fit"], found["weighted_coverage"]) == (1, 0)
    assert found["weighted_error"] > 100 and found["weighted_width"] is None


def test_each_stage_is_scored_apart(predictor, rows):
    found = summarise([score_rows(predictor, rows[::4])], {})[0]
    naive, priors, fitted = (found["baselines"][name] for name in ("naive", "priors", "roofline"))
    assert naive["weighted_error"] > priors["weighted_error"] > fitted["weighted_error"]
    assert priors["next_change"] == pytest.approx(
        fitted["weighted_error"] - priors["weighted_error"], abs=2e-4
    )


def score(row, contributor, ratio, reach=1.25):
    """Measured at 100 tok/s, and predicted at `ratio` times that."""
    speeds = (100 * ratio, 100 * ratio / reach, 100 * ratio * reach, 100.0, 100.0, 100.0)
    return Score("local_decode", f"row {row}", f"user {contributor}", "card", 0, 1.0, 100.0, *speeds)


def test_a_busy_machine_counts_once():
    scores = [score(n, 0, 1.02) for n in range(90)] + [score(90 + n, n, 1.5, 1.1) for n in range(1, 10)]
    (found,) = summarise([scores], {})
    assert (found["rows"], found["machines"]) == (99, 10)
    by_row = [found[key] for key in ("error", "bias", "coverage", "width")]
    assert by_row == pytest.approx([0.02, 0.02, 90 / 99, 1.5625], abs=1e-4)
    by_machine = [found[f"weighted_{key}"] for key in ("error", "bias", "coverage", "width")]
    assert by_machine == pytest.approx([0.5, 0.5, 0.1, 1.21])
    predicted, weights = np.array([110.0, 110.0, 110.0, 50.0]), np.array([0.1, 0.1, 0.1, 1.0])
    assert errors(predicted, np.full(4, 100.0), weights) == pytest.approx(
        {"error": 0.1, "weighted_error": 0.5}
    )


def test_repeating_runs_or_seeds_does_not_narrow_a_confidence_interval():
    ratios = np.random.default_rng(0).lognormal(0, 0.2, 30)
    once = [score(n, n, ratio) for n, ratio in enumerate(ratios)]
    found = [summarise(runs, {})[0]["ci95"]["weighted_error"] for runs in ([once], [once * 20], [once] * 3)]
    assert found[0] == found[1] == found[2] and found[0][0] < found[0][1]
    assert "ci95" not in summarise([once[:4] * 20], {})[0]


def test_confidence_intervals_hold_the_truth_as_often_as_they_say():
    dice, hits = np.random.default_rng(0), 0
    owners = [(f"user {n // 3}", "card") for n in range(120)]
    weights = Resamples(name for name, _ in owners).by_machine(owners)
    for _ in range(200):
        medians = quantile(dice.normal(size=40).repeat(3) + dice.normal(0, 0.1, 120), weights)
        low, high = np.quantile(medians[1:], (0.025, 0.975))
        hits += low <= 0 <= high
    assert 178 <= hits <= 198


def test_the_true_interval_has_the_best_score():
    measured = np.random.default_rng(0).lognormal(0, 0.2, 20_000)
    reaches = np.exp(0.2 * 1.2816 * np.array([0.5, 0.8, 1, 1.25, 2]))
    assert np.argmin([interval_scores(measured, 1 / reach, reach).mean() for reach in reaches]) == 2


@pytest.mark.parametrize("is_informed", [True, False])
def test_varying_widths_beat_one_width_only_if_they_follow_the_error(is_informed):
    dice, scores = np.random.default_rng(0), []
    for n in range(400):
        spread, other = (0.05, 0.4) if n % 2 else (0.4, 0.05)
        scores.append(
            score(n, n, dice.lognormal(0, spread), math.exp(1.28 * (spread if is_informed else other)))
        )
    low, high = summarise([scores], {})[0]["constant_interval"]["ci95"]["our_change"]
    assert high < 0 if is_informed else low > 0


def test_own_runs_are_compared_on_the_same_rows():
    plain = [score(n, n, 1.2 if n < 6 else 3.0) for n in range(20)]
    (found,) = summarise_own_runs([plain], [[score(n, n, 1.05, 1.1) for n in range(6)]])
    assert (found["machines"], found["before"]["weighted_error"], found["change"]) == (6, 0.2, -0.15)
    assert (found["before"]["weighted_width"], found["after"]["weighted_width"]) == (1.5625, 1.21)


def test_scores_survive_their_file_and_a_wrong_file_is_named(tmp_path):
    folds = {FoldKey("contributors", seed, 0): [score(seed, 'a "b", c', 1 / 3)] for seed in (1, 2)}
    write_folds(folds, tmp_path / "folds.csv")
    assert read_folds(tmp_path / "folds.csv") == folds
    with pytest.raises(InputError, match=r"accuracy\.json cannot be read"):
        summarise_again(tmp_path)
    (tmp_path / "folds.csv").write_text("slice\nlocal_decode\n")
    with pytest.raises(InputError, match=r"folds\.csv does not hold the scores"):
        summarise_again(tmp_path)


@pytest.fixture(scope="module")
def scoreboards(corpus):
    return [m for m in corpus if m.source in ("llamacpp-scoreboard-cuda", "llamacpp-scoreboard-apple")]


@pytest.mark.slow
def test_a_fold_is_fitted_as_if_the_other_rows_did_not_exist(scoreboards, corpus):
    later = [m for m in corpus if m.setup.as_of and m.setup.as_of > newest_software(scoreboards)][-200:]
    rows, newest = resolve_rows(scoreboards + later, shipped_catalogue())
    assert newest > newest_software(scoreboards)
    assert fit_fold(rows[: len(scoreboards)]).artifact.to_files() == train(scoreboards).to_files()


@pytest.mark.slow
def test_an_evaluation_gives_tables_and_plots_and_can_be_rebuilt(scoreboards, corpus, tmp_path):
    several_models = [m for m in corpus if m.contributor == "cloud-gpu-shopper-ollama"]
    evaluation = evaluate(scoreboards + several_models, quick=True)
    report, decode = evaluation.report, evaluation.report["slices"][0]
    assert set(report) >= set(RELEASED_KEYS.split()) and set(decode) >= set(RELEASED_SLICE_KEYS.split())
    assert set(decode["baselines"]["llmfit"]) >= {"error", "our_error", "our_weighted_error", "rows"}
    assert decode["id"] == "local_decode" and decode["rows"] > len(scoreboards)
    low, high = decode["ci95"]["weighted_error"]
    assert low < decode["weighted_error"] < high < decode["baselines"]["naive"]["weighted_error"]
    assert 0 < report["own_runs"][0]["rows"] < decode["rows"]
    assert report["checker"]["fast_flagged"]["share"] > 0.8
    assert f"{decode['weighted_error']:.1%} ({100 * low:.1f} to" in tables(report)[0].markdown()
    assert headline(report).rows[0][1] == str(decode["machines"])

    save_plots(evaluation.scores, tmp_path)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"] * 2
    write_folds(evaluation.folds, tmp_path / "folds.csv")
    (tmp_path / "accuracy.json").write_text(json.dumps(report | {"slices": [], "own_runs": []}))
    again = tmp_path / "again"
    assert cli.run(["evaluate", "--scores", str(tmp_path), "--output", str(again)]) == 0
    assert json.loads((again / "accuracy.json").read_text()) == report
