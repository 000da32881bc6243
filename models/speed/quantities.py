"""A placed set-up as the plain numbers that the roofline and the ceiling work from."""

from typing import NamedTuple

from tokcast.models.memory.allocation import cache_copies
from tokcast.models.memory.placement import Placement
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import Num

_CLOCK_OF_POWER = 0.4  # power goes with clock times voltage squared
_MOST_MATRIX_TO_VECTOR = 8  # the ratio on GeForce cards
_UNLIMITED = 1e18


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
    full_kv_bytes: Num  # a token, over all layers
    window_kv_bytes: Num
    attend_flops: Num  # a query and key pair in one layer
    prefill_attend_flops: Num
    recurrent_layers: Num
    state_bytes: Num
    lean_share: Num
    bytes_s: Num  # of one device
    peak_bytes_s: Num
    cache_bytes: Num
    matrix_flops_s: Num  # at the format's own precision where the device has it
    half_flops_s: Num
    vector_flops_s: Num
    peak_ops_s: Num
    shards: Num  # devices that share each layer
    stages: Num  # devices that hold consecutive layers
    parallel: Num  # the most devices that could work at once
    link_bytes_s: Num
    pcie_bytes_s: Num
    on_cpu: Num  # 1 or 0
    threads: Num
    host_bytes_s: Num
    host_flops_s: Num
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


def quantities(setup: Setup, placement: Placement) -> Quantities:
    shape, weights, rig, host, work = setup.shape, setup.weights, setup.rig, setup.host, setup.work
    lead, count, passes, on_cpu = rig.lead, rig.count, shape.layer_passes, setup.backend == "cpu"
    serving = setup.engine.family == "serving"

    kv_bytes = setup.kv_bytes * cache_copies(setup)
    # Latent attention decodes against the compressed cache, but prefills with full-width heads.
    attend_width = 2 * shape.mla_kv_rank + shape.mla_rope_dim if shape.mla_kv_rank else 2 * shape.head_dim
    numa_share = host.sockets**-0.5  # threads often read the other socket's memory
    sharded = setup.split in ("tensor", "row")
    replicas = count if setup.split == "data" else 1
    # Unless the caller says how layers are split, the ceiling allows the fastest way.
    serial = setup.request.split in ("layer", "pipeline", "rpc") and placement.batch == 1
    return Quantities(
        shape.layers * passes,
        shape.hidden,
        shape.expert_ffn * shape.experts_active + shape.shared_expert_ffn or shape.ffn or 3 * shape.hidden,
        shape.heads,
        shape.vocab,
        weights.head_params,
        weights.layer_params * passes,
        weights.expert_params * passes,
        weights.head_bytes,
        weights.layer_bytes * passes,
        weights.expert_bytes * passes,
        shape.experts_active / shape.experts if shape.experts else 1.0,
        shape.experts > 0,
        shape.full_attn_layers * passes,
        shape.swa_layers,
        shape.swa_window or 128,
        shape.sparse_attn_tokens or _UNLIMITED,
        shape.kv_elems_per_token * kv_bytes,
        shape.swa_kv_elems_per_token * kv_bytes,
        2.0 * shape.heads * attend_width,
        2.0 * shape.heads * (2 * shape.head_dim if serving else attend_width),
        shape.recurrent_layers,
        4.0 * shape.recurrent_layers * shape.recurrent_state_elems_per_layer,
        weights.lean_share,
        rig.bandwidth_gbs * 1e9 * (numa_share if on_cpu else 1),
        rig.peak_bandwidth_gbs * 1e9 * (_ram_headroom(setup) if on_cpu or lead.segment == "laptop" else 1),
        (lead.l2_or_infinity_cache_mb or 32) * 1e6,
        *_flops_s(setup),
        count if sharded else 1,
        1 if sharded else count // replicas,
        1 if serial else count // replicas,
        1e9 if setup.split == "rpc" else rig.link_gbs * 1e9,
        (rig.bandwidth_gbs if lead.kind == "unified" else min(rig.pcie_gbs, _host_pcie_gbs(setup))) * 1e9,
        on_cpu,
        host.threads,
        host.bandwidth_gbs * 1e9 * numa_share,
        host.tflops * 1e12,
        placement.layer_share,
        placement.expert_share if shape.experts else placement.layer_share,
        not setup.flash_attention,
        serving,
        setup.ubatch,
        max(placement.batch / replicas, 1),
        work.depth,
        work.prompt_tokens,
        work.output_tokens,
        work.decode_depth,
    )


def _flops_s(setup: Setup) -> tuple[float, float, float, float]:
    """One device's matrix rate for this format, its 16-bit and vector rates, and the most it could do."""
    rig, lead, kind = setup.rig, setup.rig.lead, setup.weights.kind
    # Integer dot products run at up to 8 times the vector rate, or twice the matrix rate.
    peak = 1e12 * max((4 if lead.fp4 else 2) * rig.matrix_tflops, 8 * rig.vector_tflops)
    if setup.backend == "cpu":
        rate = 1e12 * ((lead.kind == "cpu" and setup.request.fp16_tflops) or setup.host.tflops)
        # A GPU that holds no layers can still take over the prompt's products.
        return rate, rate, rate, 16 * rate if lead.kind == "cpu" else peak
    cap_w = setup.request.power_limit_w
    clock = min(cap_w / lead.tdp_w, 1) ** _CLOCK_OF_POWER if cap_w and lead.tdp_w else 1
    half = matrix = rig.matrix_tflops * 1e12 * clock
    if setup.engine.family == "ggml" and lead.has_matrix_units and not setup.request.fp16_tflops:
        # ggml's kernels feed the matrix units from the vector units, so the rated figure is out of reach on
        # data-centre parts, and NVIDIA's halved ratings for 32-bit sums do not apply.
        fed = _MOST_MATRIX_TO_VECTOR * rig.vector_tflops * 1e12 * clock
        half = matrix = fed if lead.vendor == "NVIDIA" else min(fed, matrix)
    elif setup.engine.family == "serving":
        if lead.vendor == "NVIDIA" and lead.segment in ("consumer", "laptop"):
            half /= 2  # GeForce cards accumulate in 32 bits at half rate
        fp8 = kind == "w8a8" and (lead.fp8 or setup.weights.quant.name == "W8A8")
        matrix = 4 * matrix if kind in ("fp4", "mxfp4") and lead.fp4 else 2 * half if fp8 else half
    return matrix, half, rig.vector_tflops * 1e12 * clock, peak


def _host_pcie_gbs(setup: Setup) -> float:
    """The card's lanes at the host's PCIe generation, taken as the fourth where the host is unknown."""
    cpu = setup.host.cpu
    generation = min(cpu.pcie_gen or 4, 6) if cpu else 4
    return 0.985 * 2.0 ** (generation - 3) * (setup.rig.lead.pcie_lanes or 16)


def _ram_headroom(setup: Setup) -> float:
    """RAM of unstated speed may run well past the processor's rating."""
    known = setup.host.bandwidth_basis in ("stated", "described") or setup.request.bandwidth_gbs
    return 1.0 if known or (setup.backend != "cpu" and setup.rig.lead.kind == "discrete") else 1.6
