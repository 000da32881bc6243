"""What each format's figures mean."""

import datetime
import json

import pytest

from tokcast.training.readers import read_measurements

LOAD_TEST = {"batch": 8, "prompt_tokens": 1000, "output_tokens": 400, "decode_tps": 50, "e2e_total_tps": 320}
LOAD_TEST |= {"ttft_ms": 700, "prefill_tps": None, "decode_total_tps": None, "flags": []}
BENCH = [
    {
        "model": "Qwen3-8B-Q4_K_M.gguf",
        "quant": "Q4_K_M",
        "params_b": 8.191,
        "model_bytes": 5021827072,
        "batch": 1,
    }
    | {"prompt_tokens": 512, "output_tokens": 0, "prefill_tps": 9000.5, "decode_tps": None, "flags": []},
    {"device": "NVIDIA GeForce RTX 4090", "engine_version": "b6100", "depth": 1024, "date": "2026-02-04"}
    | {"prompt_tokens": 0, "output_tokens": 128, "decode_tps": 140.25, "flags": ["noisy"]},
]
EXPECTED = {
    "bench_json": BENCH,
    "bench_jsonl": BENCH,
    "bench_csv": BENCH,
    "bench_md": [
        {
            "device": "NVIDIA GeForce RTX 4090 (NVIDIA) + NVIDIA GeForce RTX 3090 (NVIDIA)",
            "prefill_tps": 4000,
        },
        {
            "quant": "Q5_K_S",
            "model_bytes": 5 * 2**30,
            "depth": 4096,
            "flash_attention": False,
            "decode_tps": 100,
        },
        {"e2e_total_tps": 100, "decode_tps": None, "prefill_tps": None, "engine_version": "b5000"},
    ],
    "batched": [
        {"model": "phi-4-Q8_0.gguf", "device": "NVIDIA L4", "batch": 1, "decode_tps": 16, "context": None},
        {"batch": 8, "decode_tps": 12.5, "decode_total_tps": 100, "prefill_tps": 1200, "prompt_tokens": 256},
    ],
    "benchy": [
        {
            "batch": 4,
            "decode_tps": 40,
            "decode_total_tps": 150,
            "prefill_tps": 4000,
            "ttft_ms": 700,
            "quant": "fp8",
        },
        {"depth": 0, "prompt_tokens": 4000, "prefill_tps": 2000},
    ],
    "server_reply": [
        {
            "model": "gemma-3-4b-Q8_0.gguf",
            "depth": 900,
            "prompt_tokens": 100,
            "prefill_tps": 2000,
            "decode_tps": 100,
        }
        | {"speculative": True, "accepted_length": 4, "flags": ["cached_prompt"], "device": None}
    ],
    "probe": [
        {"model": "phi-4-Q6_K.gguf", "device": "gfx1151", "backend": "rocm", "context": 4096, "batch": 1}
    ],
    "server_log": [
        {
            "device_count": 1,
            "context": 8192,
            "depth": 2000,
            "prompt_tokens": 1000,
            "prefill_tps": 2000,
            "batch": 1,
        }
        | {"kv_type": "q8_0", "accepted_length": 2, "engine_version": "b7000", "gpu_layers": 37},
        {"batch": 2, "decode_tps": 20, "prefill_tps": None, "flags": ["saturated"], "speculative": None},
    ],
    "llamabench": [
        {"power_limit_w": 120, "prompt_tokens": 200, "output_tokens": 64, "context": None, "gpu_layers": 41},
        {"power_limit_w": None, "gpu_layers": 0, "device": "NVIDIA GeForce RTX 3060", "repeats": 3},
        {"device": None, "split": "rpc"},
    ],
    "ollama_stream": [
        {"decode_tps": 50, "prefill_tps": 2000, "context": None, "quant": None, "ttft_ms": None}
    ],
    "ollama_runs": [{"gpu_layers": 0, "device": None, "ttft_ms": 260, "context": 4096, "depth": 0}],
    "ollama_verbose": [{"model": "qwen3:8b", "decode_tps": 10, "prefill_tps": 40, "engine": "ollama"}],
    "mlx": [
        {"decode_tps": 50, "prefill_tps": 600, "prompt_tokens": 300, "peak_vram_gib": 10},
        {"batch": 4, "decode_tps": 30, "decode_total_tps": 120, "repeats": 2},
    ],
    "vllm_json": [LOAD_TEST | {"engine": "vllm", "model": "Qwen/Qwen3-8B"}],
    "vllm_text": [LOAD_TEST | {"model": None}],
    "sglang": [LOAD_TEST | {"engine": "sglang", "device_count": 2, "split": "tensor"}],
    "aiperf": [LOAD_TEST],
    "localmaxxing": [
        {
            "batch": 16,
            "decode_total_tps": 800,
            "decode_tps": 50,
            "context": 8192,
            "depth": 0,
            "prompt_tokens": None,
        }
        | {
            "split": "data",
            "model_bytes": 4607000000,
            "bpw": 4.5,
            "params_b": 8.19,
            "repeats": 5,
            "engine": "vllm",
        }
    ],
    "hanzo": [
        {"device": "NVIDIA L4", "prefill_tps": 3000, "output_tokens": 0, "flags": []},
        {"decode_tps": 50, "prompt_tokens": 0, "flags": ["noisy"], "repeats": 7},
    ],
    "localscore": [
        {"engine": "llamafile", "gpu_layers": 0, "decode_tps": 30, "ttft_ms": 250, "quant": "Q8_0"}
    ],
    "llmfit": [{"decode_tps": 45}, {"engine": "llama.cpp", "decode_tps": None, "e2e_total_tps": 45}],
    "check_bodies": [{"device": "RTX 4090", "context": 8192, "depth": None, "decode_tps": 99}],
    "sheet": [{"decode_tps": 120.5, "prefill_tps": 9100.25, "ttft_ms": 250}, {"device": "2x 3090"}],
    "corpus_csv": [{"row_id": "a:1", "flags": ["noisy"], "details": {"k": 1}}],
}
SWEEP = {"engine": "ik_llama.cpp", "batch": 1, "prompt_tokens": 512, "output_tokens": 128}
KOBOLD = {
    "model": "Meta-Llama-3-8B-Instruct-Q4_K_M",
    "engine": "koboldcpp",
    "backend": "cuda",
    "os": "windows",
}
CACHED = {
    "model": "qwen3:8b",
    "depth": 5800,
    "prompt_tokens": 200,
    "prefill_tps": pytest.approx(4444.44, abs=0.01),
}
OMLX = {"model": "Qwen3.6-27B-4bit", "engine": "mlx", "prompt_tokens": 1024, "output_tokens": 128}
GUIDED = {"model": "Qwen/Qwen3-8B", "prompt_tokens": 1000, "output_tokens": 256}
GUIDED_8 = GUIDED | {"batch": 8, "decode_tps": 100, "ttft_ms": 80, "flags": []}
EXPECTED |= {
    "sweep-bench.txt": [
        SWEEP | {"depth": 0, "prefill_tps": 8000, "decode_tps": 145.45, "context": 2048, "threads": 8},
        SWEEP | {"depth": 512, "decode_depth": 512, "prefill_tps": 7757.58, "decode_tps": 143.82},
    ],
    "sweep-bench.jsonl": [
        SWEEP | {"depth": 1024, "prefill_tps": 200, "decode_tps": 12.5, "gpu_layers": None}
    ],
    "sweep-bench-log.txt": [
        {"model": "Qwen3-30B-A3B-Q4_K_M.gguf", "device": "NVIDIA GeForce RTX 3060", "cpu_moe_layers": 2}
    ],
    "llama-bench-windows-spill.txt": [
        {"os": "windows", "engine_version": "b6457", "prefill_tps": 380},
        {"os": "windows", "decode_tps": 11},
    ],
    "koboldcpp.txt": [
        KOBOLD
        | {"prefill_tps": 3600, "decode_tps": 100, "prompt_tokens": 3996, "threads": 8, "gpu_layers": 33}
    ],
    "koboldcpp.csv": [
        KOBOLD | {"prefill_tps": 3236.8, "decode_tps": 80, "context": 8192, "date": "2024-07-01"}
    ],
    "koboldcpp-console.log": [
        {"depth": 0, "prompt_tokens": 1000, "output_tokens": 200, "prefill_tps": 2000, "decode_tps": 50},
        {"depth": 1200, "prompt_tokens": 200, "prefill_tps": 1000, "decode_tps": 40, "context": 8192},
        {"depth": 1500, "prompt_tokens": 300, "output_tokens": 100, "prefill_tps": 1200, "decode_tps": 40},
        {"depth": 1899, "output_tokens": 80, "prefill_tps": None, "decode_tps": 40},
    ],
    "ollama-cached.json": [CACHED],
    "ollama-cached.txt": [CACHED | {"decode_tps": 105.26}],
    "ollama-server-progress.log": [{"engine": "ollama", "decode_tps": 100, "output_tokens": 600, "batch": 1}],
    "lmstudio-reply.json": [
        {"model": "phi-4-mini-instruct", "quant": "Q4_K_M", "engine": "lmstudio", "backend": "cuda"}
        | {"os": "windows", "decode_tps": 150, "ttft_ms": 50, "prompt_tokens": 20, "context": 4096}
    ],
    "lmstudio-apis.jsonl": [
        {"model": "qwen/qwen3-8b", "decode_tps": 80.5, "ttft_ms": 250, "prompt_tokens": 600},
        {"model": "qwen/qwen3-8b", "decode_tps": 82, "output_tokens": 50},
        {"model": "qwen3-8b", "decode_tps": 79, "gpu_layers": -1},
        {"quant": "MLX-4bit", "decode_tps": 51},
    ],
    "lmstudio-chat.txt": [
        {"decode_tps": 45.2, "output_tokens": 512, "ttft_ms": None},
        {"decode_tps": 60.5, "acceptance_rate": 0.6},
        {"decode_tps": 30, "gpu_layers": 33, "threads": 4, "context": 2048},
        {"decode_tps": 54.32, "ttft_ms": 125, "prompt_tokens": 20},
    ],
    "lmstudio-server.log": [{"engine": "lmstudio", "prefill_tps": 2000, "decode_tps": 50}],
    "omlx.txt": [
        OMLX | {"decode_tps": 20.2, "prefill_tps": 160, "ttft_ms": 6400, "peak_vram_gib": 15.9},
        {"prompt_tokens": 4096, "decode_tps": 19.4, "prefill_tps": 156},
    ],
    "omlx-batches.txt": [
        OMLX | {"batch": 1, "decode_tps": 20.2},
        OMLX | {"batch": 2, "decode_total_tps": 32, "prefill_tps": None, "flags": ["cached_prompt"]},
        OMLX | {"batch": 4, "decode_tps": 12.8, "decode_total_tps": 51.2, "prefill_tps": 160},
        {"e2e_total_tps": 16, "decode_tps": None, "prompt_tokens": 400},
    ],
    "tabbyapi.log": [{"engine": "exllama", "decode_tps": 100, "prefill_tps": 4000, "prompt_tokens": 4000}],
    "tabbyapi-forms.log": [
        {"model": "Qwen3-8B-exl3-4.0bpw", "depth": 2048, "prefill_tps": 2000, "decode_tps": 100},
        {"e2e_total_tps": 50, "decode_tps": None, "prompt_tokens": 1200},
        {"depth": 3072, "prefill_tps": 2048, "decode_tps": 125, "acceptance_rate": 0.625},
    ],
    "exllama.txt": [
        {"model": "Llama-3.1-8B-exl2-4.0bpw", "e2e_total_tps": 128},
        {"prompt_tokens": 2048, "prefill_tps": 8000.1234},
        {"depth": 128, "prompt_tokens": 0, "decode_tps": 140.5},
        {"depth": 100, "prefill_tps": 300.5, "decode_tps": 135.25},
    ],
    "guidellm-latency.txt": [{"decode_tps": 125, "ttft_ms": 20, "batch": None, "flags": ["saturated"]}],
    "guidellm.txt": [
        GUIDED | {"batch": 1, "decode_tps": 125, "e2e_total_tps": 121.1},
        GUIDED_8 | {"e2e_total_tps": 800.1},
        GUIDED | {"batch": 10.6, "e2e_total_tps": 1020.3, "flags": ["saturated"]},
    ],
    "guidellm-0.3.txt": [{"batch": 4, "prompt_tokens": 256, "decode_tps": 100, "e2e_total_tps": 371}],
    "guidellm.json": [GUIDED_8 | {"e2e_total_tps": 790}],
    "aiperf-console.txt": [LOAD_TEST | {"model": "Qwen/Qwen3-8B"}],
    "aiperf.csv": [LOAD_TEST | {"batch": 7.74, "flags": ["saturated"]}],
}


def only(body, **fill):
    (measurement,) = read_measurements(json.dumps(body).encode(), fill).measurements
    return measurement


def test_every_file_has_expectations(files):
    assert set(files) == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_figures_keep_their_meaning(files, name):
    reading = read_measurements(files[name].encode())
    assert len(reading.measurements) == len(reading.payloads) == len(EXPECTED[name])
    for measurement, expected in zip(reading.measurements, EXPECTED[name], strict=True):
        flat = measurement.stated() | measurement.setup.stated() | measurement.measured.stated()
        assert {field: flat.get(field) for field in expected} == expected
    assert not [notice for notice in reading.notices if notice.kind == "unreadable"]
    assert not [run.details for run in reading.measurements if "recomputed" in run.details]


def test_a_warm_up_is_reported(files):
    assert [notice.kind for notice in read_measurements(files["ollama_runs"].encode()).notices] == ["warm_up"]


def test_a_memory_breakdown_is_kept(files):
    details = read_measurements(files["llamabench"].encode()).measurements[1].details
    assert details["memory_mib"] == {"gpu_weights": 7000, "kv_cache": 90}
    assert details["buffers_mib"] == {"kv_cache": {"CUDA0": 90}}
    assert details["total_power_w"] == 210


def test_one_report_may_hold_several_tools(files):
    reading = read_measurements((files["bench_jsonl"] + files["mlx"] + files["batched"]).encode())
    assert reading.format == "llama-bench+llama-batched-bench+mlx-lm"
    assert [m.source for m in reading.measurements][::2] == ["llama-bench", "mlx-lm", "llama-batched-bench"]


@pytest.mark.parametrize(
    ("change", "device", "count"),
    [
        ({"gpu_info": "A, A, A", "tensor_split": "1.00/0.00/1.00"}, "A", 2),
        ({"gpu_info": "A, B", "split_mode": "none", "main_gpu": 1}, "B", 1),
        ({"gpu_info": "A, B", "devices": "CUDA1"}, "B", 1),
        ({"gpu_info": "A (x, y), B"}, "A (x, y) + B", None),
        ({"gpu_info": "MTL0", "backends": "Metal,BLAS", "cpu_info": "Accelerate, Apple M3"}, "Apple M3", 1),
    ],
)
def test_llama_bench_counts_only_the_devices_in_use(files, change, device, count):
    setup = only(json.loads(files["bench_json"])[0] | change).setup
    assert (setup.device, setup.device_count) == (device, count)


@pytest.mark.parametrize("backends", ["CPU", "CUDA"])
def test_llama_bench_without_a_gpu_is_a_cpu_run_whatever_ngl_says(files, backends):
    setup = only(json.loads(files["bench_json"])[0] | {"backends": backends, "gpu_info": ""}).setup
    assert (setup.device, setup.gpu_layers, setup.backend) == ("AMD Ryzen 7 7700", 0, "cpu")


def test_a_file_name_above_a_table_of_two_models_names_neither(files):
    text = "llama-bench -m a-Q5_K_S.gguf\n" + files["bench_md"]
    assert read_measurements(text.encode()).measurements[0].setup.model == "a-Q5_K_S.gguf"
    reading = read_measurements(text.replace("llama 8B", "phi3 8B", 1).encode())
    assert reading.measurements[0].setup.model == "phi3 8B Q5_K - Small"


def test_a_shared_prompt_gives_no_prefill_rate_for_the_batch(files):
    text = files["batched"].replace("is_pp_shared = 0", "is_pp_shared = 1")
    assert [m.measured.prefill_tps for m in read_measurements(text.encode()).measurements] == [1000, None]


def test_a_draft_model_does_not_replace_the_model(files):
    draft = "srv load_model: loading draft model '/m/tiny.gguf'\nloader: 9 tensors from /m/tiny.gguf\n"
    draft += "load_tensors: offloaded 5/5 layers to GPU\n"
    text = files["server_log"].replace("slot launch", draft + "slot launch", 1)
    setup = read_measurements(text.encode()).measurements[0].setup
    assert (setup.model, setup.gpu_layers) == ("Qwen3-8B-Q8_0.gguf", 37)


def test_ollama_gives_no_prefill_rate_for_a_prompt_that_came_from_its_cache(files):
    reply = json.loads(files["ollama_stream"].splitlines()[-1])
    cold, warm = read_measurements(
        json.dumps([reply, reply | {"prompt_eval_duration": 10**7}]).encode()
    ).measurements
    assert (cold.measured.prefill_tps, warm.measured.prefill_tps) == (2000, None)
    assert "cached_prompt" in warm.flags


def test_localmaxxing_batch_size_may_be_a_token_batch(files):
    body = json.loads(files["localmaxxing"]) | {"engineName": "llama.cpp", "batchSize": 2048, "ttftMs": 9}
    body |= {"promptTokens": 512, "engineFlags": {"commandSnippet": "llama-bench -d 8192 -fa 1 -ctk q8_0"}}
    measurement = only(body)
    setup = measurement.setup
    assert (setup.batch, setup.depth, setup.decode_depth, setup.context) == (1, 8192, 8192, None)
    assert (setup.kv_type, setup.flash_attention) == ("q8_0/f16", True)
    assert measurement.measured.stated() == {"decode_tps": 800}
    assert measurement.details["stated_context"] == 8192


def test_an_open_loop_has_its_mean_number_of_requests_as_batch(files):
    body = json.loads(files["vllm_json"]) | {
        "max_concurrency": None,
        "request_rate": 0.8,
        "mean_e2el_ms": 5000,
    }
    measurement = only(body)
    assert (measurement.setup.batch, measurement.flags) == (4, ("saturated",))


def test_a_run_is_predicted_for_the_software_of_its_day(files):
    assert only(json.loads(files["bench_json"])[0]).setup.as_of == datetime.date(2026, 2, 4)


def test_the_output_of_check_is_read_again(files):
    body = json.loads(files["check_bodies"])["requests"][0]
    assert only([{"verdict": "plausible", "measurement": body}]) == only(body)


def test_llama_bench_with_its_verbose_log_gives_only_its_rows(files):
    summary = (
        "llama_perf_context_print: eval time = 0.00 ms / 1 runs (0.00 ms per token, inf tokens per second)"
    )
    reading = read_measurements(files["bench_json"].replace("\n }", f"\n }}{summary}\n").encode())
    assert (len(reading.measurements), reading.notices) == (2, [])
    assert read_measurements(f"{files['bench_md']}{summary}".encode()).format == "llama-bench"


def test_a_test_model_too_small_to_describe_is_still_read(files):
    measurement = only(json.loads(files["bench_json"])[0] | {"model_n_params": 90_000, "model_size": 50_000})
    assert (measurement.setup.params_b, measurement.details["stated_model_bytes"]) == (None, 50_000)
