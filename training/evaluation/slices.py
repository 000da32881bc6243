"""The slices that accuracy is reported by. Membership never depends on a prediction."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tokcast.training.data.dataset import DECODE, PREFILL, Array, Row

SLICES = {
    "local_decode": "Decode, local engines on GPUs and Macs, batch 1",
    "local_prefill": "Prefill, same, prompts of 128 or more",
    "serving_decode": "Decode, vLLM-class engines, any batch",
    "cpu_decode": "Decode, CPU only (cloud VM slices aside)",
    "offload_decode": "Decode, layer or expert offload",
}
_SHORTEST_PROMPT_TOKENS = 128


def slices_of(row: Row) -> dict[str, int]:
    """The slices that a row is in, each with the kind of observation that it is scored on."""
    if row.case is None:
        return {}
    setup, stated = row.case.setup, row.measurement.setup
    some_layers = stated.gpu_layers is not None and 0 < stated.gpu_layers <= setup.shape.layers
    if setup.backend == "cpu":
        found = {} if "vm_slice" in row.measurement.flags else {"cpu_decode": DECODE}
    elif some_layers or stated.cpu_moe_layers:
        found = {"offload_decode": DECODE}
    elif setup.engine.rules.regime == "serving":
        found = {"serving_decode": DECODE}
    elif setup.work.batch == 1 and setup.engine.name != "transformers":
        found = {"local_decode": DECODE}
        if setup.work.prompt_tokens >= _SHORTEST_PROMPT_TOKENS:
            found["local_prefill"] = PREFILL
    else:
        found = {}
    return {name: kind for name, kind in found.items() if kind in row.seconds}


def measured_tps(row: Row, kind: int) -> float:
    tokens = row.measurement.setup.prompt_tokens or 0 if kind == PREFILL else 1
    return tokens / row.seconds[kind]


def equal_weights(pairs: Sequence[tuple[str, str]]) -> Array:
    """Weights under which each pair of contributor and device counts the same."""
    counts = Counter(pairs)
    return np.array([1 / counts[pair] for pair in pairs])


def errors(predicted: Array, measured: Array, weights: Array) -> dict[str, float]:
    """Median relative errors. A missing prediction (NaN) is a miss of any size."""
    relative = np.nan_to_num(np.abs(predicted / measured - 1), nan=1e9)
    weighted = np.quantile(relative, 0.5, weights=weights, method="inverted_cdf")
    return {"error": float(np.median(relative)), "weighted_error": float(weighted)}
