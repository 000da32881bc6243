import random
import runpy
from pathlib import Path

import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.guide import quality
from tokcast.models.guide.quality.lineage import lineage_of
from tokcast.models.guide.quality.linking import link
from tokcast.models.guide.quality.ratings import ratings, shipped_link
from tokcast.models.guide.quality.scores import Scale, Score, Subject, published_scores, rows_of

ROOT = Path(__file__).parents[3]
MODELS, QUANTS = shipped_catalogue().models, shipped_catalogue().quants
USES = ["chat", "code", "reasoning", "vision"]


def test_the_link_recovers_a_scale_through_shared_models():
    """Two releases with different units and no model in common; the anchor lacks the best models."""
    dice = random.Random(3)
    truth = {Subject(f"m{at}"): dice.uniform(100, 140) for at in range(60)}
    ordered = sorted(truth, key=truth.get)
    anchor = Scale("epoch_eci", "a", False)
    scales = {
        anchor: (ordered[:45], 0, 1),
        Scale("lmarena_text", "old", False): (ordered[:25], 500, 7),
        Scale("lmarena_text", "new", False): (ordered[25:], -40, 0.5),
        Scale("teci", "thin", True): (ordered[:3], 0, 2),
    }
    scores = [
        Score(subject, scale, offset + slope * (truth[subject] + dice.gauss(0, 0.3)), "2026-01", "", "")
        for scale, (subjects, offset, slope) in scales.items()
        for subject in subjects
    ]
    found = link(scores, anchor)
    assert found.levels == pytest.approx(truth, abs=1.5)
    assert set(scales) - set(found.lines) == {Scale("teci", "thin", True)}


def test_releases_and_reporters_are_linked_apart():
    lines = shipped_link().lines
    counts = {
        name: sum(scale.benchmark == name for scale in lines)
        for name in ("epoch_eci", "livebench", "gpqa_diamond")
    }
    assert counts == {"epoch_eci": 2, "livebench": 5, "gpqa_diamond": 2}
    assert all(line.slope > 0 and scale.release != "unstated" for scale, line in lines.items())


def test_every_score_has_its_model_credit_licence_and_date():
    for score in published_scores():
        assert score.subject.model in MODELS and score.copied_from and score.month >= "2023"
        assert score.licence in quality.credits()[0]
        assert (score.licence == "CC-BY-SA-4.0") == (score.scale.benchmark == "livebench")
    assert {row["model"] for row in rows_of("lineage.csv")} <= set(MODELS)


def test_the_manual_has_the_figures_of_leaving_one_benchmark_out():
    report = runpy.run_path(str(ROOT / "benchmarks" / "quality_link.py"))["report"]()
    assert "\n".join(report) in (ROOT / "docs" / "runnable.md").read_text()


@pytest.mark.parametrize(
    ("model", "use", "basis"),
    [
        ("qwen3.8-27b", "code", "independent"),
        ("gemma-4-12b", "chat", "vendor"),
        ("muse-glimmer-30b", "chat", "independent"),
        ("muse-glimmer-30b", "code", "estimate"),
        ("qwen3.8-2.4t-a95b", "chat", "estimate"),
        ("qwen3.8-27b", "vision", "estimate"),
    ],
)
def test_a_score_says_what_it_rests_on(model, use, basis):
    found = quality.quality_of(model, "Q4_K_M", use)
    assert found.basis == basis and found.source and (basis != "estimate" or found.note)


def test_a_use_has_its_own_benchmarks():
    chat, code = (quality.quality_of("gemma-3-27b", use=use) for use in ("chat", "code"))
    assert "LMArena" in chat.source and "Aider" not in chat.source
    assert "Aider" in code.source and "LMArena" not in code.source and code.score < chat.score


def test_a_sibling_or_another_mode_lends_no_score():
    levels = shipped_link().levels
    assert levels[Subject("qwen2.5-32b", "qwq-32b")] > levels[Subject("qwen2.5-32b")] + 5
    assert ratings("reasoning")["qwen2.5-32b"].points < ratings("reasoning")["qwen3-14b"].points
    assert levels[Subject("qwen3-8b")] > levels[Subject("qwen3-8b", thinking_off=True)] + 5
    assert "thinking on" in quality.quality_of("qwen3-8b").note


def test_no_score_is_invented():
    scored = {score.subject.model for score in published_scores()}
    assert len(scored) > 160 and quality.quality_of("no-such-model") is None
    for use in USES:
        assert {model for model in MODELS if quality.quality_of(model, use=use)} == scored
        assert max(rating.points for rating in ratings(use).values()) == pytest.approx(100)


def test_fewer_bits_never_score_more():
    ladders = [
        ("BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q3_K_M", "UD-Q2_K_XL", "IQ1_S"),
        ("MLX-8bit", "MLX-6bit", "MLX-4bit", "MLX-3bit", "MLX-2bit"),
        ("BF16", "FP8", "AWQ-4bit"),
    ]
    for ladder in ladders:
        losses = [quality.quant_loss(MODELS["qwen3.8-27b"], quant) for quant in ladder]
        assert losses == sorted(set(losses))
    dice = random.Random(5)
    for quant in QUANTS:
        found = quality.quality_of(dice.choice(sorted(ratings("chat"))), quant, dice.choice(USES))
        assert 0 <= found.score <= found.full_score <= 100
        assert found.score + found.quant_loss == pytest.approx(found.full_score)
    assert quality.quality_of("gpt-oss-120b", "MXFP4").quant_loss == 0
    assert quality.quality_of("qwen3.8-27b", "Q3_K_M").quant_loss > 2


@pytest.mark.parametrize(
    ("model", "use", "drawback"),
    [
        ("qwen3.8-27b", "chat", None),
        ("qwen3.6-35b-a3b", "chat", None),  # the newer 27B is far heavier to run
        ("glm-4.7-flash", "chat", None),
        ("qwen3-coder-next", "code", None),
        ("qwen3-coder-next", "chat", "made for code"),
        ("gemma-3-12b", "chat", "Gemma 4 12B supersedes it"),
        ("llama-3.3-70b", "chat", "older generation"),
        ("minimax-m2-reap-172b", "chat", "pruned"),
        ("olmo-hybrid-7b", "chat", "base model"),
    ],
)
def test_which_models_are_current(model, use, drawback):
    found = quality.candidate(MODELS[model], use)
    assert found.is_current if drawback is None else drawback in found.drawback


def test_candidates_come_best_first():
    found = quality.candidates(MODELS.values(), "vision")
    scores = [one.score for one in found if one.score is not None]
    assert scores == sorted(scores, reverse=True) == [one.score for one in found[: len(scores)]]
    assert len(found) > len(scores) and all(lineage_of(one.shape).sees for one in found)
