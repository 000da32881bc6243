"""The flag checker can fail. .ci/run runs it on the engines' real packages, and these are made up."""

import inspect
import re
import zipfile

import check_flags
import engine_arguments
import pytest
from command_lines import engine_call

from tokcast.models.engines import mlx_commands, serving_commands

_PACKAGES = {
    "mlx": {
        "mlx_lm.dist-info/entry_points.txt": "mlx_lm.server = mlx_lm.server:main",
        "mlx_lm/server.py": """
p.add_argument("--model", type=str)
p.add_argument("--kv-bits", type=int, choices=[4, 8])
p.add_argument("--pipeline", action="store_true")
""",
    },
    "vllm": {
        "vllm.dist-info/entry_points.txt": "vllm = vllm.main:main",
        "vllm/entrypoints/cli/serve.py": "",
        "vllm/envs.py": "VLLM_KNOWN: bool = False",
        "vllm/engine/arg_utils.py": """
top = get_kwargs(TopConfig)
g.add_argument("--cache", **top["cache"])
g.add_argument("--share", **top["share"])
g.add_argument("--guess", **top["guess"])
g.add_argument("--lost", **top["lost"])
""",
        "vllm/config/top.py": """
Narrow = Literal["fp8"]
Cache = Literal["auto", Narrow]
class GuessConfig:
    method: Literal["mtp"] | None = None
class TopConfig:
    cache: Cache | str = "auto"
    share: float = Field(default=0.9, gt=0, le=1)
    guess: GuessConfig | None = None
""",
    },
    "sglang": {
        "sglang/launch_server.py": "",
        "sglang/srt/environ.py": "",
        "sglang/srt/arg_groups/choices.py": 'BUILT_IN = ("auto", "nvfp4")\nCHOICES = list(BUILT_IN)',
        "sglang/srt/arg_groups/fields/model.py": """
class Model:
    cache: A[str, Arg(help="", choices=CHOICES, aliases=["--kv"])] = "auto"
    tp_size: A[int, "Help."] = 1
    inner: A[int, Arg(no_cli=True)] = 1
    old: A[int, Arg(action=DeprecatedAction)] = 1
""",
    },
}
_SGLANG = "python -m sglang.launch_server"


def wheel(folder, engine):
    with zipfile.ZipFile(path := folder / "made-up.whl", "w") as archive:
        for name, text in _PACKAGES[engine].items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(
    ("engine", "command", "problem"),
    [
        ("mlx", "mlx_lm.server --model m --kv-bits 8 --pipeline", None),
        ("mlx", "python --model m", "the program is not mlx_lm.server"),
        ("mlx", "mlx_lm.server --kv-bit 8", "--kv-bit is not defined"),
        ("mlx", "mlx_lm.server --kv-bits 7", "is not one of 4, 8"),
        ("mlx", "mlx_lm.server --pipeline on", "does not take 1 values"),
        ("mlx", "mlx_lm.server --model", "does not take 0 values"),
        ("mlx", "mlx_lm.server --model a --model b", "is repeated"),
        ("vllm", """VLLM_KNOWN=1 vllm serve m --cache fp8 --share 1.00 --guess '{"method":"mtp"}'""", None),
        ("vllm", "vllm serve --cache fp8", "takes 1 arguments"),
        ("vllm", "vllm serve m --cache fp4", "is not one of auto, fp8"),
        ("vllm", "vllm serve m --share 1.01", "is not le 1"),
        ("vllm", """vllm serve m --guess '{"tokens":3}'""", "--guess.tokens is not defined"),
        ("vllm", "vllm serve m --guess.method eagle", "is not one of mtp"),
        ("vllm", "vllm serve m --lost 1", "could not be read"),
        ("vllm", "VLLM_OTHER=1 vllm serve m", "VLLM_OTHER is never read"),
        ("sglang", f"{_SGLANG} --kv nvfp4 --tp-size 2", None),
        ("sglang", f"{_SGLANG} --cache fp4_e2m1", "is not one of auto, nvfp4"),
        ("sglang", f"{_SGLANG} --tp-size 2.5", "is not of type int"),
        ("sglang", f"{_SGLANG} --inner 1", "is not defined"),
        ("sglang", f"{_SGLANG} --old 1", "is not defined"),
    ],
)
def test_a_wrong_flag_or_value_fails(tmp_path, capsys, engine, command, problem):
    passed = check_flags.check(engine, wheel(tmp_path, engine), [engine_call(command)])
    assert passed == (problem is None)
    assert (problem or "0 problems") in capsys.readouterr().out


def test_the_script_fails_on_a_package_that_lacks_our_flags(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(check_flags, "download", lambda *_: wheel(tmp_path, "mlx"))
    monkeypatch.setattr(check_flags, "_REQUESTS", 20)
    assert check_flags.main(["mlx"]) == 1
    assert "--decode-concurrency is not defined" in capsys.readouterr().out


def test_a_package_of_another_layout_is_an_error(tmp_path):
    with pytest.raises(LookupError, match="layout has changed"):
        engine_arguments.vllm(engine_arguments.Package(wheel(tmp_path, "mlx")))


@pytest.mark.slow
def test_the_checked_commands_hold_every_flag_and_variable_in_the_source():
    source = inspect.getsource(serving_commands) + inspect.getsource(mlx_commands)
    # TensorRT-LLM's flags have underscores, so they do not match.
    written = set(re.findall(r"--[a-z][a-z-]+\b(?![-_])|(?<=\")(?:VLLM|SGLANG|CUDA)_[A-Z_]+(?=\")", source))
    only_in_notes_or_other_programs = {"--headless", "--port", "--hostfile"}
    only_in_notes_or_other_programs |= {"--hf-path", "--q-bits", "--q-group-size"}
    calls = [call for engine in ("vllm", "sglang", "mlx") for call in check_flags.printed_calls(engine)]
    checked = {word for call in calls for word in (*call.words, *call.variables)}
    only_for_older_builds = {"--disable-cuda-graph"}  # SGLang 0.5.5 defines it
    assert written - checked == only_in_notes_or_other_programs | only_for_older_builds
