"""Dating an engine's build, because the same hardware gets faster with newer software."""

import datetime
import re
from functools import lru_cache

import numpy as np

# (build or minor version, date). Approximate: most are the first dated run of that build in the corpus.
_TIMELINES = {
    "llama.cpp": (
        (800, "2023-07-07"),
        (1671, "2023-12-21"),
        (2824, "2024-05-09"),
        (4384, "2024-12-24"),
        (4753, "2025-02-21"),
        (5921, "2025-07-17"),
        (6865, "2025-10-28"),
        (7423, "2025-12-16"),
        (8178, "2026-02-27"),
        (8931, "2026-04-26"),
        (9601, "2026-06-11"),
        (10246, "2026-08-04"),
        (11146, "2026-09-28"),
        (11829, "2026-10-25"),
        (13000, "2026-12-20"),
    ),
    "vllm": (
        (2, "2023-10-01"),
        (4, "2024-04-15"),
        (6, "2024-10-15"),
        (8, "2025-04-01"),
        (9, "2025-06-10"),
        (11, "2025-10-20"),
        (12, "2025-12-03"),
        (17, "2026-03-11"),
        (20, "2026-04-29"),
        (26, "2026-07-25"),
        (35, "2026-12-10"),
    ),
    "ollama": (
        (1, "2024-02-01"),
        (3, "2024-08-15"),
        (5, "2025-01-20"),
        (12, "2025-10-15"),
        (32, "2026-07-22"),
    ),
    "sglang": ((2, "2024-08-01"), (4, "2025-04-30"), (5, "2025-12-01")),
    "transformers": ((46, "2024-10-24"), (51, "2025-04-14"), (57, "2025-10-03")),
    "tensorrt-llm": ((9, "2024-04-15"), (15, "2024-12-01"), (21, "2025-08-01")),
}
_BUILD_NUMBER = re.compile(r"(?:(?<![\w.])b|^|build:? |\()(\d{4,5})(?![\w.])")
_APPLE_SCOREBOARD_COMMIT = "8e672ef"  # llama.cpp's Apple table pins this build


@lru_cache(maxsize=1024)
def release_date(engine: str, version: str) -> datetime.date | None:
    """When a build came out, or None if the text does not say."""
    if engine in ("llama.cpp", "lmstudio"):
        if version.startswith(_APPLE_SCOREBOARD_COMMIT):
            return datetime.date(2023, 11, 21)
        engine, number = "llama.cpp", _BUILD_NUMBER.search(version)
    else:
        number = re.search(
            r"(?<![\d.])4\.(\d\d)\." if engine == "transformers" else r"(?<![\d.])0\.(\d\d?)\b", version
        )
    if engine not in _TIMELINES or not number or ".dev" in version[:8]:  # 0.1.dev1 is an untagged checkout
        return None
    numbers, dates = zip(*_TIMELINES[engine], strict=True)
    if int(number[1]) > numbers[-1]:
        return None
    days = [datetime.date.fromisoformat(date).toordinal() for date in dates]
    return datetime.date.fromordinal(round(float(np.interp(int(number[1]), numbers, days))))
