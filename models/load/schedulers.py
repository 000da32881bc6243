"""What each engine's server does when it is given no flags. The figures are from memory, unless cited."""

import datetime
from typing import NamedTuple

from tokcast.models.resolve.setup import Setup


class Scheduler(NamedTuple):
    sequences: int  # its cap on running requests
    looks_ahead_since: datetime.date | None = None  # it plans a step while the one before still runs
    least_step_tokens: int = 0  # llama.cpp's -b, of which the ubatch is one pass


_ONE_AT_A_TIME = Scheduler(1, least_step_tokens=2048)
_FOUR_SLOTS = Scheduler(4, least_step_tokens=2048)  # the automatic --parallel, in tools/server/server.cpp
_VLLM = Scheduler(256, datetime.date(2026, 1, 20))  # asynchronous scheduling is the default from 0.14
_VLLM_LARGE_CARD_SEQUENCES, _VLLM_V1_SINCE = 1024, datetime.date(2025, 3, 18)
_SCHEDULERS = {
    "vllm": _VLLM,
    "sglang": Scheduler(2048, datetime.date(2024, 12, 3)),  # the overlap scheduler, from 0.4
    "tensorrt-llm": Scheduler(2048, datetime.date(2025, 9, 1)),  # the PyTorch backend, from 1.0
    "llama.cpp": _FOUR_SLOTS,
    "lmstudio": _FOUR_SLOTS,
    "mlx": Scheduler(32),  # mlx_lm.server's --decode-concurrency
}


def scheduler(setup: Setup) -> Scheduler:
    """Ollama and the other local engines take one request at a time."""
    engine, date = setup.engine, setup.software_date or datetime.date.max
    usual = Scheduler(_VLLM.sequences) if engine.rules.interleaves else _ONE_AT_A_TIME
    found = _SCHEDULERS.get(engine.name, usual)
    # vLLM raises its cap on the cards where it raises its step.
    is_large = engine.rules.usual_ubatch(engine, setup.rig, setup.software_date) > 2048
    if found is _VLLM and is_large and date >= _VLLM_V1_SINCE:
        return found._replace(sequences=_VLLM_LARGE_CARD_SEQUENCES)
    return found


def looks_ahead(setup: Setup) -> bool:
    since = scheduler(setup).looks_ahead_since
    return since is not None and (setup.software_date or since) >= since and setup.backend != "cpu"
