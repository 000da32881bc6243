"""Paste a command into a real shell, where every program is a stub that records how it was called."""

import os
import shutil
import subprocess

from command_lines import PROGRAMS, Call

_STUB = r"""#!{bash}
if [ "${{0##*/}}" = sleep ]; then
  until [ -e "$CALLS/serving" ]; do {sleep} 0.01; done
  exit
fi
printf '%s\0' "${{0##*/}}" "$@" > "$CALLS/$$.words"
{env} -0 > "$CALLS/$$.variables"
echo $$ >> "$CALLS/order"
case "${{0##*/}} $1" in
  "ollama serve") : > "$CALLS/serving"; exec {sleep} 60 >/dev/null 2>&1 ;;
  "wsl -e") exec {bash} -c "$4" ;;
esac
"""
_ENGINE_VARIABLES = ("OLLAMA", "VLLM", "SGLANG", "CUDA")
_KINDS = ("words", "variables")
_OPTIONS = {
    "bash": ["-c"],
    "sh": ["-c"],
    "zsh": ["-fc"],
    "pwsh": ["-NoProfile", "-NonInteractive", "-Command"],
}


def pasted(line, shell, folder):
    """The calls that a line makes, in order. `folder` is both the working folder and the home.
    `sleep` is not among them: it lasts until Ollama's server has started."""
    stubs, records = folder / "bin", folder / "calls"
    shutil.rmtree(records, ignore_errors=True)
    records.mkdir()
    if not stubs.exists():
        stubs.mkdir()
        stub = stubs / "stub"
        stub.write_text(_STUB.format_map({name: shutil.which(name) for name in ("bash", "env", "sleep")}))
        stub.chmod(0o755)
        for name in (*PROGRAMS, "sudo", "nvidia-smi", "sleep", "wsl"):
            (stubs / name).symlink_to(stub)
        (stubs / "dirname").symlink_to(
            shutil.which("dirname")
        )  # conda-forge's pwsh is a script that needs it
    env = {"PATH": str(stubs), "HOME": str(folder), "CALLS": str(records), "LANG": "C.UTF-8"}
    env |= {"HEAD_ADDRESS": "head", "RPC_SERVERS": "one,two"}
    env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    env |= {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}  # so that it needs no ICU library
    program = os.path.realpath(shutil.which(shell)) if shell == "pwsh" else shutil.which(shell)
    done = subprocess.run(
        [program, *_OPTIONS[shell], line], cwd=folder, env=env, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, ""), line

    def call(process):
        words, variables = ((records / f"{process}.{kind}").read_text().split("\0")[:-1] for kind in _KINDS)
        own = dict(pair.split("=", 1) for pair in variables if pair.startswith(_ENGINE_VARIABLES))
        return Call(own, words)

    # `wsl` becomes the program that it starts, in the same process.
    return list(map(call, dict.fromkeys((records / "order").read_text().split())))
