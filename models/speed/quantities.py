"""A placed set-up as the plain numbers that the roofline and the ceiling work from."""

from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from tokcast._released import takes_released_fields
from tokcast.models.catalogue import ModelShape
from tokcast.models.memory.placement import Placement
from tokcast.models.resolve.draft import Draft
from tokcast.models.resolve.hardware import Host, Rig
from tokcast.models.resolve.parallel import CARDS_PER_NODE
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.weights import Weights
from tokcast.models.units import Num

_CLOCK_OF_POWER = 0.4  # power goes with clock times voltage squared
# Stated assumptions, since the corpus has no n-gram run: in ordinary text, few steps find a match to draft.
_NGRAM_MATCH_SHARE, _NGRAM_ACCEPTANCE = 0.05, 0.4
_UNLIMITED = 1e18
_INFINIBAND_BYTES_PER_S = 50e9  # 400 Gb/s for each card


@takes_released_fields
class Quantities(NamedTuple):
    """A placed set-up as plain numbers. Bytes and parameters are the whole model's."""

    layers: Num
    hidden: Num
    width: Num  # feed-forward elements that a token passes through in a layer
    heads: Num
    vocab: Num
    head_params: Num
    layer_params: Num
    expert_params: Num
    head_bytes: Num
    layer_bytes: Num
    expert_bytes: Num
    active_share: Num  # of the routed experts, for one token
    moe: Num  # 1 or 0
    full_layers: Num
    window_layers: Num
    window_tokens: Num
    sparse_tokens: Num
    full_kv_bytes: Num  # per token, over all layers
    window_kv_bytes: Num
    attend_flops: Num  # per query and key pair in one layer
    prefill_attend_flops: Num
    recurrent_layers: Num
    state_bytes: Num
    min_bytes_share: Num  # the least that the weights could take, as a share of these bytes
    bytes_per_s: Num  # of one device
    peak_bytes_per_s: Num
    cache_bytes: Num
    matrix_flops_per_s: Num  # at the format's own precision where the device has it
    half_flops_per_s: Num
    vector_flops_per_s: Num
    peak_ops_per_s: Num
    shards: Num  # devices that share each layer
    stages: Num  # devices that hold consecutive layers
    parallel: Num  # the most devices that could work at once
    link_bytes_per_s: Num
    pcie_bytes_per_s: Num
    on_cpu: Num  # 1 or 0
    threads: Num
    host_bytes_per_s: Num
    host_flops_per_s: Num
    layer_share: Num  # on the devices
    expert_share: Num
    keeps_scores: Num  # 1 without flash attention
    interleaves: Num  # 1 where other requests' prompts share the steps
    ubatch: Num
    batch: Num  # on one replica
    depth: Num
    prompt_tokens: Num
    output_tokens: Num
    decode_depth: Num
    eager: Num = 0.0  # 1 where the host launches each kernel, and replays no graph
    draft_tokens: Num = 0.0  # for each sequence, in a step
    accepted_length: Num = 0.0  # tokens that a step yields; 0 where that is not stated
    draft_passes: Num = 0.0
    draft_layers: Num = 0.0
    draft_params: Num = 0.0  # that one pass multiplies
    draft_bytes: Num = 0.0
    draft_kv_bytes: Num = 0.0  # per token


_in_order = itemgetter(*Quantities._fields)
_NO_DRAFT = {name: 0.0 for name in Quantities._fields if name.startswith(("draft_", "accepted_"))}


def without_draft(q: Quantities) -> Quantities:
    return q._replace(**_NO_DRAFT)


def quantities(setup: Setup, placement: Placement) -> Quantities:
    work, overrides, rules = setup.work, setup.overrides, setup.engine.rules
    count, replicas = setup.rig.count, setup.replicas
    # Unless the caller says how layers are split, the ceiling allows the fastest way.
    serial = overrides.split in ("layer", "pipeline", "rpc") and placement.batch == 1
    values = {
        **Quantities._field_defaults,
        **_model(setup.shape, setup.weights, setup.kv_bytes * rules.cache_copies(setup), rules.interleaves),
        **_machine(setup.rig, setup.host, setup.backend == "cpu", setup.split, bool(overrides.bandwidth_gbs)),
        **_compute_rates(setup),
        "shards": setup.shards,
        "stages": setup.stages,
        "parallel": 1 if serial else count // replicas,
        "layer_share": placement.layer_share,
        "expert_share": placement.expert_share if setup.shape.experts else placement.layer_share,
        "keeps_scores": not setup.flash_attention,
        "interleaves": rules.interleaves,
        "ubatch": setup.ubatch,
        "batch": max(placement.batch / replicas, 1),
        "depth": work.depth,
        "prompt_tokens": work.prompt_tokens,
        "output_tokens": work.output_tokens,
        "decode_depth": work.decode_depth,
        "eager": float(setup.eager),
    }
    if setup.draft:
        values |= _draft(setup.draft, setup.kv_bytes)
    if setup.nodes > 1 and setup.shards > CARDS_PER_NODE:
        values["link_bytes_per_s"] = min(values["link_bytes_per_s"], _INFINIBAND_BYTES_PER_S)
    return Quantities._make(_in_order(values))


@lru_cache(maxsize=4096)
def _model(shape: ModelShape, weights: Weights, kv_bytes: float, serving: bool) -> dict[str, float]:
    passes, expert_width = shape.layer_passes, shape.expert_ffn * shape.experts_active
    # Latent attention decodes against the compressed cache, but prefills with full-width heads.
    attend_width = 2 * shape.mla_kv_rank + shape.mla_rope_dim if shape.mla_kv_rank else 2 * shape.head_dim
    return {
        "layers": shape.layers * passes,
        "hidden": shape.hidden,
        "width": expert_width + shape.shared_expert_ffn or shape.ffn or 3 * shape.hidden,
        "heads": shape.heads,
        "vocab": shape.vocab,
        "head_params": weights.head_params,
        "layer_params": weights.layer_params * passes,
        "expert_params": weights.expert_params * passes,
        "head_bytes": weights.head_bytes,
        "layer_bytes": weights.layer_bytes * passes,
        "expert_bytes": weights.expert_bytes * passes,
        "active_share": shape.experts_active / shape.experts if shape.experts else 1.0,
        "moe": shape.experts > 0,
        "full_layers": shape.full_attn_layers * passes,
        "window_layers": shape.swa_layers,
        "window_tokens": shape.window_tokens,
        "sparse_tokens": shape.sparse_attn_tokens or _UNLIMITED,
        "full_kv_bytes": shape.kv_elems_per_token * kv_bytes,
        "window_kv_bytes": shape.swa_kv_elems_per_token * kv_bytes,
        "attend_flops": 2.0 * shape.heads * attend_width,
        "prefill_attend_flops": 2.0 * shape.heads * (2 * shape.head_dim if serving else attend_width),
        "recurrent_layers": shape.recurrent_layers,
        "state_bytes": shape.state_bytes,
        "min_bytes_share": weights.min_bytes_share,
    }


def _draft(draft: Draft, kv_bytes: float) -> dict[str, float]:
    tokens, accepted = float(draft.tokens), draft.accepted_length or 0.0
    if draft.method == "ngram" and not accepted:
        tokens *= _NGRAM_MATCH_SHARE
        accepted = 1 + tokens * _NGRAM_ACCEPTANCE
    return {
        "draft_tokens": tokens,
        "accepted_length": accepted,
        "draft_passes": draft.passes,
        "draft_layers": draft.layers,
        "draft_params": draft.active_params,
        "draft_bytes": draft.read_bytes,
        "draft_kv_bytes": draft.kv_elems_per_token * kv_bytes,
    }


@lru_cache(maxsize=4096)
def _machine(rig: Rig, host: Host, on_cpu: bool, split: str, bandwidth_is_stated: bool) -> dict[str, float]:
    lead, numa_share = rig.lead, host.sockets**-0.5  # threads often read the other socket's memory
    # RAM of unstated speed may run well past the processor's rating.
    uses_ram = on_cpu or (lead.segment == "laptop" and lead.kind != "discrete")
    speed_is_known = bandwidth_is_stated or host.bandwidth_basis in ("stated", "described")
    # The card's lanes at the host's PCIe generation, taken as the fourth where the host is unknown.
    generation = min(host.cpu.pcie_gen or 4, 6) if host.cpu else 4
    pcie_gbs = min(rig.pcie_gbs, 0.985 * 2.0 ** (generation - 3) * (lead.pcie_lanes or 16))
    return {
        "bytes_per_s": rig.bandwidth_gbs * 1e9 * (numa_share if on_cpu else 1),
        "peak_bytes_per_s": rig.peak_bandwidth_gbs * 1e9 * (1.6 if uses_ram and not speed_is_known else 1),
        "cache_bytes": (lead.l2_or_infinity_cache_mb or 32) * 1e6,
        "link_bytes_per_s": 1e9 if split == "rpc" else rig.link_gbs * 1e9,
        "pcie_bytes_per_s": (rig.bandwidth_gbs if lead.kind == "unified" else pcie_gbs) * 1e9,
        "on_cpu": on_cpu,
        "threads": host.threads,
        "host_bytes_per_s": host.bandwidth_gbs * 1e9 * numa_share,
        "host_flops_per_s": host.tflops * 1e12,
    }


def _compute_rates(setup: Setup) -> dict[str, float]:
    rig, lead, cap_w = setup.rig, setup.rig.lead, setup.overrides.power_limit_w
    # Integer dot products run at up to 8 times the vector rate, or twice the matrix rate.
    peak = 1e12 * max((4 if lead.fp4 else 2) * rig.matrix_tflops, 8 * rig.vector_tflops)
    if setup.backend == "cpu":
        is_cpu = lead.kind == "cpu"
        matrix = half = vector = 1e12 * ((is_cpu and setup.overrides.fp16_tflops) or setup.host.tflops)
        peak = 16 * vector if is_cpu else peak  # a GPU with no layers can still take the prompt's products
    else:
        clock = min(cap_w / lead.tdp_w, 1) ** _CLOCK_OF_POWER if cap_w and lead.tdp_w else 1
        vector = rig.vector_tflops * 1e12 * clock
        matrix, half = setup.engine.rules.matrix_rates(setup, rig.matrix_tflops * 1e12 * clock, vector)
    return {
        "matrix_flops_per_s": matrix,
        "half_flops_per_s": half,
        "vector_flops_per_s": vector,
        "peak_ops_per_s": peak,
    }
