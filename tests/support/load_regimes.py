"""A seeded spread of real set-ups under load, and the formula beside the simulator on each.

python tests/support/load_regimes.py    prints the table of docs/capacity.md, in a few minutes
"""

import random
from typing import NamedTuple

import numpy as np
from batching import simulate

from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.traffic.replica import Replica
from tokcast.models.load.profiles import profiles
from tokcast.models.load.server import Server
from tokcast.models.predictor import shipped_predictor
from tokcast.models.request import Request

ROOMY = [
    ("llama-3.1-8b", "H100"),
    ("qwen3-30b-a3b", "H200"),
    ("llama-3.3-70b", "8x H100"),
    ("qwen3-4b", "L40S"),
]
CRAMPED = [
    ("llama-3.1-8b", "RTX 4090"),
    ("qwen3-32b", "A100 80GB"),
    ("qwen3-8b", "L4"),
    ("qwen3-14b", "RTX 5090"),
]
# The machines, and the choices of prompt, output and cap.
REGIMES = {
    "prefill-bound": (ROOMY, (2000, 4000, 8000, 16_000), (32, 64, 128), [None]),
    "decode-bound": (ROOMY, (128, 256, 512), (256, 512, 1024), [None]),
    "cache-bound": (CRAMPED, (1000, 2000, 4000), (128, 256, 512), [None]),
    "capped": (ROOMY + CRAMPED, (256, 512, 1000, 2000), (128, 256, 512), (1, 2, 4, 8, 16, 32)),
}
FIGURES = ("ttft_p50_s", "ttft_p99_s", "decode_s")


class Trial(NamedTuple):
    server: Server
    rate: float


def trial(regime, seed):
    draw = random.Random(f"{regime} {seed}")
    (model, device), prompt, output, cap = map(draw.choice, REGIMES[regime])
    engine, as_of = draw.choice(["vllm", "vllm", "sglang"]), draw.choice([None, None, "2024-10-01"])
    fields = {"prompt_tokens": prompt, "output_tokens": output, "engine": engine, "as_of": as_of}
    crowd = Crowd(shipped_predictor(), Request.parse({"model": model, "device": device, **fields}))
    servers = Replica(crowd, cap, 0).servers
    if servers is None:
        return trial(regime, f"{seed} again")
    return Trial(servers.expected, draw.uniform(0.1, 0.8) * servers.expected.max_rate)


def errors(case, requests, seed=0):
    """Of the formula against the simulator, for each of `FIGURES`."""
    (formula,) = profiles([case.server])[0].at([case.rate])
    observed = simulate(case.server, case.rate, requests, seed)
    return [abs(getattr(formula, name) / getattr(observed, name) - 1) for name in FIGURES]


if __name__ == "__main__":
    for regime in REGIMES:
        found = np.array([errors(trial(regime, seed), 60_000, seed) for seed in range(25)])
        cells = [f"{(each <= 0.15).sum()}, {np.median(each):.0%}, {each.max():.0%}" for each in found.T]
        print(f"| {regime.capitalize()} | {' | '.join(cells)} |", flush=True)
