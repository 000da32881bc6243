"""llama-bench's labels, known by their architecture and their parameter count."""

import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.names import Names
from tokcast.models.request import Request
from tokcast.models.resolve.model import resolve_model

NAMES = Names(shipped_catalogue())


def resolved(label, params_b, **fields):
    notes = []
    return resolve_model(Request(model=label, params_b=params_b, **fields), NAMES, notes), " ".join(notes)


@pytest.mark.parametrize(
    ("label", "params_b", "model"),
    [
        ("qwen3moe ?B Q4_K - Medium", 30.53, "qwen3-30b-a3b"),
        ("qwen3moe ?B Q2_K - Medium", 235.09, "qwen3-235b-a22b"),
        ("gpt-oss ?B MXFP4 MoE", 20.91, "gpt-oss-20b"),
        ("gpt-oss 20B MXFP4 MoE", 116.83, "gpt-oss-120b"),
        ("glm4moe ?B Q4_0", 358.34, "glm-4.7"),
        ("gemma4 ?B Q8_0", 25.23, "gemma-4-26b-a4b"),
        ("gemma4 ?B Q8_0", 30.7, "gemma-4-31b"),
        ("deepseek2 671B Q8_0", 1026.41, "kimi-k2"),
        ("llama 13B Q8_0", 23.57, "mistral-small-3-24b"),
        ("llama 7B Q4_0", 46.7, "mixtral-8x7b"),
        ("llama 7B Q4_0", 6.74, "llama-2-7b"),
        ("llama 3B Q8_0", 3.61, "llama-3.2-3b"),
        ("deepseek 7B", 6.9, "deepseek-llm-7b"),
    ],
)
def test_the_count_decides(label, params_b, model):
    assert resolved(label, params_b)[0].shape.id == model


def test_the_guess_is_reported_and_the_quant_kept():
    match, notes = resolved("qwen3moe ?B Q8_0", 30.53)
    assert match.quant == "Q8_0"
    assert "is taken as qwen3-30b-a3b" in notes


@pytest.mark.parametrize(
    ("label", "params_b", "active_b"), [("qwen3moe ?B", 42.4, 4.7), ("novel 50B.A5B", 50, 5)]
)
def test_an_unknown_mixture_is_not_dense(label, params_b, active_b):
    match, notes = resolved(label, params_b)
    assert match.shape.active_params_b == pytest.approx(active_b, rel=0.05)
    assert "mixture of experts" in notes


def test_stated_active_parameters_are_used():
    assert resolved("qwen3moe ?B", 42.4, active_params_b=6)[0].shape.active_params_b == pytest.approx(
        6, rel=0.05
    )
