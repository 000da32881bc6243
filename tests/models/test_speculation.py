"""What speculation and eager mode resolve to, take in memory and print. Their timing is tested elsewhere."""

import json
import random
from dataclasses import replace

import pytest
from command_lines import engine_call

from tokcast.models.check import FLAGGED, check
from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.resolve.observed import Observed

DENSE = {"model": "qwen3-14b", "device": "RTX 5090"}
HYBRID = {"model": "qwen3.5-9b", "device": "RTX 5090"}
METHODS = ("mtp", "draft", "eagle", "dflash", "ngram")


@pytest.fixture(scope="module")
def setup_of(predictor):
    return lambda base=DENSE, kind=Request, **fields: predictor.resolver.resolve(kind.parse(base | fields))


def said(lines, words):
    return any(words in line for line in lines)


@pytest.mark.parametrize(
    ("fields", "method", "tokens", "passes", "accepted"),
    [
        ({"speculative": True}, "draft", 4, 4, None),
        ({"draft_tokens": 6}, "draft", 6, 6, None),
        ({"acceptance_rate": 0}, "draft", 4, 4, 1),
        ({"acceptance_rate": 0.5, "draft_tokens": 6}, "draft", 6, 6, 4),
        ({"accepted_length": 7.5}, "draft", 7, 7, 7.5),
        ({"accepted_length": 4, "acceptance_rate": 0.5}, "draft", 6, 6, 4),
        ({"speculative_method": "eagle"}, "eagle", 3, 3, None),
        ({"speculative_method": "dflash"}, "dflash", 15, 1, None),
        ({"speculative_method": "ngram"}, "ngram", 8, 0, None),
        ({"draft_model": "Qwen3 1.7B"}, "draft", 4, 4, None),
        ({"draft_model": "acme/Qwen3-14B_eagle3"}, "eagle", 3, 3, None),
        ({"draft_model": "acme/mine", "speculative_method": "dflash"}, "dflash", 15, 1, None),
        (HYBRID | {"speculative": True}, "mtp", 2, 2, None),
        (HYBRID | {"speculative": True, "engine": "sglang"}, "mtp", 3, 3, None),
    ],
)
def test_each_field_implies_speculation(setup_of, fields, method, tokens, passes, accepted):
    setup = setup_of(**fields)
    draft = setup.draft
    assert setup.speculative and not setup_of().speculative
    assert (draft.method, draft.tokens, draft.passes, draft.accepted_length) == (
        method,
        tokens,
        passes,
        accepted,
    )
    assert draft.method_is_stated == bool(fields.keys() & {"speculative_method", "draft_model"})


def test_a_pass_reads_the_head_and_only_the_active_experts(setup_of):
    setup = setup_of(model="qwen3.5-35b-a3b", speculative_method="mtp")
    own_bytes = setup.draft.read_bytes - setup.weights.head_bytes
    assert 0 < own_bytes < 0.15 * setup.draft.weight_bytes


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"speculative": False, "speculative_method": "mtp"}, "speculative_method", "is false"),
        ({"speculative": False, "acceptance_rate": 0}, "acceptance_rate", "is false"),
        ({"draft_tokens": 2, "accepted_length": 3.5}, "accepted_length", "at most its 2"),
        ({"draft_tokens": 4, "accepted_length": 2, "acceptance_rate": 0.9}, "acceptance_rate", "yields 4.6"),
        ({"accepted_length": 3, "acceptance_rate": 0}, "acceptance_rate", "yields 1,"),
        ({"acceptance_rate": 72}, "acceptance_rate", "1"),
        ({"speculative_method": "mtp", "draft_model": "qwen3-0.6b"}, "draft_model", "no second model"),
        ({"speculative_method": "eagle", "draft_model": "qwen3-0.6b"}, "draft_model", "for a draft model"),
        ({"speculative_method": "draft", "draft_model": "a/Qwen3-DFlash"}, "draft_model", "for DFlash"),
        ({"draft_model": "google/gemma-4-31B-it-assistant"}, "draft_model", "only for Gemma 4"),
        ({"draft_model": "tiny.gguf"}, "draft_model", "does not name one model"),
    ],
)
def test_a_contradiction_is_an_error_that_names_its_field(predictor, fields, field, words):
    with pytest.raises(InputError) as raised:
        predictor.predict(DENSE | fields)
    assert raised.value.problems[0].field == field and words in raised.value.problems[0].message


@pytest.mark.parametrize(
    "fields",
    [
        {"draft_model": "tiny.gguf"},
        {"draft_tokens": 2, "accepted_length": 3.5},
        {"draft_tokens": 16, "accepted_length": 2, "acceptance_rate": 0.9},
    ],
)
@pytest.mark.parametrize("engine", ["llama.cpp", "mlx"])
def test_a_run_is_checked_whatever_its_log_says_of_drafts(predictor, fields, engine):
    result = check(predictor, DENSE | fields, engine=engine, measured={"decode_tps": 150})
    assert engine == "mlx" or said(result.prediction.assumptions, "is used") == ("accepted_length" in fields)
    assert result.verdict != "unverifiable" and result.prediction.resolved.speculative


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"speculative_method": "mtp"}, "no MTP layer"),
        ({"draft_model": "llama-3.2-1b"}, "vocabulary of 128,256"),
        ({"speculative_method": "eagle", "engine": "ik_llama.cpp"}, "with EAGLE-3"),
        ({"speculative_method": "dflash", "engine_version": "b8931"}, "does not switch on"),
        ({"speculative_method": "dflash", "engine": "vllm", "split": "pipeline"}, "under a pipeline split"),
        ({"speculative_method": "ngram", "engine": "sglang", "split": "pipeline"}, "under a pipeline split"),
        (HYBRID | {"draft_model": "qwen3.5-0.8b", "engine": "mlx", "device": "M4 Max"}, "on this model"),
    ],
)
def test_a_method_that_cannot_start_is_a_warning_and_stays_out_of_the_command(predictor, fields, words):
    answer = predictor.predict(DENSE | {"device": "2x RTX 5090"} | fields)
    assert said(answer.warnings, words) and answer.decode_tps
    assert "spec" not in answer.command and "draft" not in answer.command


def test_a_draft_model_that_is_not_much_smaller_is_a_warning(predictor):
    large, small = (predictor.predict(DENSE, draft_model=name) for name in ("qwen3-8b", "qwen3-0.6b"))
    assert said(large.warnings, "not much smaller") and not small.warnings


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"speculative_method": "eagle"}, "draft-eagle3 -md /path/to/qwen3-14b-eagle3-Q8_0.gguf -ngld 999"),
        (
            {"speculative_method": "dflash", "draft_tokens": 7},
            "dflash-Q8_0.gguf -ngld 999 --spec-draft-n-max 7",
        ),
        ({"draft_model": "~/a b/Qwen3-1.7B-Q4_K_M.gguf"}, "-md ~/'a b/Qwen3-1.7B-Q4_K_M.gguf'"),
        ({"draft_model": "acme/Qwen3-1.7B-GGUF:Q6_K"}, "-hfd acme/Qwen3-1.7B-GGUF:Q6_K"),
        (
            {"model": "gemma-4-12b", "speculative_method": "mtp"},
            "draft-mtp -md /path/to/gemma-4-12b-assistant",
        ),
        (HYBRID | {"engine": "ik_llama.cpp", "draft_tokens": 3}, "-mtp --draft-max 3"),
        ({"engine": "vllm", "draft_model": "acme/Qwen3-14B-EAGLE3"}, '"model":"acme/Qwen3-14B-EAGLE3"'),
        ({"engine": "vllm", "eager": True}, "--enforce-eager"),
        ({"engine": "sglang", "speculative_method": "dflash"}, "num-steps 1 --speculative-eagle-topk 1"),
        ({"engine": "sglang", "eager": True}, "--disable-decode-cuda-graph --disable-prefill-cuda-graph"),
        ({"engine": "sglang 0.5.6", "eager": True}, "--disable-cuda-graph"),
        ({"engine": "trtllm", "speculative_method": "eagle"}, "decoding_type: Eagle, max_draft_len: 3"),
    ],
)
def test_flags(predictor, fields, flags):
    assert flags in predictor.predict(DENSE | {"device": "H100"} | fields).command


def test_a_path_that_json_would_not_carry_becomes_a_placeholder(predictor):
    answer = predictor.predict(DENSE, device="H100", engine="vllm", draft_model="~/it's/Qwen3-0.6B")
    model = json.loads(engine_call(answer.command).get("--speculative-config"))["model"]
    assert model.startswith("/path/to/") and said(answer.assumptions, "Give its full path")


@pytest.mark.parametrize("method", ["eagle", "dflash"])
def test_an_estimated_size_is_said_to_be_one(predictor, method):
    answer = predictor.predict(DENSE, speculative_method=method)
    assert said(answer.assumptions, "size is an estimate") and 0.3 < answer.fit.draft_gib < 3


@pytest.mark.parametrize(
    ("engine", "method", "copies"), [("llama.cpp", "mtp", 1), ("llama.cpp", "ngram", 0), ("vllm", "ngram", 1)]
)
def test_each_drafted_token_keeps_a_recurrent_state_for_each_sequence(predictor, engine, method, copies):
    fields = HYBRID | {"engine": engine, "speculative_method": method, "batch": 3}
    short, long = (predictor.predict(fields, draft_tokens=tokens).fit for tokens in (2, 6))
    assert long.recurrent_gib == pytest.approx(short.recurrent_gib, abs=1e-4)
    assert long.draft_gib - short.draft_gib == pytest.approx(4 * copies * short.recurrent_gib, rel=0.05)


def test_a_draft_adds_its_own_memory_and_changes_no_other_part(predictor):
    dice = random.Random(0)
    for _ in range(150):
        fields = {
            "model": dice.choice(["qwen3-8b", "qwen3.5-9b", "gemma-4-12b", "gpt-oss-20b", "gemma-3-12b"]),
            "engine": dice.choice(["llama.cpp", "vllm", "sglang", "exllama"]),
            "device": dice.choice(["H200", "2x H200"]),
            "context": dice.choice([2048, 32_768]),
            "batch": dice.choice([1, 4]),
            "kv_type": dice.choice([None, "q8_0"]),
        }
        draft = {"speculative_method": dice.choice(METHODS), "draft_tokens": dice.randint(1, 15)}
        plain, drafted = predictor.predict(fields).fit, predictor.predict(fields | draft).fit
        assert drafted.max_batch <= plain.max_batch and drafted.max_context <= plain.max_context
        if fields["engine"] == "llama.cpp":  # a paged cache's blocks and peak are shared with the draft
            assert drafted.required_gib - drafted.draft_gib == pytest.approx(plain.required_gib, abs=1e-3)
        for part in ("weights_gib", "recurrent_gib", "overhead_gib"):
            assert getattr(drafted, part) == pytest.approx(getattr(plain, part), abs=1e-3), fields | draft


def test_a_drafts_memory_never_counts_against_a_run_that_happened(predictor):
    fields = {"model": "qwen3-32b", "device": "RTX 4090", "context": 12_288, "speculative_method": "dflash"}
    assert predictor.predict(fields).fit.verdict == "offload"
    run = predictor.predict(Observed.parse(fields))
    assert run.fit.verdict in ("fits", "tight") and run.fit.draft_gib == 0
    assert said(run.assumptions, "not counted")
    assert predictor.predict(Observed.parse(fields | {"device": "H100"})).fit.draft_gib > 1
    assert predictor.predict(Observed.parse(DENSE | {"speculative": True})).fit.draft_gib == 0


@pytest.mark.parametrize("engine", ["vllm", "sglang", "tensorrt-llm"])
def test_eager_mode_frees_the_graphs_for_the_cache(predictor, setup_of, engine):
    fields = {"model": "llama-3.1-8b", "device": "RTX 4090", "engine": engine}
    graphs, eager = (predictor.predict(fields, eager=on).fit for on in (False, True))
    assert setup_of(fields, eager=True).eager
    assert eager.overhead_gib < graphs.overhead_gib and eager.max_context > graphs.max_context
    short = predictor.predict(fields, context=graphs.max_context + 1024)
    assert short.fit.verdict == "no" and said(short.assumptions, "eager=true")


def test_other_engines_ignore_eager_mode_and_say_so(predictor, setup_of):
    plain, eager = predictor.predict(DENSE), predictor.predict(DENSE, eager=True)
    assert not setup_of(eager=True).eager and said(eager.assumptions, "ignored on llama.cpp")
    assert replace(eager, assumptions=plain.assumptions) == plain


@pytest.mark.parametrize(
    ("fields", "backend"),
    [({}, "cuda"), ({"backend": "cpu"}, None), ({"engine": "ollama"}, None), ({"device": "M4 Max"}, None)],
)
def test_only_an_idle_card_reads_the_prompt(setup_of, fields, backend):
    setup = setup_of(gpu_layers=0, **fields)
    assert setup.backend == "cpu" and (setup.prompt_setup and setup.prompt_setup.backend) == backend


@pytest.mark.parametrize(
    "stated", [{"speculative_method": "ngram"}, {"draft_tokens": 4}, {"acceptance_rate": 0.9}]
)
def test_the_checker_takes_each_field_as_stated_speculation(predictor, stated):
    measured = {"decode_tps": 1.05 * predictor.predict(DENSE).decode_tps.ceiling}
    plain, declared = (check(predictor, DENSE | each, measured=measured) for each in ({}, stated))
    assert plain.verdict in FLAGGED and declared.verdict == "plausible"
    assert "speculative_decoding" in [cause.code for cause in plain.causes]
    assert "speculative_decoding" not in [cause.code for cause in declared.causes]
