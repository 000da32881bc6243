"""The slices that accuracy is reported by. Membership never depends on a prediction."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from tokcast.models.catalogue.model_releases import released_after, year_before
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import DECODE, PREFILL, Array, Row, newest_software
from tokcast.training.data.folds import run_kind

SLICES = {
    "local_decode": "Decode, local engines on GPUs and Macs, batch 1",
    "local_prefill": "Prefill, local engines, prompts of 128 or more",
    "serving_decode": "Decode, vLLM-class engines, any batch",
    "cpu_decode": "Decode, CPU only (cloud VM slices aside)",
    "offload_decode": "Decode, layer or expert offload",
    "speculative_decode": "Decode with speculation, any engine and batch",
    "recent_decode": "Local decode, the last year's models",
    "recent_prefill": "Local prefill, the last year's models",
}
# What a buyer would call them.
PLAIN_LABELS = {
    "local_decode": "Generating text on a GPU or a Mac",
    "local_prefill": "Reading the prompt on a GPU or a Mac",
    "serving_decode": "Generating with a server such as vLLM",
    "cpu_decode": "Generating on a CPU alone",
    "offload_decode": "Generating with part of the model in RAM",
    "speculative_decode": "Generating with speculative decoding",
    "recent_decode": "Generating with the last year's models, on a GPU or a Mac",
    "recent_prefill": "Reading the prompt with the last year's models, on a GPU or a Mac",
}
_SHORTEST_PROMPT_TOKENS = 128


@cache
def recent_since() -> str:
    """The month a year before the shipped corpus's newest software, so that no fold can move it."""
    return year_before(newest_software(shipped_corpus()))


def slices_of(row: Row) -> dict[str, int]:
    """The slices that a row is scored in, each with its kind of observation. The recent ones are subsets."""
    if row.case is None or row.excluded not in (None, "speculative"):
        return {}
    setup, run = row.case.setup, run_kind(row)
    if row.excluded:
        found = {"speculative_decode": DECODE}
    elif run == "local":
        scopes = ("local", "recent") if setup.shape.id in released_after(recent_since()) else ("local",)
        found = {f"{scope}_decode": DECODE for scope in scopes}
        if setup.work.prompt_tokens >= _SHORTEST_PROMPT_TOKENS:
            found |= {f"{scope}_prefill": PREFILL for scope in scopes}
    elif run == "other" or (run == "cpu" and "vm_slice" in row.measurement.flags):
        found = {}
    else:
        found = {f"{run}_decode": DECODE}
    return {name: kind for name, kind in found.items() if kind in row.seconds}


def measured_tps(row: Row, kind: int) -> float:
    tokens = row.measurement.setup.prompt_tokens or 0 if kind == PREFILL else 1
    return tokens / row.seconds[kind]


def equal_weights(pairs: Sequence[tuple[str, str]]) -> Array:
    """Weights under which each pair of contributor and device counts the same."""
    counts = Counter(pairs)
    return np.array([1 / counts[pair] for pair in pairs])


def relative_errors(predicted: Array, measured: Array) -> Array:
    """A missing prediction (NaN) is a miss of any size."""
    return np.nan_to_num(np.abs(predicted / measured - 1), nan=1e9)


def errors(predicted: Array, measured: Array, weights: Array) -> dict[str, float]:
    """Median relative errors, by row and by weight."""
    relative = relative_errors(predicted, measured)
    weighted = np.quantile(relative, 0.5, weights=weights, method="inverted_cdf")
    return {"error": float(np.median(relative)), "weighted_error": float(weighted)}
