"""How much one `tokcast bench` helps, on this machine and with the real llama-bench.

Each round benches a small random-weight model, predicts a larger one without and with that run, and then
measures the larger one. Your own saved runs are neither used nor changed.

    python tests/support/own_loop.py [--rounds 3] [--threads N]
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import psutil
import tiny_models
from servers import TOKCAST

SIZES = {"small": (1024, 16), "large": (1536, 24)}  # 0.2 and 0.7 billion weights
PHASES = ("decode_tps", "prefill_tps")


def write_models(folder):
    for name, size in SIZES.items():
        tiny_models.timeable(folder / f"{name}.gguf", *size)


def one_round(folder, threads=None, prompt_tokens=256, output_tokens=64, repeats=3):
    """The replies of the five commands. The question is for llama-bench's way of timing."""
    work = ["--prompt-tokens", prompt_tokens, "--output-tokens", output_tokens]
    work += ["--threads", threads] if threads else []
    with tempfile.TemporaryDirectory() as runs:

        def tokcast(*words):
            command, env = [*TOKCAST, *map(str, words), "--json"], os.environ | {"TOKCAST_RUNS_DIR": runs}
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        question = ["predict", folder / "large.gguf", *work, "--decode-depth", 0]
        return {
            "machine": tokcast("detect"),
            "before": tokcast(*question),
            "benched": tokcast("bench", folder / "small.gguf", *work, "--repeats", repeats),
            "after": tokcast(*question),
            "measured": tokcast("bench", folder / "large.gguf", *work, "--repeats", repeats, "--no-save"),
        }


def errors(replies, phase):
    """Predicted over measured speed, less one: before and after."""
    measured = replies["measured"]["metrics"][phase]["measured"]
    return [replies[when][phase]["value"] / measured - 1 for when in ("before", "after")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    arguments, rounds = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        write_models(Path(folder))
        for number in range(1, arguments.rounds + 1):
            busy = f"CPU {psutil.cpu_percent(1):.0f}% busy before, load {psutil.getloadavg()[0]:.1f}"
            rounds.append(replies := one_round(Path(folder), arguments.threads))
            print(f"Round {number} on {replies['machine']['machine']}; {busy}", flush=True)
            for phase in PHASES:
                measured, (before, after) = (
                    replies["measured"]["metrics"][phase]["measured"],
                    errors(replies, phase),
                )
                print(f"  {phase}: measured {measured:.3g}; error {before:+.0%} before, {after:+.0%} after")
    for phase in PHASES:
        before, after = (statistics.median(abs(errors(each, phase)[at]) for each in rounds) for at in (0, 1))
        print(f"Median absolute error of {phase}: {before:.0%} before, {after:.0%} after")


if __name__ == "__main__":
    main()
