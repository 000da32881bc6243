"""Small invented files, one for each format."""

# Tools print long lines, and the fixtures keep them whole.
# ruff: noqa: E501

import json
from pathlib import Path

import pytest

BENCH = {
    "build_commit": "abc1234",
    "build_number": 6100,
    "cpu_info": "AMD Ryzen 7 7700",
    "gpu_info": "NVIDIA GeForce RTX 4090",
    "backends": "CUDA",
    "model_filename": "C:\\models\\Qwen3-8B-Q4_K_M.gguf",
    "model_type": "qwen3 8B Q4_K - Medium",
    "model_size": 5021827072,
    "model_n_params": 8190735360,
    "n_batch": 2048,
    "n_gpu_layers": 99,
    "flash_attn": 1,
    "n_prompt": 512,
    "n_gen": 0,
    "n_depth": 1024,
    "test_time": "2026-02-03T23:30:00-02:00",
    "avg_ts": 9000.5,
    "stddev_ts": 12.5,
}
BENCH_ROWS = [BENCH, BENCH | {"n_prompt": 0, "n_gen": 128, "avg_ts": 140.25, "stddev_ts": 20.5}]
TIMINGS = {"cache_n": 900, "prompt_n": 100, "prompt_ms": 50, "predicted_n": 200, "predicted_ms": 2000}
REPLY = {
    "prompt_eval_count": 500,
    "prompt_eval_duration": 25 * 10**7,
    "eval_count": 100,
    "eval_duration": 2 * 10**9,
}
LOAD_TEST = {
    "completed": 40,
    "duration": 50,
    "total_input_tokens": 40000,
    "total_output_tokens": 16000,
    "output_throughput": 320,
    "max_concurrency": 8,
    "mean_ttft_ms": 900,
    "median_ttft_ms": 700,
    "mean_tpot_ms": 22,
    "median_tpot_ms": 20,
}
HARDWARE = {"hwClass": "DISCRETE_GPU", "gpuName": "RTX 3090", "gpuCount": 2, "vramGb": 24}

JSON_FILES = {
    "bench_json": BENCH_ROWS,
    "server_reply": {
        "model": "/m/gemma-3-4b-Q8_0.gguf",
        "timings": TIMINGS | {"draft_n": 300, "draft_n_accepted": 150},
    },
    "probe": {
        "rows": [
            {
                "timings": TIMINGS,
                "command": {
                    "argv": [
                        "llama-server",
                        "-m",
                        "/m/phi-4-Q6_K.gguf",
                        "-c",
                        "16384",
                        "-np",
                        "4",
                        "-b",
                        "2048",
                    ],
                    "env": {"LD_LIBRARY_PATH": "/opt/rocm-gfx1151/lib"},
                },
            }
        ]
    },
    "vllm_json": LOAD_TEST | {"model_id": "Qwen/Qwen3-8B", "backend": "openai", "request_rate": "inf"},
    "sglang": LOAD_TEST
    | {
        "request_rate": float("inf"),
        "server_info": {"model_path": "Qwen/Qwen3-8B", "tp_size": 2, "version": "0.5.1"},
    },
    "aiperf": {
        "output_token_throughput": {"avg": 320},
        "request_count": {"avg": 40},
        "inter_token_latency": {"unit": "ms", "avg": 22, "p50": 20},
        "time_to_first_token": {"unit": "sec", "p50": 0.7},
        "input_sequence_length": {"avg": 1000.2},
        "output_sequence_length": {"avg": 400},
        "input_config": {"endpoint": {"model_names": ["Qwen/Qwen3-8B"]}, "loadgen": {"concurrency": 8}},
    },
    "localmaxxing": {
        "hfId": "Qwen/Qwen3-8B",
        "hardware": HARDWARE,
        "engineName": "vLLM",
        "batchSize": 16,
        "tokSOut": 800,
        "contextLength": 8192,
        "promptTokens": 0,
        "notes": "Data-parallel, median of 5. 4.50 bpw (4607000000 bytes *8 / 8.19B params)",
    },
    "hanzo": {
        "experiments": [
            {
                "subject": "llama.cpp/cuda/box/m",
                "task": task,
                "metric": "tok/s",
                "value": value,
                "n": 7,
                "meta": {"model": "Qwen3-4B-Q8_0", "gpu": "NVIDIA L4, 570.1.2", "noisy": value < 100},
            }
            for task, value in (("prefill-512", 3000), ("decode-128", 50))
        ]
    },
    "localscore": {
        "runtime_info": {"name": "llamafile", "version": "0.9.2"},
        "system_info": {"cpu_name": "Intel Core i5-12400"},
        "accelerator_info": {"name": "Intel Core i5-12400", "type": "CPU", "memory_gb": 32},
        "results": [
            {"model_type": "llama 1B Q8_0", "n_prompt": 64, "n_gen": 32, "gen_tps": 30, "ttft_ms": 250}
        ],
    },
    "llmfit": {
        "hardware": {"hardwareName": "RTX 3060", "gpuCount": 1, "vramGb": 12},
        "results": [{"model": "qwen3:8b", "provider": name, "avgTps": 45} for name in ("ollama", "llamacpp")],
    },
    "check_bodies": {
        "requests": [
            {"model": "qwen3-8b", "gpu": "RTX 4090", "context": 8192, "measured": {"decode_tps": 99}}
        ]
    },
}

TEXT_FILES = {
    "bench_jsonl": "".join(json.dumps(row) + "\n" for row in BENCH_ROWS),
    "bench_csv": "\n".join(
        [",".join(BENCH), *(",".join(f'"{cell}"' for cell in row.values()) for row in BENCH_ROWS)]
    ),
    "bench_md": """\
ggml_vulkan: 0 = Intel(R) UHD Graphics 770 (Intel) | uma: 1 | fp16: 1
ggml_vulkan: 1 = NVIDIA GeForce RTX 4090 (NVIDIA) | uma: 0 | fp16: 1
ggml_vulkan: 2 = NVIDIA GeForce RTX 3090 (NVIDIA) | uma: 0 | fp16: 1
| model | size | params | backend | ngl | test | t/s |
| ----- | ---: | -----: | ------- | --: | ---: | --: |
| llama 8B Q5_K - Small | 5.00 GiB | 8.03 B | Vulkan | 99 | pp 512 | 4000.00 ± 10.00 |
warning: a log line between rows
| llama 8B Q5_K - Small | 5.00 GiB | 8.03 B | Vulkan | 99 | tg128 @ d4096 | 100.00 ± 1.00 |
| llama 8B Q5_K - Small | 5.00 GiB | 8.03 B | Vulkan | 99 | pp512+tg128 | 500.00 ± 1.00 |

build: abc1234 (5000)
""",
    "batched": """\
./llama-batched-bench -m models/phi-4-Q8_0.gguf -npl 1,8
  Device 0: NVIDIA L4, compute capability 8.9, VMM: yes
main: n_kv_max = 32768, n_batch = 2048, n_ubatch = 512, flash_attn = 1, is_pp_shared = 0, n_gpu_layers = 99
| PP | TG | B | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s | T s | S t/s |
|----|----|---|------|--------|----------|--------|----------|-----|-------|
| 256 | 64 | 1 | 320 | 0.256 | 1000.00 | 4.000 | 16.00 | 4.256 | 75.19 |
| 256 | 64 | 8 | 2560 | 1.707 | 1200.00 | 5.120 | 100.00 | 6.827 | 374.98 |
""",
    "benchy": """\
| model | test | t/s (total) | t/s (req) | ttfr (ms) | est_ppt (ms) | e2e_ttft (ms) |
|:--|--:|--:|--:|--:|--:|--:|
| qwen3-8b-fp8 | pp1000 (c4) | 4000.00 ± 9.00 | 1800.00 ± 700.00 | 690.00 ± 1.00 | 600.00 ± 1.00 | 700.00 ± 1.00 |
| qwen3-8b-fp8 | tg100 (c4) | 150.00 ± 1.00 | 40.00 ± 0.10 | | | |
| qwen3-8b-fp8 | pp1000 @ d3000 (c1) | 2000.00 ± 1.00 | 2000.00 ± 1.00 | 2010.00 ± 1.00 | 2000.00 ± 1.00 | |
""",
    "server_log": """\
  Device 0: NVIDIA L4, compute capability 8.9, VMM: yes
  Device 1: NVIDIA L4, compute capability 8.9, VMM: yes
build: 7000 (abc1234) with cc
srv    load_model: loading model '/m/Qwen3-8B-Q8_0.gguf'
load_tensors: offloaded 37/37 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   630.00 MiB
load_tensors:        CUDA1 model buffer size =  7670.00 MiB
llama_context: n_ctx         = 16384
llama_context: n_ctx_seq     = 8192
llama_kv_cache: size = 1224.00 MiB (8192 cells, 36 layers), K (q8_0): 612.00 MiB, V (q8_0): 612.00 MiB
slot launch_slot_: id  0 | task 4 | processing task
slot update_slots: id  0 | task 4 | new prompt, n_ctx_slot = 8192, n_keep = 0, task.n_tokens = 3000
slot print_timing: id  0 | task 4 |
prompt eval time =     500.00 ms /  1000 tokens (    0.50 ms per token,  2000.00 tokens per second)
       eval time =    4000.00 ms /   100 tokens (   40.00 ms per token,    25.00 tokens per second)
draft acceptance rate = 0.50000 (   50 accepted /   100 generated)
slot      release: id  0 | task 4 | stop processing: n_tokens = 3099, truncated = 0
slot launch_slot_: id  0 | task 9 | processing task
slot launch_slot_: id  1 | task 10 | processing task
slot print_timing: id  1 | task 10 | prompt eval time = 900.00 ms / 900 tokens ( 1.00 ms per token, 1000.00 tokens per second)
slot print_timing: id  1 | task 10 | eval time = 5000.00 ms / 100 tokens ( 50.00 ms per token, 20.00 tokens per second)
""",
    "llamabench": "GPUs\tGPUsx\tModel\tTG\tPP\tTTFT\tWatts\tLDU\tSystem Data\tCreated\n"
    + "".join(
        f"{gpus}\t1\tphi-4-Q4_0.gguf\tTG = 30.00\tPP = 1000.00\tTTFT = 200.00\t{watts}\tCUDA\tOS: Linux\t2026-01-02 03:04:05\n"
        "\t\tBuild: b8000-abc1234\tTest Settings: Rounds: 3 Context Limit: 64 Generated Tokens: 63.6\t"
        f"VRAM Model: 7000.00 MiB ({layers}/41 layers) KV Cache: 90.00 MiB [q8_0] [CUDA0: 60.0 \\| CUDA0: 30.0]\n"
        for gpus, watts, layers in (
            ("[CUDA0] NVIDIA GeForce RTX 3060 (11000 MiB free)", "120 W", 41),
            ("[CUDA0] NVIDIA GeForce RTX 3060 (11000 MiB) [[max Watt:90W]]", "210.0 W", 0),
            (
                "[CUDA0] NVIDIA GeForce RTX 3060 (11000 MiB free) [RPC0] 192.0.2.7:50052 (9000 MiB free)",
                "N/A",
                41,
            ),
        )
    ),
    "ollama_stream": "".join(
        json.dumps({"model": "qwen3:8b"} | piece) + "\n"
        for piece in ({"done": False}, {"done": True, "context": [1, 2, 3]} | REPLY)
    ),
    "ollama_runs": " ".join(
        json.dumps(
            {"kind": kind, "model": "qwen3:8b", "num_ctx": 4096, "size_vram": 0, "derived": {"ttft_ms": 3260}}
            | {"record": REPLY | {"load_duration": 3 * 10**9}}
        )
        for kind in ("warmup", "scored")
    ),
    "ollama_verbose": """\
$ ollama run --verbose qwen3:8b
total duration:       1m42.5s
load duration:        850.5µs
prompt eval count:    20 token(s)
prompt eval duration: 500ms
prompt eval rate:     40.00 tokens/s
eval count:           1000 token(s)
eval duration:        1m40s
eval rate:            10.00 tokens/s
""",
    "mlx": """\
Prompt: 300 tokens, 600.000 tokens-per-sec
Generation: 100 tokens, 50.000 tokens-per-sec
Peak memory: 10.737 GB
Timing with prompt_tokens=512, generation_tokens=128, batch_size=4.
Trial 1:  prompt_tps=700.000, generation_tps=118.000, peak_memory=5.000
Trial 2:  prompt_tps=720.000, generation_tps=122.000, peak_memory=5.000
Averages: prompt_tps=710.000, generation_tps=120.000, peak_memory=5.000
""",
    "vllm_text": """\
============ Serving Benchmark Result ============
Successful requests:                     40
Maximum request concurrency:             8
Benchmark duration (s):                  50.00
Total input tokens:                      40000
Total generated tokens:                  16000
Output token throughput (tok/s):         320.00
Peak output token throughput (tok/s):    410.00
Median TTFT (ms):                        700.00
Mean TPOT (ms):                          22.00
Median TPOT (ms):                        20.00
==================================================
""",
    "sheet": "Model,GPU,Tokens/s,Prompt tok/s,TTFT (s)\nqwen3-8b,RTX 4090,120.5,9100.25,0.25\nphi-4,2x 3090,40,1500,1.5\n",
    "corpus_csv": 'row_id,model,decode_tps,flags,details\na:1,qwen3-8b,12.5,noisy,"{""k"":1}"\n',
}

FILES = {name: json.dumps(value, indent=1) for name, value in JSON_FILES.items()} | TEXT_FILES
TOOLS = Path(__file__).parents[2] / "fixtures" / "tools"
FILES |= {path.name: path.read_text(encoding="utf-8") for path in sorted(TOOLS.iterdir())}


@pytest.fixture(scope="session")
def files():
    return FILES


@pytest.fixture(params=FILES)
def each_file(request):
    return FILES[request.param]
