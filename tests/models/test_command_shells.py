"""The printed line is run by real shells, against stubs. Users' text has to arrive as it was typed."""

import shutil

import command_lines
import pytest
from servers import require
from shells import pasted

from tokcast.models.engines.shell import POSIX, POWERSHELL, WSL

ODD_NAMES = (
    *("a b", "$(echo x)", "it's; `echo x`", "a&b|c", "é|ü > x", '"x" #1', "*", "{a,b}", "!!", "=ls", "100%s"),
    *("a,b", "@x", "$HOME", "\u2018x\u2019 \u201cy\u201d", "~x y", "1e3", "a\\b"),
)


def installed(shell):
    require(shutil.which(shell), f"{shell} is not on PATH")
    return shell


def answer(predictor, engine, **fields):
    device = "M4 Max" if engine == "mlx" else "RTX 4090"
    return predictor.predict({"model": "qwen3-8b", "device": device, "engine": engine} | fields)


def loaded(calls, folder):
    """The model that the engine was told to load."""
    call = next(call for call in calls if call.words[0] in command_lines.PROGRAMS)
    if call.words[0] == "ollama":
        return (folder / "tokcast.Modelfile").read_text().removeprefix("FROM ").splitlines()[0]
    flags = [
        flag for flag in ("-m", "--model", "--model-path", "serve", "trtllm-serve") if flag in call.words
    ]
    return call.words[call.words.index(flags[-1]) + 1]


@pytest.mark.parametrize("engine", command_lines.ENGINES)
def test_an_odd_path_reaches_every_engine_through_bash(predictor, tmp_path, engine):
    for name in ODD_NAMES:
        command = answer(predictor, engine, model_path=f"~/{name}/{name}.gguf").command
        assert loaded(pasted(command, "bash", tmp_path), tmp_path) == f"{tmp_path}/{name}/{name}.gguf"
    assert {path.name for path in tmp_path.iterdir()} <= {"bin", "calls", "tokcast.Modelfile"}


@pytest.mark.parametrize("shell", ["bash", "sh", "zsh", pytest.param("pwsh", marks=pytest.mark.slow)])
def test_a_shell_keeps_text_and_expands_only_the_home(tmp_path, shell):
    syntax = POWERSHELL if installed(shell) == "pwsh" else POSIX
    paths = [*ODD_NAMES, *(f"~/{name}" for name in ODD_NAMES), "~", "-m"]
    (call,) = pasted(f"llama-server {' '.join(map(syntax.path, paths))}", shell, tmp_path)
    assert call.words[1:] == [
        *ODD_NAMES,
        *(f"{tmp_path}/{name}" for name in ODD_NAMES),
        str(tmp_path),
        "./-m",
    ]


@pytest.mark.parametrize("engine", command_lines.ENGINES)
@pytest.mark.parametrize("name", ["a\x1b[2J\n.gguf", "--help", "a/b&c", "-a/b", "x:$(echo y)", "a'/b\""])
def test_an_odd_model_name_is_never_a_flag_or_a_second_command(predictor, tmp_path, engine, name):
    plain, odd = (answer(predictor, engine, model=model, params_b=3).command for model in ("zz", name))
    usual, calls = pasted(plain, "bash", tmp_path), pasted(odd, "bash", tmp_path)
    assert odd.isprintable()
    assert {call.words[0] for call in calls} == {call.words[0] for call in usual}
    assert [word for word in calls[0].words if word[0] == "-"] == [w for w in usual[0].words if w[0] == "-"]


@pytest.mark.parametrize("engine", command_lines.ENGINES)
def test_bash_reads_a_command_as_the_other_tests_do(predictor, tmp_path, engine):
    for _, result in command_lines.answers(predictor, command_lines.requests(engine, 25, seed=1)):
        expected = command_lines.engine_call(result.command)
        calls = pasted(result.command, "bash", tmp_path)
        call = next(call for call in calls if call.words[0] in command_lines.PROGRAMS)
        assert (call.variables, len(call.words)) == (expected.variables, len(expected.words)), result.command


@pytest.mark.parametrize("shell", ["bash", "sh", "zsh"])
def test_ollama_chats_through_the_server_that_has_the_settings(predictor, tmp_path, shell):
    command = answer(predictor, "ollama", context=9000, batch=2, power_limit_w=300).command
    limit, serve, run = pasted(command, installed(shell), tmp_path)
    assert limit.words == ["sudo", "nvidia-smi", "-pl", "300"]
    assert (serve.words, run.words) == (["ollama", "serve"], ["ollama", "run", "qwen3:8b"])
    assert serve.variables["OLLAMA_CONTEXT_LENGTH"] == "9000"
    assert run.variables["OLLAMA_HOST"] == serve.variables["OLLAMA_HOST"] != "127.0.0.1:11434"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "fields"),
    [
        (
            "llama.cpp",
            {"model": "gpt-oss-120b", "device": "2x RTX 3090", "gpu_layers": 37, "cpu_moe_layers": 20},
        ),
        ("llama.cpp", {"device": "2x RTX 3090", "split": "rpc", "model_path": "~/it's $5/a b.gguf"}),
        ("ik_llama.cpp", {"gpu_layers": 0, "kv_type": "q8_0"}),
        ("koboldcpp", {"model": "unsloth/Qwen3-8B-GGUF/Qwen3-8B-Q4_K_M.gguf"}),
        ("ollama", {"context": 8192}),
        ("ollama", {"kv_type": "q8_0", "context": 8192}),
        ("ollama", {"model_path": "~/it's $5/a b.gguf", "threads": 4}),
        (
            "vllm",
            {"model_path": "~/it's $5/a b", "device": "H100", "context": 50_000, "usable_memory_gb": 60},
        ),
    ],
)
def test_powershell_makes_the_same_calls_as_bash(predictor, tmp_path, engine, fields):
    def calls(os, shell):
        made = pasted(answer(predictor, engine, os=os, **fields).command, shell, tmp_path)
        written = [path.read_text() for path in tmp_path.glob("tokcast.*")]
        first, *later = (call for call in made if call.words[0] != "wsl")
        return first, [call.words for call in later], written

    assert calls("windows", installed("pwsh")) == calls("linux", "bash")


@pytest.mark.slow
def test_powershell_keeps_none_of_ollamas_variables(predictor, tmp_path):
    command = answer(predictor, "ollama", os="windows", kv_type="q8_0").command
    first, *_, last = pasted(f"{command}; llama-server", installed("pwsh"), tmp_path)
    assert first.variables["OLLAMA_KV_CACHE_TYPE"] == "q8_0" and last.variables == {}


def test_windows_paths(predictor):
    assert POWERSHELL.path("C:\\My Models\\") == "'C:\\My Models'"
    assert POWERSHELL.path("~\\a$b.gguf") == '"$HOME\\a`$b.gguf"'
    assert WSL.path("D:\\AI models\\qwen") == "'/mnt/d/AI models/qwen'"
    # PowerShell 5.1 would drop the double quotes of vLLM's JSON.
    command = answer(predictor, "vllm", os="windows", device="H100", speculative=True).command
    assert command.startswith("wsl ") and "--speculative-config.method" in command and '"' not in command
