"""Which traits may move which roofline factors, and how far.

Each number is the prior standard deviation of an effect on a factor's logarithm. Broad groups have wide
priors and narrow groups tight ones, so thin data falls back on its parent. These are where the fit starts:
`estimate_widths` moves each one as far as the data can tell.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tokcast.models.speed.roofline import Factors
from tokcast.models.speed.terms import PRIORS


class Group(NamedTuple):
    by: tuple[str, ...]  # fields of `Traits`, or of a run's provenance
    deviations: Mapping[str, float]
    per: str  # a field of `Scales`


def _group(heading: str, deviations: str) -> Group:
    """From "traits [* scale]" and "factor=deviation ...". `all` stands for every factor not named."""
    by, _, per = heading.partition(" * ")
    stated = {name: float(value) for name, value in (pair.split("=") for pair in deviations.split())}
    rest = dict.fromkeys(Factors._fields, stated.pop("all", 0.0)) | dict.fromkeys(_ONLY_BY_NAME, 0.0)
    return Group(tuple(by.split()), {name: sd for name, sd in (rest | stated).items() if sd}, per or "one")


# These act only under speculation, and are fitted after the others.
DRAFT_FACTORS = (
    *("verify", "verify_experts", "verify_attend", "verify_state", "hit_odds", "accepted"),
    *("draft", "draft_pass_s", "draft_step_s", "draft_sequence_s"),
)
_ONLY_BY_NAME = ("decode", "prefill", "host", *DRAFT_FACTORS)

_SETUP = {
    "platform": (
        "all=0.8 stream=0.12 expert_stream=0.2 expert_spread=0.3 host_stream=0.15 layer_s=1.2 batched=0.4 "
        "small_batch=1.2"
    ),
    "platform kernels": "all=0.3 stream=0.06 expert_stream=0.1 expert_spread=0.1 host_stream=0 layer_s=0.5",
    "platform backend": "all=0.3 stream=0.06 expert_stream=0.1 expert_spread=0.1 host_stream=0 layer_s=0.5",
    "platform engine": "decode=0.07 prefill=0.15 layer_s=0.25 step_s=0.5 request_s=0.8 host=0.1",
    "kernels backend vendor": (
        "stream=0.06 unpack=0.3 layer_s=0.4 routing_s=0.3 kv_read=0.2 attend=0.3 matmul=0.2 rescale=0.3 "
        "prefill_attend=0.2 expert_stream=0.2 expert_tile=0.4"
    ),
    "platform matrix_units": "matmul=0.3 rescale=0.5",
    "platform architecture": (
        "stream=0.06 unpack=0.3 layer_s=0.15 batched=0.15 attend=0.2 core_s_per_gb=0.2 matmul=0.2 "
        "rescale=0.3 prefill_attend=0.2"
    ),
    "kernels backend architecture": (
        "stream=0.04 unpack=0.2 layer_s=0.15 routing_s=0.2 expert_stream=0.06 kv_read=0.12 attend=0.2 "
        "matmul=0.15 rescale=0.2 expert_matmul=0.12 expert_tile=0.2 prefill_attend=0.2 decode=0.02 "
        "prefill=0.04"
    ),
    "backend architecture memory_class matrix_units": "unpack=0.15 prefill=0.15",
    "platform memory_type": "stream=0.05",
    "platform segment": "stream=0.04 unpack=0.1 layer_s=0.15 prefill=0.08 core_s_per_gb=0.15",
    "device": "stream=0.02 unpack=0.06 layer_s=0.05 decode=0.015 prefill=0.04",
    "platform device": "decode=0.01 prefill=0.02",
    "platform quant_kind": (
        "stream=0.04 expert_stream=0.06 unpack=0.5 batched=0.2 layer_s=0.1 matmul=0.2 rescale=0.4 "
        "expert_matmul=0.12 core_s_per_gb=0.15 host_stream=0.05 host_unpack=0.3"
    ),
    "kernels backend quant_kind": (
        "stream=0.03 expert_stream=0.06 unpack=0.2 batched=0.12 layer_s=0.1 matmul=0.12 rescale=0.2 "
        "expert_matmul=0.12 tile_tokens=0.2"
    ),
    "backend architecture quant_kind": "decode=0.02 unpack=0.12 prefill=0.07",
    "platform quant": "decode=0.02 unpack=0.1 prefill=0.03",
    "platform flash": "kv_read=0.4 attend=0.4 attend_latency_s=0.4 layer_s=0.08 prefill_attend=0.3",
    "backend flash": "kv_read=0.2 attend=0.3 attend_latency_s=0.4 layer_s=0.06 prefill_attend=0.2",
    "platform kv_kind": "kv_read=0.3 attend=0.3 layer_s=0.06 prefill_attend=0.1",
    "platform attention": "kv_read=0.12 attend=0.3 prefill_attend=0.2",
    "platform sparsity": "layer_s=0.1 batched=0.15 stall=0.15",
    "platform sharding": "decode=0.05",
    "platform split": "prefill=0.06 hop_s=1.0 reduce_s=0.3 pipeline=0.5 prefill_link=0.3",
    "platform link": "reduce_s=0.5 link=0.5 prefill_link=0.5",
    "platform link segment": "reduce_s=0.3 link=0.4 prefill_link=0.5",
    "kernels backend link": "reduce_s=0.5 hop_s=0.5 prefill_link=0.7",
    "platform system": "host=0.15 host_sync_s=0.4 layer_s=0.15",
    "platform host_basis": "stream=0.05 host_stream=0.08",
    "host_architecture": "host_stream=0.05 host_unpack=0.15 upload=0.08",
    "offload": "host=0.1 host_sync_s=0.5 upload=0.2",
    "platform model_family": (
        "layer_s=0.15 routing_s=0.2 recurrent_s=0.2 expert_stream=0.05 expert_spread=0.15 attend=0.15 "
        "kv_read=0.1 prefill=0.04 expert_matmul=0.1 scan=0.3 prefill_attend=0.12"
    ),
    "platform model": "decode=0.015 prefill=0.025",
    "platform * age_years": (
        "stream=0.012 expert_stream=0.03 unpack=0.06 layer_s=0.12 routing_s=0.18 recurrent_s=0.24 "
        "step_s=0.12 sequence_s=0.12 batched=0.06 attend=0.12 kv_read=0.06 reduce_s=0.06 matmul=0.048 "
        "rescale=0.09 expert_matmul=0.06 expert_tile=0.12 scan=0.24 prefill_attend=0.072 activations=0.06 "
        "host=0.024"
    ),
    "platform backend * age_years": "stream=0.012 unpack=0.06 layer_s=0.06 prefill=0.048",
    "backend architecture * age_years": "prefill=0.06 decode=0.012",
    "every * starvation": "decode=0.5 prefill=0.5",
    "platform vendor": "unpack=0.2 core_s_per_gb=0.4 fabric_s_per_gb=0.4",
    "every * log_tflops_per_watt": "unpack=0.2 prefill=0.15",
    "kernels backend host_class": "layer_s=0.2",
    # llamafile's prefill follows the host's architecture even on a GPU, where other engines have no label.
    "kernels backend host_architecture": "pass_layer_s=0.6",
    "segment memory_type": "stream=0.04",
    "backend matrix_units": "unpack=0.15 prefill=0.15 prefill_attend=0.2",
    "platform link * log_shards": "reduce_s=0.3 link=0.3 prefill_link=0.3 layer_s=0.1",
    "platform * log_threads": "core_s_per_gb=0.2 layer_s=0.4 matmul=0.2 rescale=0.3 host_unpack=0.2",
    "platform kernels * log_bandwidth": "stream=0.04 layer_s=0.15 kv_read=0.1",
    "platform kernels * log_compute": (
        "unpack=0.15 layer_s=0.1 prefill=0.06 tile_tokens=0.2 batched=0.1 attend=0.15 prefill_attend=0.1 "
        "pass_layer_s=0.3 request_s=0.3"
    ),
    "platform kernels * log_balance": "stream=0.03 unpack=0.2",
    "platform * device_years": "stream=0.03 unpack=0.15 layer_s=0.1 prefill=0.08",
    "platform kernels * log_hidden": "stream=0.03 unpack=0.1 layer_s=0.15 matmul=0.1 rescale=0.1",
    "platform kernels * log_group": "kv_read=0.15 attend=0.2",
}
_SPECULATION = {
    "every drafter": "hit_odds=0.2 draft=0.075",
    "platform": (
        "verify=0.25 verify_experts=0.2 verify_attend=0.4 verify_state=0.4 draft=0.15 draft_pass_s=0.4 "
        "draft_step_s=0.4 draft_sequence_s=0.4 accepted=0.015 hit_odds=0.075"
    ),
    "platform drafter": "verify=0.075 draft=0.075 draft_step_s=0.15 hit_odds=0.075",
    "kernels backend": "verify=0.2 verify_attend=0.2 draft_pass_s=0.2 draft_step_s=0.2",
    "kernels backend architecture": "verify=0.17 draft_pass_s=0.1",
    "platform quant_kind": "verify=0.12",
    "platform sparsity": "verify=0.15 hit_odds=0.1 draft_step_s=0.2",
    "platform kv_kind": "verify_attend=0.2",
    "platform sharding": "draft=0.1 draft_pass_s=0.15 draft_step_s=0.2",
    "drafter model_family": "hit_odds=0.1",
    "platform * age_years": "draft_pass_s=0.4 draft_step_s=0.4 verify_state=0.4",
}

# What belongs to one person's rig or way of measuring. It is fitted so that it is not learned as a law of the
# hardware, and then left out of the predictor.
_RIG = {
    "contributor": (
        "prefill=0.05 step_s=0.4 request_s=0.6 upload=0.3 stall=0.3 reduce_s=0.3 kv_read=0.12 "
        "prefill_link=0.4 hop_s=0.5"
    ),
    "contributor engine backend": "decode=0.02 attend=0.15 prefill_attend=0.15 batched=0.15",
    "machine": "prefill=0.045",
    "local_contributor": "decode=0.03 layer_s=0.12",
    "local_machine": "decode=0.025 layer_s=0.08",
    "cpu_machine": "decode=0.09 layer_s=0.2",
    "host_machine": "host=0.18",
    "machine engine backend": "decode=0.02 prefill=0.05",
    "machine engine model quant": "decode=0.02 prefill=0.03",
    "deployment": "decode=0.1 prefill=0.1 layer_s=0.3 routing_s=0.3 sequence_s=0.4 matmul=0.15 kv_read=0.15",
    "serving_contributor": "decode=0.12 prefill=0.15 layer_s=0.3 batched=0.2 sequence_s=0.3",
    "contributor drafter": "hit_odds=0.35 accepted=0.06",  # the text that they generate
    "machine engine drafter": "verify=0.2 draft_step_s=0.5",
    "machine engine model quant drafter": "decode=0.04 hit_odds=0.2",
    "caveat": "decode=0.1 prefill=0.1 stall=3.0 stream=0.3 core_s_per_gb=0.3 fabric_s_per_gb=0.5",
}

# Throttling, old drivers and a busy desktop only ever slow a rig. These groups' priors are this many times
# wider on the slow side, and as many times narrower on the fast side.
SKEWS: dict[tuple[str, ...], float] = {
    ("local_contributor",): 1.5,
    ("local_machine",): 1.5,
    ("cpu_machine",): 1.15,
    ("host_machine",): 1.15,
}

# Few contributors measure serving engines, so effects that only they inform are held this much tighter.
SERVING_TIGHTNESS = 0.45
# Decode follows the physics closely, and carries over to new contributors best with its effects held tighter.
_DECODE_TIGHTNESS = 0.65


def _setup_group(heading: str, deviations: str) -> Group:
    group = _group(heading, deviations)
    widths = group.deviations.items()
    return group._replace(
        deviations={name: sd * (_DECODE_TIGHTNESS if name in PRIORS["decode"] else 1) for name, sd in widths}
    )


SETUP_GROUPS = (
    *map(_setup_group, _SETUP, _SETUP.values()),
    *map(_group, _SPECULATION, _SPECULATION.values()),
)
RIG_GROUPS = tuple(map(_group, _RIG, _RIG.values()))
