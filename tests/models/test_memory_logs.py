"""Accuracy against real engine logs. docs/memory.md has the measured table."""

from statistics import median

import memory_logs
import pytest

from tokcast.training.data.corpus_files import shipped_corpus


@pytest.fixture(scope="module")
def corpus():
    return shipped_corpus()


def test_llama_cpp_logs(predictor):
    errors = memory_logs.llama_cpp_errors(predictor)
    assert (len(errors["KV cache"]), len(errors["Recurrent state"])) == (61, 30)
    assert max(errors["KV cache"]) < 0.02
    assert max(errors["Recurrent state"]) < 0.02
    assert max(errors["Device weights, size given"]) < 0.06
    assert median(errors["Device weights, quant name only"]) < 0.06
    assert median(errors["Compute buffers"]) < 0.05


def test_llamabench_breakdowns(predictor, corpus):
    errors = memory_logs.llamabench_errors(predictor, corpus)
    assert len(errors["Device weights, quant name only"]) > 80
    assert median(errors["Device weights, quant name only"]) < 0.06
    assert max(errors["Recurrent state, nearest slot count"]) < 0.02
    assert median(errors["Compute buffers, at the implied context"]) < 0.05


def test_peaks_with_and_without_mtp(predictor, corpus):
    (errors,) = memory_logs.draft_errors(predictor, corpus).values()
    assert len(errors) >= 10 and median(errors) < 0.08 and max(errors) < 0.25


def test_vllm_logs(predictor):
    errors = memory_logs.vllm_errors(predictor)
    assert len(errors["Cache pool"]) == 47
    assert median(errors["Cache of one full context"]) < 0.02
    assert median(errors["Weights, quant name only"]) < 0.06
    assert median(errors["Full contexts that the pool holds"]) < 0.1


def test_runs_that_were_wholly_on_a_gpu_are_said_to_fit(predictor, corpus):
    verdicts = memory_logs.verdicts_of_full_runs(predictor, corpus)
    assert len(verdicts) > 10_000
    assert verdicts.count("offload") + verdicts.count("no") < 0.01 * len(verdicts)
