"""What stands around a tool's output in a post: labels, forms, chats, listings and the layout of a table."""

import random

import pytest

from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements

LOG = (
    "build: 6100 (65c797c4) with cc\n  Device 0: RTX 4090, compute capability 8.9\n"
    "srv    load_model: loading model '/m/phi-4.gguf'\n"
)
RUN = "$ ollama run phi4 --verbose\n"
PS = "$ ollama ps\nNAME  ID  SIZE  PROCESSOR  CONTEXT  UNTIL\n{}  030ee887880f  11 GB  {}  4096  Forever\n"


def ollama(rate):
    return f"total duration: 9s\neval count: {rate}\neval duration: 1s\neval rate: {rate} tokens/s\n"


def timing(rate):
    return f"eval time = 2000.00 ms / {rate * 2} tokens (1.00 ms per token, {rate}.00 tokens per second)\n"


def bench(rate):
    return f"| model | test | t/s |\n|-|-|-|\n| phi-4 | tg128 | {rate} |\n"


def chat(question, answer, rate):
    return f"> {question}\n\n{answer}\n\n[ Prompt: 200.0 t/s | Generation: {rate} t/s ]\n\n"


def vllm(prompt, rate, running):
    return (
        f"INFO 05-12 10:00:00 [loggers.py:111] Engine 000: Avg prompt throughput: {prompt:.1f} tokens/s, "
        f"Avg generation throughput: {rate:.1f} tokens/s, Running: {running} reqs, Waiting: 0 reqs\n"
    )


def sglang(rate, running, tokens):
    return (
        f"[2025-05-12 10:00:01 TP0] Decode batch. #running-req: {running}, #token: {tokens}, "
        f"token usage: 0.01, gen throughput (token/s): {rate:.2f}, #queue-req: 0\n"
    )


def read(text, **fill):
    return read_measurements(text.encode(), fill)


def runs(reading):
    return [(run.setup.device, run.setup.model, run.measured.decode_tps) for run in reading.measurements]


def notices(reading, kind):
    return " ".join(notice.message for notice in reading.notices if notice.kind == kind)


FIRST = ("RTX 4090", "phi-4.gguf", 80)
POSTS = {
    "a caption of two words": (f"{LOG}{timing(80)}Second rig:\n{timing(20)}", [FIRST, (None, None, 20)]),
    "a title in a log": (f"{LOG}{timing(80)}\nSecond Machine\n{timing(20)}", [FIRST, (None, None, 20)]),
    "a log of another build": (
        f"{LOG}{timing(80)}build: 5000 (abcdef12) with clang\n{timing(20)}",
        [FIRST, (None, None, 20)],
    ),
    "another host's prompt": (
        f"My 4090:\na@big:~{RUN}{ollama(80)}a@big:~{RUN}{ollama(79)}a@pi:~{RUN}{ollama(2)}",
        [("4090", "phi4", 80), ("4090", "phi4", 79), (None, "phi4", 2)],
    ),
    "an issue form above": (
        "### Hardware\n\nRTX 3080\n\n### Models\n\nphi-4\n\n### Problem\n\nIt is slow.\n\n"
        f"### First Bad Commit\n\nI have none.\n\n### Relevant log output\n\n```\n{timing(40)}```\n",
        [("RTX 3080", "phi-4", 40)],
    ),
    "an issue form below": (
        f"{RUN}{ollama(30)}\n### OS\n\nLinux\n\n### GPU\n\nRTX 3060\n\n### CPU\n\nRyzen 5 5600X\n",
        [("RTX 3060", "phi4", 30)],
    ),
    "labels on the lines": (
        f"RTX 3090, phi-4: {timing(70)}P40: {timing(20)}",
        [("RTX 3090", "phi-4", 70), ("P40", None, 20)],
    ),
    "labels under the outputs": (
        f"{ollama(80)}RTX 4090\n\n{ollama(30)}RTX 3060\n",
        [("RTX 4090", None, 80), ("RTX 3060", None, 30)],
    ),
    "a list of parts": (f"- CPU: Ryzen 9 7950X\n- GPU: RTX 4080\n\n{ollama(60)}", [("RTX 4080", None, 60)]),
    "a processor nearer than the card": (
        f"GPU: RTX 4080\n\nCPU: Ryzen 9 7950X\n\n{ollama(60)}",
        [("RTX 4080", None, 60)],
    ),
    "a processor alone": (f"On my Ryzen 9 7950X:\n{ollama(6)}", [("Ryzen 9 7950X", None, 6)]),
    "thousands with a unit": ("Model,Prefill,Decode\nphi-4,9.1k t/s,80 t/s", [(None, "phi-4", 80)]),
    "a container's name is no label": (f"llama-1  | {timing(70)}", [(None, None, 70)]),
    "a card in llama-cli's answer": (
        LOG + chat("hello", "Hello there!", 80) + chat("what is a 3060?", "The RTX 3060 is a card.", 79),
        [FIRST, ("RTX 4090", "phi-4.gguf", 79)],
    ),
    "a speed in a model's answer": (
        f"{RUN}>>> how fast?\nAn RTX 4090 gets 120 tok/s on Qwen3 8B.\n\n{ollama(50)}",
        [(None, "phi4", 50)],
    ),
    "a model loaded in the chat": (
        f"$ ollama run --keepalive 5m phi4\n{ollama(50)}>>> /load qwen3:32b\n{ollama(12)}",
        [(None, "phi4", 50), (None, "qwen3:32b", 12)],
    ),
    "a tag as a caption": (
        f"{RUN}{ollama(50)}\nmytune:latest\n{ollama(12)}",
        [(None, "phi4", 50), (None, "mytune:latest", 12)],
    ),
    "Ollama's summary on one line": (ollama(8).replace("\n", " "), [(None, None, 8)]),
    "curl's request": (
        """$ curl -d '{"model": "phi4", "prompt": "hi"}'\n"""
        '{"model": "phi4", "eval_count": 60, "eval_duration": 2000000000}',
        [(None, "phi4", 30)],
    ),
    "oMLX's slogan": (
        "On my M4 Max:\noMLX - LLM inference, optimized for your Mac\nBenchmark Model: phi-4\n"
        "Test  TTFT(ms)  tg TPS\npp1024/tg128  1024.0  40.0 tok/s\n",
        [("M4 Max", "phi-4", 40)],
    ),
    "llama-bench with single spaces": (
        "model size params backend ngl test t/s\nllama 7B Q4_0 3.56 GiB 6.74 B CUDA 99 tg128 110.20 ± 0.21",
        [(None, "llama 7B Q4_0", 110.2)],
    ),
    "sweep-bench with single spaces": (
        "PP TG N_KV T_PP s S_PP t/s T_TG s S_TG t/s\n512 128 0 0.320 1600.00 1.280 100.00",
        [(None, None, 100)],
    ),
    "two builds": (
        "| Model | Test | t/s master | t/s mine | Speedup |\n|-|-|-|-|-|\n| phi-4 | tg128 | 70 | 77 | 1.10 |",
        [(None, "phi-4", 70), (None, "phi-4", 77)],
    ),
    "names left out": (
        "GPU,Model,tok/s\nRTX 3060,phi-4,30\n,qwen3-8b,55\nP40,ditto,35\n",
        [("RTX 3060", "phi-4", 30), ("RTX 3060", "qwen3-8b", 55), ("P40", "qwen3-8b", 35)],
    ),
    "rows that name a section": (
        "| Model | tok/s |\n|-|-|\n| **RTX 3090** | |\n| phi-4 | 70 |\n| RTX 3060 | |\n| phi-4 | 30 |",
        [("RTX 3090", "phi-4", 70), ("RTX 3060", "phi-4", 30)],
    ),
    "cards over groups of columns": (
        ",RTX 3090,,RTX 3060,\nModel,pp512,tg128,pp512,tg128\nphi-4,,70,,30",
        [("RTX 3090", "phi-4", 70), ("RTX 3060", "phi-4", 30)],
    ),
    "memory with its kind": (
        "Chip\tMemory\ttg128 t/s\nRTX 5090\t32 GB / GDDR7 / 512 bit\t290.5",
        [("RTX 5090", None, 290.5)],
    ),
    "a speed above its machine": (
        "Speed: 46 t/s\nGPU: RX 7800 XT\n\nSpeed: 50 t/s\nGPU: RX 6600\n",
        [("RX 7800 XT", None, 46), ("RX 6600", None, 50)],
    ),
    "a card that is gone": ("Sold my 3090 and now get 60 tok/s on phi-4", [(None, "phi-4", 60)]),
    "an upgrade": ("I upgraded from a 3060 to a 3090 and now get 100 t/s", [("3090", None, 100)]),
    "seconds a token": ("My M1 Max takes 2 s/token", [("M1 Max", None, 0.5)]),
    "tests as labels": ("phi-4 on a P40: pp512 750, tg128 22", [("P40", "phi-4", 22)]),
}


@pytest.mark.parametrize("name", POSTS)
def test_each_run_has_its_own_machine_model_and_speed(name):
    text, expected = POSTS[name]
    assert (runs(reading := read(text)), notices(reading, "unreadable")) == (expected, "")


@pytest.mark.parametrize(
    "text", [f"{LOG}{bench(80)}{bench(20)}", f"{LOG}{timing(80)}srv loading model 'a.gguf'\n{timing(20)}"]
)
def test_a_new_output_that_keeps_the_card_above_says_so(text):
    assert "same set-up" in notices(read(text), "assumed")


def test_the_requests_of_one_log_need_no_notice():
    assert read(LOG + timing(80) * 3).notices == []


def test_a_given_device_serves_only_the_runs_whose_post_names_none():
    rng = random.Random(0)
    for _ in range(20):
        cards = [*rng.sample(["RTX 3060", "RX 6800", "M4 Max"], 2), None]
        rng.shuffle(cards)
        posts = (
            f"Here is my {card or 'result'}:\n{rng.choice([bench, ollama, timing])(40)}" for card in cards
        )
        reading = read("\n".join(posts), device="RTX 4090")
        assert [run[0] for run in runs(reading)] == [card or "RTX 4090" for card in cards]


def test_a_caption_puts_a_run_on_the_cpu():
    reading = read(f"With my 3090:\n{ollama(100)}\nCPU only:\n{ollama(8)}")
    assert [(run.setup.device, run.setup.backend) for run in reading.measurements] == [
        ("3090", None),
        (None, "cpu"),
    ]


@pytest.mark.parametrize(
    ("model", "processor", "layers", "context"),
    [
        ("phi4:latest", "100% GPU", -1, 4096),
        ("phi4:latest", "100% CPU", 0, 4096),
        ("phi4:latest", "48%/52% CPU/GPU", None, 4096),
        ("qwen3:8b", "100% GPU", None, None),
    ],
)
def test_ollama_ps_places_its_own_model(model, processor, layers, context):
    (run,) = read(RUN + ollama(30) + PS.format(model, processor)).measurements
    assert (run.setup.gpu_layers, run.setup.context) == (layers, context)
    assert ("placement_unknown" in run.flags) == (layers is None)


def test_a_server_log_with_padded_labels():
    (run,) = read(f"prompt {timing(800).replace(' =', '     =')}generation {timing(40)}").measurements
    assert (run.measured.prefill_tps, run.measured.decode_tps) == (800, 40)


def test_a_decimal_comma_makes_a_point_group_digits():
    (run,) = read("1.200 tok/s prompt processing and 45,5 tok/s generation").measurements
    assert (run.measured.prefill_tps, run.measured.decode_tps) == (1200, 45.5)


@pytest.mark.parametrize("table", ["B PP speed t/s\n1 512 99.5", "Model,tg128,tg128\nphi-4,70,30"])
def test_speeds_that_a_table_loses_are_reported(table):
    assert "not read" in notices(read(f"{ollama(30)}\n{table}"), "unreadable")


@pytest.mark.parametrize("cell", ["110 \u2192 130", "40\u201350", "2\u00d740"])
def test_two_figures_in_a_cell_are_no_mean_and_deviation(cell):
    with pytest.raises(InputError, match="is not a number"):
        read(f"Model,tok/s\nphi-4,{cell}")


def test_vllm_rates_count_only_while_the_same_requests_generate():
    lines = [(90, 20, 1), (0, 48, 1), (0, 50, 1), (0, 49, 1), (300, 70, 4), (0, 160, 4), (0, 31, 0)]
    reading = read("vllm serve Qwen/Qwen3-8B --enforce-eager\n" + "".join(vllm(*line) for line in lines))
    assert [(run.setup.batch, run.setup.eager) for run in reading.measurements] == [(1, True), (4, True)]
    assert runs(reading) == [(None, "Qwen/Qwen3-8B", 49), (None, "Qwen/Qwen3-8B", 40)]
    assert not notices(reading, "unreadable")
    with pytest.raises(InputError, match="idle time or a prompt"):
        read(vllm(90, 20, 1) + vllm(0, 12, 0))


def test_sglang_rates_after_a_prompt_are_passed_over():
    prefill = "[2025-05-12 10:00:00 TP0] Prefill batch. #new-seq: 1, #new-token: 1000, #running-req: 1\n"
    text = sglang(2, 2, 2000) + prefill + sglang(3, 2, 2080) + sglang(120, 2, 2160)
    (run,) = read(text).measurements
    assert (run.setup.engine, run.setup.decode_depth, run.measured.decode_tps) == ("sglang", 1080, 60)
