"""Check every flag, value and variable that tokcast prints against the engine's own published package.

    python tests/support/check_flags.py                          vllm, sglang and mlx, at the pinned versions
    python tests/support/check_flags.py vllm==0.34.0 sglang==    one at another version, one at its newest
    python tests/support/check_flags.py llama.cpp ik_llama.cpp   the sources that their Python bindings carry

pip downloads the packages, with your own configuration, and nothing is installed. For the last two it runs
their build backend, as it does for any source package.
"""

import argparse
import json
import operator
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import command_lines
import engine_arguments
from command_lines import Call, is_flag

from tokcast.models.predictor import shipped_predictor

PINNED = {
    "vllm": ("vllm", "0.35.0", engine_arguments.vllm),
    "sglang": ("sglang", "1.0.1", engine_arguments.sglang),
    "mlx": ("mlx-lm", "0.32.2", engine_arguments.mlx_lm),
    "llama.cpp": ("llama-cpp-python", "0.3.38", engine_arguments.llama_cpp),
    "ik_llama.cpp": ("ik-llama-cpp-python", "0.1.5", engine_arguments.ik_llama_cpp),
}
_REQUESTS = 2000
# The same wheels on every machine.
_WHEEL = ["--only-binary=:all:", "--python-version=3.11"]
_WHEEL += [f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 40)]
_WHEEL += ["--platform=manylinux1_x86_64", "--platform=manylinux2014_x86_64"]


def download(name, version, folder):
    kind = [f"--no-binary={name}"] if "cpp" in name else _WHEEL
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder, *kind]
    subprocess.run([*pip, f"{name}=={version}" if version else name], check=True)
    (path,) = Path(folder).iterdir()
    return path


def printed_calls(engine):
    asks = list(command_lines.requests(engine, _REQUESTS))
    if engine in ("vllm", "sglang"):
        asks += [fields | {"os": "windows"} for fields in asks[: _REQUESTS // 10]]
    asks += list(command_lines.tuned(shipped_predictor(), asks[: _REQUESTS // 4]))
    for _, answer in command_lines.answers(shipped_predictor(), asks):
        call = command_lines.engine_call(answer.command)
        launched = call.words[0] == "mlx.launch"  # which is in another package
        yield Call(call.variables, call.words[call.words.index("--") + 1 :]) if launched else call


def _value_problem(argument, value):
    if argument.choices and value not in argument.choices:
        return f"is not one of {', '.join(sorted(argument.choices))}"
    if argument.kind in ("int", "float"):
        if not re.fullmatch(r"-?\d+" if argument.kind == "int" else r"-?\d+(\.\d+)?", value):
            return f"is not of type {argument.kind}"
        for bound, limit in argument.limits.items():
            if not getattr(operator, bound)(float(value), limit):
                return f"is not {bound} {limit}"
    return None


def _flag_problems(known, flag, values):
    name, _, key = flag.partition(".")  # vLLM's way to give one key of a JSON value
    argument = known.get(name)
    if argument and key:
        argument = argument.keys.get(key)
    if argument is None:
        yield f"{flag} is not defined"
    elif argument.kind == "any":
        yield f"the definition of {flag} could not be read"
    elif len(values) != (argument.kind != "switch"):
        yield f"{flag} does not take {len(values)} values"
    elif argument.kind == "json":
        for key, value in json.loads(values[0]).items():
            yield from _flag_problems(known, f"{flag}.{key}", [str(value)])
    elif values and (problem := _value_problem(argument, values[0])):
        yield f"{flag} {values[0]} {problem}"


def problems(call, definitions):
    start = len(definitions.program)
    if call.words[:start] != definitions.program:
        yield f"the program is not {' '.join(definitions.program)}"
    flags = list(filter(is_flag, call.words[start:]))
    if (call.words.index(flags[0], start) if flags else len(call.words)) != start + definitions.positionals:
        yield f"it takes {definitions.positionals} arguments before its flags"
    for flag in flags:
        if flags.count(flag) > 1:
            yield f"{flag} is repeated"
        yield from _flag_problems(definitions.flags, flag, call.values(flag))
    yield from (f"{name} is never read" for name in call.variables if name not in definitions.variables)


def check(engine, path, calls):
    """Print what was checked, and each problem once. True if there is none."""
    definitions = PINNED[engine][2](engine_arguments.Package(path))
    found = {problem: call for call in calls for problem in problems(call, definitions)}
    flags = {word for call in calls for word in call.words[len(definitions.program) :] if is_flag(word)}
    names = sorted(flags) + sorted({name for call in calls for name in call.variables})
    print(f"{path.name}: {len(calls):,} commands, {len(names)} flags and variables, {len(found)} problems")
    print(f"  {' '.join(names)}")
    for problem, call in found.items():
        print(f"  PROBLEM: {problem}, in: {' '.join(call.words)}")
    return bool(calls) and not found


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engines", nargs="*", default=["vllm", "sglang", "mlx"], metavar="ENGINE[==VERSION]")
    passed = []
    for engine, stated, version in [text.partition("==") for text in parser.parse_args(arguments).engines]:
        if engine not in PINNED:
            parser.error(f"{engine} is not one of {', '.join(PINNED)}")
        name, pinned, _ = PINNED[engine]
        with tempfile.TemporaryDirectory() as folder:
            try:
                path = download(name, version if stated else pinned, folder)
            except subprocess.CalledProcessError:
                sys.exit(f"pip could not download {name}.")
            passed.append(check(engine, path, list(printed_calls(engine))))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
