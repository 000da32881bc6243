"""Which traits may move which roofline factors, and how far.

Each number is the prior standard deviation of an effect on a factor's logarithm. Broad groups have wide priors
and narrow groups tight ones, so thin data falls back on its parent.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tokcast.models.roofline import Factors


class Group(NamedTuple):
    by: tuple[str, ...]  # fields of `Traits`, or of a run's provenance
    deviations: Mapping[str, float]
    per: str = "one"  # a field of `Scales`


def _group(by: str, per: str = "one", **deviations: float) -> Group:
    return Group(tuple(by.split()), deviations, per)


def _all(deviation: float, *, stream: float) -> dict[str, float]:
    deviations = dict.fromkeys(Factors._fields, deviation)
    del deviations["decode"], deviations["prefill"]
    return deviations | {"stream": stream, "expert_stream": 2 * stream, "expert_spread": stream * 2}


SETUP_GROUPS = (
    _group("platform", **_all(1.0, stream=0.2)),
    _group("platform kernels", **_all(0.4, stream=0.08)),
    _group(
        "platform engine", decode=0.06, prefill=0.15, layer_s=0.3, step_s=0.6, request_s=0.8, host_stream=0.15
    ),
    _group("platform backend", **_all(0.4, stream=0.08)),
    _group(
        "kernels backend vendor",
        stream=0.08,
        unpack=0.4,
        layer_s=0.4,
        routing_s=0.3,
        kv_read=0.3,
        attend=0.4,
        matmul=0.3,
        prefill_attend=0.3,
    ),
    _group(
        "platform architecture",
        stream=0.08,
        unpack=0.4,
        layer_s=0.25,
        batched=0.25,
        attend=0.3,
        core_s_per_gb=0.25,
        matmul=0.25,
        prefill_attend=0.25,
    ),
    _group(
        "kernels backend architecture",
        stream=0.05,
        unpack=0.3,
        layer_s=0.25,
        routing_s=0.3,
        expert_stream=0.1,
        kv_read=0.2,
        attend=0.3,
        matmul=0.2,
        expert_matmul=0.2,
        expert_tile=0.3,
        prefill_attend=0.3,
        decode=0.03,
        prefill=0.05,
    ),
    _group("platform memory_type", stream=0.06),
    _group("platform segment", stream=0.06, unpack=0.15, layer_s=0.2, matmul=0.12, core_s_per_gb=0.2),
    _group("device", stream=0.03, unpack=0.1, layer_s=0.08, decode=0.02, prefill=0.05),
    _group("platform device", decode=0.02, prefill=0.03),
    _group(
        "platform quant_kind",
        stream=0.06,
        expert_stream=0.1,
        unpack=0.6,
        batched=0.3,
        layer_s=0.15,
        matmul=0.25,
        expert_matmul=0.2,
        core_s_per_gb=0.3,
        host_stream=0.1,
        host_unpack=0.4,
    ),
    _group(
        "kernels backend quant_kind",
        stream=0.05,
        expert_stream=0.1,
        unpack=0.3,
        batched=0.2,
        layer_s=0.15,
        matmul=0.2,
        expert_matmul=0.2,
        tile_tokens=0.3,
    ),
    _group("backend architecture quant_kind", decode=0.03, unpack=0.2, matmul=0.12),
    _group("platform quant", decode=0.025, unpack=0.15, prefill=0.04),
    _group(
        "platform flash",
        kv_read=0.5,
        attend=0.5,
        attend_latency_s=0.5,
        layer_s=0.1,
        prefill_attend=0.4,
        scores=1.5,
    ),
    _group(
        "backend flash",
        kv_read=0.3,
        attend=0.4,
        attend_latency_s=0.5,
        layer_s=0.1,
        prefill_attend=0.3,
        scores=0.5,
    ),
    _group("platform kv_kind", kv_read=0.4, attend=0.4, layer_s=0.1, prefill_attend=0.15),
    _group("platform attention", kv_read=0.2, attend=0.4, prefill_attend=0.3),
    _group("platform sparsity", layer_s=0.15, batched=0.2, stall=0.2),
    _group(
        "platform split", decode=0.08, prefill=0.1, hop_s=1.0, reduce_s=0.4, pipeline=0.8, prefill_link=0.4
    ),
    _group("platform link", reduce_s=0.6, link=0.6, prefill_link=0.6),
    _group("platform host_basis", stream=0.08, host_stream=0.12),
    _group("host_architecture", host_stream=0.1, host_unpack=0.25, upload=0.12),
    _group("offload", host_stream=0.2, host_unpack=0.4, host_sync_s=0.8, upload=0.3),
    _group(
        "platform model_family",
        layer_s=0.2,
        routing_s=0.25,
        recurrent_s=0.3,
        expert_stream=0.08,
        expert_spread=0.25,
        attend=0.25,
        kv_read=0.15,
        prefill=0.06,
        expert_matmul=0.15,
        scan=0.4,
        prefill_attend=0.2,
    ),
    _group("platform model", decode=0.025, prefill=0.04),
    _group(
        "platform",
        "age_years",
        stream=0.04,
        expert_stream=0.1,
        unpack=0.2,
        layer_s=0.3,
        routing_s=0.4,
        recurrent_s=0.6,
        step_s=0.3,
        sequence_s=0.3,
        batched=0.15,
        attend=0.3,
        kv_read=0.15,
        reduce_s=0.2,
        matmul=0.12,
        expert_matmul=0.3,
        expert_tile=0.3,
        scan=0.6,
        prefill_attend=0.2,
        activations=0.2,
        host_stream=0.08,
    ),
    _group("platform backend", "age_years", stream=0.03, unpack=0.15, layer_s=0.15, matmul=0.12),
    _group("platform", "power_cut", stream=0.1, unpack=0.5, layer_s=0.3, matmul=0.3),
    _group("platform", "power_cut_squared", decode=0.3, prefill=0.3),
    _group("platform link", "log_devices", reduce_s=0.4, link=0.4, prefill_link=0.4, layer_s=0.15),
    _group(
        "platform",
        "log_threads",
        core_s_per_gb=0.3,
        layer_s=0.5,
        matmul=0.2,
        host_unpack=0.3,
        host_stream=0.1,
    ),
    _group("platform", "log_host_bandwidth", host_stream=0.2),
    _group("platform kernels", "log_bandwidth", stream=0.06, layer_s=0.2, kv_read=0.15),
    _group(
        "platform kernels",
        "log_compute",
        unpack=0.2,
        layer_s=0.15,
        matmul=0.1,
        tile_tokens=0.3,
        batched=0.15,
        attend=0.2,
        prefill_attend=0.15,
    ),
    _group("platform kernels", "log_balance", stream=0.05, unpack=0.3),
    _group("platform", "device_years", stream=0.04, unpack=0.2, layer_s=0.15, matmul=0.12),
    _group("platform kernels", "log_hidden", stream=0.05, unpack=0.15, layer_s=0.2, matmul=0.15),
    _group("platform kernels", "log_group", kv_read=0.25, attend=0.3),
)

# What belongs to one person's rig or way of measuring. It is fitted so that it is not learned as a law of the
# hardware, and then left out of the predictor.
RIG_GROUPS = (
    _group(
        "contributor",
        decode=0.06,
        prefill=0.07,
        layer_s=0.15,
        step_s=0.5,
        request_s=0.8,
        host_stream=0.15,
        upload=0.25,
        stall=0.3,
        reduce_s=0.3,
        kv_read=0.15,
    ),
    _group("machine", decode=0.05, prefill=0.06, layer_s=0.12),
    _group("machine engine backend", decode=0.03, prefill=0.06),
    _group("machine engine model quant", decode=0.03, prefill=0.04),
    _group("caveat", decode=0.1, prefill=0.1, stall=3.0, stream=0.3, core_s_per_gb=0.3, matmul=0.2),
)
