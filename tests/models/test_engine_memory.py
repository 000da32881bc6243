"""The memory rules, defaults and release dates in which engines differ."""

import datetime
import random

import pytest

from tokcast.models.engines import is_current, release_date
from tokcast.models.errors import InputError
from tokcast.models.memory.placement import place
from tokcast.models.memory.stages import stage_layers
from tokcast.models.request import Request

QWEN = {"model": "qwen3-8b", "device": "RTX 4090"}


def pool_gib(fit):
    """What is left for the weights and the cache."""
    return fit.available_gib - fit.compute_gib - fit.overhead_gib


def test_sglang_keeps_a_reserve_for_its_chunk_and_graphs(predictor):
    answer = predictor.predict(QWEN, engine="sglang", context=32_768)
    assert answer.fit.verdict == "no"
    reserve_mib = 512 + 1.5 * 4096 + 128 + 2 * 128 + 8 * 50  # with its decode and prefill graphs
    free_gib = 23.07  # at its start
    assert pool_gib(answer.fit) / free_gib == pytest.approx(1 - reserve_mib / 24_564, abs=0.002)
    assert predictor.predict(QWEN, engine="sglang", context=32_768, usable_memory_gb=22).decode_tps


def test_sglangs_reserve_grows_with_the_chunk(predictor):
    small, large = (predictor.predict(QWEN, engine="sglang", ubatch=tokens).fit for tokens in (2048, 4096))
    assert pool_gib(small) - pool_gib(large) == pytest.approx(2048 * 1.5 / 1024, abs=0.1)


def test_sglang_reserves_10_gib_of_a_large_card(predictor):
    fit = predictor.predict(QWEN, device="H100", engine="sglang", ubatch=2048).fit
    assert pool_gib(fit) == pytest.approx(70 / 80 * 78.75, abs=0.1)


def test_ollama_offloads_to_leave_a_gib_free(predictor):
    fields = {"model": "qwen3:14b", "device": "RTX 3060 12GB", "context": 15_360}
    ollama, llama_cpp = (predictor.predict(fields, engine=name).fit for name in ("ollama", "llama.cpp"))
    assert (ollama.verdict, llama_cpp.verdict) == ("offload", "fits")
    assert llama_cpp.available_gib - ollama.available_gib == pytest.approx(1)
    assert predictor.predict(fields, engine="ollama", gpu_layers=999).fit.verdict == "fits"


def test_a_vision_projector_is_counted_where_it_is_loaded(predictor):
    fields = {"model": "gemma-3-12b", "quant": "Q4_K_M", "device": "RTX 4090"}
    text, vision = predictor.predict(fields), predictor.predict(fields, vision=True)
    assert text.fit.projector_gib == 0 and "--no-mmproj" in text.command
    assert vision.fit.projector_gib == pytest.approx(0.8, abs=0.1) and "--no-mmproj" not in vision.command
    assert vision.fit.required_gib - text.fit.required_gib == pytest.approx(
        vision.fit.projector_gib, abs=1e-4
    )
    assert predictor.predict(fields, engine="ollama").fit.projector_gib > 0.7
    assert predictor.predict(QWEN, vision=True).fit.projector_gib == 0


def test_a_draft_takes_memory_and_can_push_a_model_off_the_card(predictor):
    fields = {"model": "qwen3-32b", "device": "RTX 4090", "context": 16_384}
    plain, drafted = predictor.predict(fields, gpu_layers=-1), predictor.predict(fields, speculative=True)
    assert (plain.fit.verdict, plain.fit.draft_gib, drafted.fit.verdict) == ("tight", 0, "offload")
    assert drafted.fit.draft_gib > 0.6 and "no draft" in " ".join(drafted.assumptions)


def test_speculation_that_an_engine_lacks_is_a_warning(predictor):
    answer = predictor.predict(QWEN, engine="ollama", speculative=True)
    assert answer.fit.draft_gib == 0 and "No way is known for Ollama" in answer.warnings[0]


@pytest.mark.parametrize(
    ("engine", "words"), [("llama.cpp", "HTTP 400"), ("ollama", "cuts the context"), ("vllm", "only if told")]
)
def test_a_context_past_the_trained_length_is_a_warning(predictor, engine, words):
    fields = {"model": "gemma-2-9b", "device": "RTX PRO 6000", "engine": engine}
    (warning,) = predictor.predict(fields, context=16_384).warnings
    assert "8,192" in warning and words in warning
    assert not predictor.predict(fields, context=8192).warnings


@pytest.mark.parametrize(
    ("model", "kv_type"), [("gpt-oss-20b", "f16"), ("gemma-3-12b", "f16"), ("qwen3-8b", "q8_0")]
)
def test_mlx_cannot_quantise_a_rotating_cache(predictor, model, kv_type):
    answer = predictor.predict(model=model, device="M2 Ultra 192GB", engine="mlx", kv_type="q8_0")
    assert answer.resolved.kv_type == kv_type
    assert ("--kv-bits" in answer.command) == (not answer.warnings) == (kv_type == "q8_0")


def test_old_mlx_holds_attention_scores_while_it_reads_a_prompt(predictor):
    """The old figure is a report in mlx-examples#1029, by which the rule's one constant was set."""
    fields = {"model": "llama-3.1-8b", "quant": "MLX-4bit", "device": "M2 Ultra", "prompt_tokens": 32_159}
    assert predictor.predict(fields, engine_version="0.21.0").fit.required_gib == pytest.approx(12.6, abs=0.1)
    assert predictor.predict(fields).fit.required_gib < 9


@pytest.mark.parametrize(
    ("engine", "device", "tokens"),
    [
        ("vllm", "RTX 4090", 2048),
        ("vllm", "A100 80GB", 2048),
        ("vllm", "DGX Spark", 2048),
        ("vllm", "H100", 8192),
        ("vllm", "H200", 8192),
        ("vllm", "B200", 16_384),
        ("vllm", "MI300X", 16_384),
        ("sglang", "RTX 4080", 2048),
        ("sglang", "RTX 4090", 4096),
        ("sglang", "L40S", 4096),
        ("sglang", "H100", 8192),
        ("sglang", "B200", 16_384),
    ],
)
def test_the_default_step_follows_the_card(predictor, engine, device, tokens):
    assert predictor.predict(QWEN, engine=engine, device=device).resolved.ubatch == tokens


@pytest.mark.parametrize(
    ("device", "version", "tokens"),
    [
        ("B200", "0.26.0", 8192),
        ("B200", "0.30.0", 16_384),
        ("DGX Spark", "0.30.0", 8192),
        ("A100 80GB", "0.11.0", 2048),
    ],
)
def test_an_older_vllm_has_the_step_of_its_time(predictor, device, version, tokens):
    assert (
        predictor.predict(QWEN, engine="vllm", device=device, engine_version=version).resolved.ubatch
        == tokens
    )


def test_vllm_gives_a_larger_card_more_layers(predictor):
    """As it loaded in vllm#34076."""
    fields = {"model": "Qwen3-Coder-30B", "quant": "FP8", "device": "RTX 5070 Ti + RTX 5090 D"}
    fields |= {"engine": "vllm", "split": "pipeline", "context": 32_768}
    setup = predictor.resolver.resolve(Request.parse(fields))
    fit = place(setup).fit
    assert fit.verdict == "fits" and fit.max_context >= 34_736
    assert stage_layers(setup, fit) == [16, 32]
    sharded = predictor.predict(fields, split="tensor")
    assert sharded.fit.verdict == "no" and "split=pipeline" in " ".join(sharded.assumptions)


UNLIKE_CARDS = {
    "model": "Qwen3-Coder-30B",
    "quant": "FP8",
    "device": "RTX 5070 Ti + RTX 5090 D",
    "engine": "vllm",
}


def test_unlike_cards_form_a_pipeline_only_where_equal_parts_would_not_fit(predictor):
    answer = predictor.predict(UNLIKE_CARDS, context=32_768)
    assert answer.fit == predictor.predict(UNLIKE_CARDS, context=32_768, split="pipeline").fit
    assert answer.resolved.split == "pipeline" and "--pipeline-parallel-size 2" in answer.command
    assert "pipeline is assumed" in answer.warnings[0] and "counts as the smallest" not in str(
        answer.assumptions
    )
    small = predictor.predict(UNLIKE_CARDS, model="qwen3-8b")
    assert small.resolved.split == "tensor" and "counts as the smallest" in str(small.assumptions)


@pytest.mark.parametrize("version", ["0.14.0", "0.15.1", "0.16.0"])
def test_some_vllm_versions_check_each_stage_against_the_cache_of_all(predictor, version):
    """vllm#34076 reports 16 and 32 layers, and 34,736 tokens."""
    answer = predictor.predict(UNLIKE_CARDS, engine_version=version, context=32_768)
    assert answer.fit.max_context == pytest.approx(34_736, rel=0.2) and "PARTITION=16,32 " in answer.command
    longer = predictor.predict(UNLIKE_CARDS, engine_version=version, context=answer.fit.max_context + 1)
    assert longer.fit.verdict == "no" and "0.17 corrected" in longer.warnings[-1]


@pytest.mark.parametrize("version", ["0.13.0", "0.17.0"])
def test_other_vllm_versions_check_each_stage_against_its_own_cache(predictor, version):
    even = {"model": "llama-3.1-8b", "device": "2x RTX 3060 12GB", "engine": "vllm", "split": "pipeline"}
    right, wrong = (predictor.predict(even, engine_version=each).fit for each in (version, "0.15.1"))
    assert right.max_context == pytest.approx(2 * wrong.max_context, rel=0.01)


def test_vllm_took_more_of_a_card_from_0_20(predictor):
    old, new = (
        predictor.predict(QWEN, engine="vllm", engine_version=each).fit for each in ("0.19.1", "0.20")
    )
    assert new.available_gib / old.available_gib == pytest.approx(0.92 / 0.90)


def test_vllm_asks_a_spark_for_no_more_than_is_usually_free_unless_it_needs_that(predictor):
    spark = {"device": "DGX Spark", "engine": "vllm"}
    assert predictor.predict(spark, model="qwen3-32b").command.endswith("utilization 0.85")
    large = predictor.predict(spark, model="gpt-oss-120b", model_bytes=114e9)
    assert 0.85 < float(large.command.rpartition("utilization ")[2]) <= 0.92


def test_ollama_allocates_no_more_than_the_trained_context(predictor):
    fields = {"model": "gemma2:9b", "device": "RTX 3060 12GB", "engine": "ollama"}
    asked, trained = (predictor.predict(fields, context=tokens) for tokens in (131_072, 8192))
    assert (asked.fit, asked.decode_tps, asked.command) == (trained.fit, trained.decode_tps, trained.command)
    assert asked.fit.verdict == "fits" and "for the shorter context" in asked.warnings[0]
    assert predictor.predict(fields, context=32_768, prompt_tokens=20_000).resolved.context == 32_768


@pytest.mark.parametrize("engine", ["ollama", "lmstudio"])
def test_a_projector_and_a_margin_do_not_keep_a_model_from_the_cpu(predictor, engine):
    fit = predictor.predict(model="gemma-3-4b", device="GT 1030", engine=engine).fit
    assert (fit.verdict, fit.gpu_layers, fit.projector_gib) == ("offload", 1, 0)


def test_sglang_has_a_four_bit_cache_only_on_cuda(predictor):
    types = [
        predictor.predict(QWEN, engine="sglang", kv_type="q4_0", device=device).resolved.kv_type
        for device in ("H100", "MI300X")
    ]
    assert types == ["fp4", "fp8"]


@pytest.mark.parametrize(
    ("fields", "decided", "beyond", "words"),
    [
        (
            {"model": "qwen3:14b", "device": "RTX 3060 12GB", "engine": "ollama"},
            15_360,
            32_768,
            "leaves 1 GiB",
        ),
        ({"model": "llama-3.1-8b", "device": "RTX 4090", "engine": "sglang"}, 32_768, 131_072, "gives about"),
        (
            {"model": "qwen3:14b", "device": "RTX 3060 12GB", "os": "windows"},
            18_000,
            32_768,
            "Windows is taken",
        ),
        (QWEN | {"engine": "vllm", "speculative": True}, 32_768, 131_072, "without the draft"),
    ],
)
def test_a_limit_is_a_warning_only_where_it_decides_the_verdict(predictor, fields, decided, beyond, words):
    assert words in str(predictor.predict(fields, context=decided).warnings)
    for context in (2048, beyond):
        assert words not in str(predictor.predict(fields, context=context).warnings)


def test_a_queue_is_a_warning(predictor):
    assert "the rest queue" in predictor.predict(QWEN, engine="vllm", batch=256).warnings[0]


@pytest.mark.parametrize(
    ("engine", "version", "date"),
    [
        ("sglang", "0.5.23", "2026-10-30"),
        ("sglang", "v0.5.6.post2", "2025-12-03"),
        ("ollama", "0.14.0", "2026-01-13"),
        ("ollama", "0.20", "2026-04-02"),
        ("ollama", "0.24.0", "2026-05-14"),
        ("ollama", "0.30.0", "2026-06-01"),
    ],
)
def test_release_dates(engine, version, date):
    assert release_date(engine, version) == datetime.date.fromisoformat(date)


@pytest.mark.parametrize(
    ("engine", "version"),
    [
        ("llama.cpp", "0.4.1"),
        ("llama.cpp", "b99999"),
        ("sglang", "1.0.1"),
        ("ollama", "0.40.0"),
        ("vllm", "1.0"),
    ],
)
def test_a_version_newer_than_the_table_is_current_software(predictor, engine, version):
    assert is_current(engine, version)
    newer, current = (predictor.predict(QWEN, engine=engine, engine_version=each) for each in (version, None))
    assert (newer.fit, newer.decode_tps) == (current.fit, current.decode_tps)


@pytest.mark.parametrize(("engine", "version"), [("vLLM", "0.11.0"), ("llama.cpp", "b4753")])
def test_a_version_in_the_engines_name_counts(predictor, engine, version):
    named = predictor.predict(QWEN, engine=f"{engine} {version}")
    assert named == predictor.predict(QWEN, engine=engine, engine_version=version)
    assert named.decode_tps != predictor.predict(QWEN, engine=engine).decode_tps


@pytest.mark.parametrize("engine", ["ollama", "vllm", "sglang", "mlx"])
def test_a_later_version_is_never_dated_earlier(engine):
    versions = [f"0.{minor}.{patch}" for minor in range(10 if engine == "mlx" else 1, 40) for patch in (0, 9)]
    dates = [release_date(engine, version) or datetime.date.max for version in versions]
    assert dates == sorted(dates) and dates[0] < dates[-1] == datetime.date.max


@pytest.mark.parametrize(("os", "words"), [(None, "fails to load"), ("windows", "On Windows it spills")])
def test_a_forced_placement_past_the_memory_overflows(predictor, os, words):
    answer = predictor.predict(model="llama-3.1-8b", device="GTX 1650", gpu_layers=999, os=os)
    assert answer.fit.verdict == "overflow" and answer.fit.required_gib > answer.fit.available_gib
    assert answer.decode_tps and answer.prefill_tps and words in answer.warnings[0]


def test_only_a_forced_placement_overflows_and_it_never_passes_for_a_fit(predictor):
    dice, catalogue = random.Random(5), predictor.catalogue
    cards = [d.id for d in catalogue.devices.values() if d.segment == "consumer" and d.kind == "discrete"]
    overflows = 0
    for _ in range(500):
        fields = {"model": dice.choice(list(catalogue.models)), "device": dice.choice(cards)}
        fields |= {"context": dice.choice([2048, 32_768]), "device_count": dice.choice([1, 1, 2])}
        fields |= {"engine": dice.choice(["llama.cpp", "koboldcpp"]), "os": dice.choice(["linux", "windows"])}
        chosen = predictor.predict(fields)
        forced = predictor.predict(fields, gpu_layers=dice.choice([-1, 999]))
        assert chosen.fit.verdict != "overflow", fields
        if chosen.fit.verdict in ("fits", "tight"):
            assert forced.fit == chosen.fit, fields
        else:
            assert forced.fit.verdict in ("overflow", "no"), fields
        if forced.fit.verdict == "overflow":
            overflows += 1
            assert forced.decode_tps and forced.warnings and not forced.fit.max_batch, fields
    assert overflows > 100


@pytest.mark.parametrize(
    ("device", "linux_gib", "windows_gib"),
    [
        ("Strix Halo 128GB", 120, 96),
        ("Radeon 780M 32GB", 24, 16),
        ("RTX 4090", 23.52, 22.79),
        ("A100 80GB", 79.2, 79.2),
        ("Ryzen 9 7950X 64GB", 61, 59),
    ],
)
def test_windows_leaves_an_engine_less(predictor, device, linux_gib, windows_gib):
    usable_gib = [
        predictor.predict(QWEN, device=device, os=os).fit.available_gib for os in ("linux", "windows")
    ]
    assert usable_gib == pytest.approx([linux_gib, windows_gib], abs=0.01)


def test_windows_never_gives_more_and_a_stated_limit_holds_under_both(predictor):
    compared = 0
    for device in predictor.catalogue.devices.values():
        fields = {
            "model": "qwen3-0.6b",
            "device": device.id,
            "device_memory_gb": max(device.memory_gb or [64]),
        }
        try:
            linux, windows = (predictor.predict(fields, os=os).fit for os in ("linux", "windows"))
        except InputError:
            continue
        compared += 1
        assert 0 < windows.available_gib <= linux.available_gib, device.id
        assert predictor.predict(fields, os="windows", usable_memory_gb=0.9).fit.available_gib == 0.9, (
            device.id
        )
    assert compared > 400


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "qwen3-32b", "device": "Mac mini M4"}, "32 GB, the smallest that fits"),
        ({"model": "gpt-oss-120b", "device": "RTX 3090"}, "of host RAM, which is assumed"),
        ({"model": "llama-3.3-70b", "device": "Ryzen 9 7950X"}, "64 GB, which is enough"),
        ({"model": "qwen3-32b", "device": "Radeon 780M"}, "shares the machine's RAM"),
    ],
)
def test_unstated_memory_that_decides_the_verdict_is_a_warning(predictor, fields, words):
    assert words in " ".join(predictor.predict(fields).warnings)
    assert not predictor.predict(fields, model="qwen3-0.6b").warnings
    assert not predictor.predict(fields, ram_gb=32 if "Mac" in fields["device"] else 64).warnings


def test_a_product_is_tried_only_in_the_sizes_that_it_is_sold_in(predictor):
    sizes_gb = [
        predictor.predict(model="llama-3.3-70b", quant="Q8_0", device=device).resolved.device_memory_gb
        for device in ("MacBook Pro M4 Pro", "Mac mini M4 Pro")
    ]
    assert sizes_gb == [48, 64]
