"""The rules by which each tool's output is read, beyond its usual file."""

import json
import re

import pytest

from tokcast.models.check.verdict import CheckRequest
from tokcast.models.errors import InputError
from tokcast.training.readers import read_measurements
from tokcast.training.readers.bodies import as_check_body

PROGRESS = "slot print_timing: id  {} | task {} | n_decoded = {:6}, tg = {:6.2f} t/s\n"


def runs(text, **fill):
    return read_measurements(text.encode(), fill).measurements


def test_progress_gives_way_to_the_closing_timings():
    closing = "slot print_timing: id  0 | task 1 | eval time = 5000.00 ms / 200 tokens\n"
    text = PROGRESS.format(0, 1, 100, 42) + closing + PROGRESS.format(0, 2, 100, 39)
    assert [(run.measured.decode_tps, run.setup.batch) for run in runs(text)] == [(40, 1), (39, 1)]


def test_progress_of_the_prompt_is_prefill():
    prompt = "prompt processing, n_tokens =   8192, progress = 1.00, t =   4.00 s / 2048.00 tokens per second"
    (run,) = runs(f"slot print_timing: id  0 | task 1 | {prompt}\n" + PROGRESS.format(0, 1, 100, 42))
    assert (run.setup.prompt_tokens, run.measured.stated()) == (8192, {"prefill_tps": 2048, "decode_tps": 42})


def test_interleaved_progress_is_a_batch():
    together = "".join(PROGRESS.format(slot, slot, tokens, 30) for tokens in (100, 200) for slot in (0, 1))
    alone = "".join(PROGRESS.format(2, 9, tokens, 50) for tokens in (100, 200))
    assert [run.setup.batch for run in runs(together + alone)] == [2, 2, 1]


def test_llama_cli_s_line():
    (run,) = runs("[ Prompt: 512.3 t/s | Generation: 45.6 t/s ]")
    assert run.measured.stated() == {"prefill_tps": 512.3, "decode_tps": 45.6}


@pytest.mark.parametrize(
    ("above", "system"),
    [
        ("C:\\llama>llama-bench -p 512", "windows"),
        ("load_backend: loaded CUDA backend from D:\\bin\\ggml-cuda.dll", "windows"),
        ("PS C:\\Users\\me> ssh box\nme@box:~$ ./llama-bench", None),
        ("llama_model_loader: - kv  40: quantize.imatrix.file str = C:\\m\\imatrix.gguf", None),
        ("Then I ran setup.exe.", None),
    ],
)
def test_windows_is_known_by_its_prompts_and_files(files, above, system):
    assert {run.setup.os for run in runs(f"{above}\n{files['bench_md']}")} == {system}


def test_a_given_system_beats_a_clue(files):
    assert runs(files["llama-bench-windows-spill.txt"], os="linux")[0].setup.os == "linux"


def test_a_command_tells_what_the_log_does_not(files):
    timings = files["lmstudio-server.log"].split("stats:")[1]
    (run,) = runs(f"llama-server -m m.gguf -t 32 -nkvo -ot .ffn_.*_exps.=CPU{timings}")
    assert (run.setup.threads, run.setup.cpu_moe_layers, run.details["no_kv_offload"]) == (32, 999, True)
    (run,) = runs(f"llama-server -m m.gguf -ot blk.[0-9].ffn=CUDA0 -ot exps=CPU{timings}")
    assert (run.setup.cpu_moe_layers, run.flags) == (None, ("placement_unknown",))


def test_a_cache_on_the_host_is_kept(files):
    lowvram = files["koboldcpp.txt"].replace("'normal'", "'lowvram'")
    assert all(runs(text)[0].details["no_kv_offload"] for text in (lowvram, files["sweep-bench-log.txt"]))


def test_vllm_s_log_tells_eager_mode(files):
    startup = "INFO Initializing a V1 LLM engine (v0.8.5) with config: dtype=bfloat16, enforce_eager=True\n"
    (run,) = runs(startup + files["vllm_text"])
    assert (run.setup.eager, run.setup.engine_version) == (True, "0.8.5")


def test_koboldcpp_s_flags_have_unquoted_commas(files):
    header, row = files["koboldcpp.csv"].splitlines()
    (run,) = runs(f"{header},Flags\n{row},Threads=6 Cublas_Args=['normal', 'mmq'] KvCache=1")
    assert (run.setup.threads, run.setup.kv_type, run.measured.decode_tps) == (6, "q8_0", 80)


def test_koboldcpp_without_a_gpu(files):
    (run,) = runs(files["koboldcpp.csv"].replace("cublas", "openblas"))
    assert (run.setup.backend, run.setup.gpu_layers) == ("cpu", 0)


def test_lmstudio_s_cached_prompt_has_no_time_to_first_token(files):
    (run,) = runs(files["lmstudio-reply.json"].replace('"prompt_tokens": 20', '"prompt_tokens": 3900'))
    assert (run.measured.stated(), run.flags) == ({"decode_tps": 150}, ("placement_unknown", "cached_prompt"))


def test_omlx_s_rate_over_the_whole_request_is_not_decode(files):
    run = runs(files["omlx.txt"].replace("20.2 tok/s", "10.0 tok/s"))[0]
    assert run.measured.decode_tps == pytest.approx(20.16, abs=0.01)
    assert "recomputed" not in run.details


@pytest.mark.parametrize(
    ("name", "cell", "kept"), [("omlx.txt", "50.00", [19.4]), ("guidellm.txt", "| 41.0 ± 0.5", [100, 100])]
)
def test_a_row_that_lost_a_cell_is_reported(files, name, cell, kept):
    reading = read_measurements(files[name].replace(cell, "").encode())
    assert [run.measured.decode_tps for run in reading.measurements] == kept
    assert [notice.kind for notice in reading.notices].count("unreadable") == 1


@pytest.mark.parametrize("name", ["guidellm.txt", "guidellm-0.3.txt", "aiperf-console.txt", "koboldcpp.txt"])
def test_two_reports_stay_apart(files, name):
    assert runs(f"{files[name]}\n{files[name]}") == 2 * runs(files[name])


def test_reports_of_other_benchmarks_stay_apart(files):
    pieces = [files[name] for name in ("guidellm-latency.txt", "guidellm-0.3.txt", "guidellm.txt")]
    assert runs("\n".join(pieces)) == [run for piece in pieces for run in runs(piece)]


def test_a_count_that_falls_is_another_request():
    text = "".join(PROGRESS.format(0, 1, tokens, rate) for tokens, rate in ((100, 9), (200, 8), (100, 7)))
    assert [run.measured.decode_tps for run in runs(text)] == [8, 7]


def test_tabbyapi_is_read_at_any_console_width(files):
    words = files["tabbyapi.log"].split()
    for at in range(1, len(words)):
        wrapped = f"{' '.join(words[:at])}\n          {' '.join(words[at:])}"
        assert runs(wrapped) == runs(files["tabbyapi.log"])


def test_ollama_s_cached_tokens(files):
    reply = json.loads(files["ollama-cached.json"])
    (run,) = runs(json.dumps(reply | {"prompt_eval_cached_count": 5999}))
    assert (run.setup.depth, run.measured.prefill_tps) == (5999, None)
    with pytest.raises(InputError, match="6,000 tokens"):
        runs(json.dumps(reply | {"prompt_eval_cached_count": 6001}))


def test_aiperf_s_table_is_read_with_box_characters(files):
    plain = files["aiperf-console.txt"]
    boxed = re.sub("-{3,}", lambda rule: "\u2500" * len(rule[0]), plain).replace("|", "\u2502")
    assert runs(boxed) == runs(plain)


def test_aiperf_s_warm_up_is_not_its_load(files):
    phases = [{"name": "warmup", "concurrency": 1}, {"name": "main", "kind": "profiling", "concurrency": 8}]
    config = {"models": {"items": [{"name": "Qwen/Qwen3-8B"}]}, "phases": phases}
    assert runs(json.dumps(json.loads(files["aiperf"]) | {"input_config": config})) == runs(files["aiperf"])


def test_a_localmaxxing_body_becomes_a_check_body(files):
    body = json.loads(files["localmaxxing"]) | {"id": "cm123"}
    request = CheckRequest.parse(as_check_body(body))
    assert (request.model, request.device, request.external_id) == ("Qwen/Qwen3-8B", "RTX 3090", "cm123")
    assert request.measured.decode_total_tps == 800
    with pytest.raises(InputError, match="tokSOut"):
        as_check_body(body | {"tokSOut": "fast"})


@pytest.mark.parametrize("body", [{"model": "qwen3-8b"}, ["tokSOut"], None])
def test_other_bodies_pass_through(body):
    assert as_check_body(body) is body
