"""The terms of one decode step for the whole batch, at the mean depth of the generation.

Under speculation the step verifies each sequence's drafted tokens too, as a small batch.
"""

from tokcast.models.speed import terms
from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.terms import FactorValues, Seconds, decode_term
from tokcast.models.units import Num, smaller

_SMALL_BATCH = 8  # up to about this many sequences, engines use vector kernels


@decode_term(
    stream=1.15,
    expert_stream=1.15,
    expert_spread=0.8,
    unpack=4.0,
    batched=1.0,
    small_batch=4.0,
    expert_batched=1.5,
    core_s_per_gb=0.025,
    fabric_s_per_gb=0.003,
    verify=1.0,
    verify_experts=0.8,
)
def weights(q: Quantities, f: FactorValues) -> Seconds:
    """Reading the weights on the devices, overlapped with unpacking and multiplying them."""
    touched = _touched_share(q, f)
    dense_params = q.head_params + q.layer_params * q.layer_share
    dense_bytes = q.head_bytes + q.layer_bytes * q.layer_share
    expert_params = q.expert_params * q.expert_share
    expert_bytes = q.expert_bytes * q.expert_share * touched
    read_s = (dense_bytes + expert_bytes * f.expert_stream) / _streamed_bytes_per_s(q, f)
    # Every weight read is unpacked once; further sequences only add matrix work.
    work_s = 2 * (dense_params + expert_params * touched) * f.unpack / (q.vector_flops_per_s * q.shards)
    batch_params = dense_params + expert_params * q.active_share * f.expert_batched
    # The first few sequences cost more each, until the matrix kernels take over.
    further = _tokens(q, f) - 1
    early = further / (1 + further / _SMALL_BATCH)
    work_s += 2 * batch_params * (further * f.batched + early * f.small_batch) * terms.matmul_s_per_flop(q, f)
    # A core has only so many reads in flight, and the fabric between cores and memory has a limit too.
    cpu_gb = q.on_cpu * (dense_bytes + expert_bytes) / 1e9
    work_s += cpu_gb * f.core_s_per_gb / q.threads
    read_s += cpu_gb * f.fabric_s_per_gb

    total_s = terms.blend(read_s, work_s)
    bandwidth_s = total_s * read_s / (read_s + work_s)
    return {"memory_bandwidth": bandwidth_s, "compute": total_s - bandwidth_s}


@decode_term(kv_read=1.3, state=1.5, attend=1.5, attend_latency_s=2e-10, verify_attend=0.3, verify_state=0.5)
def attention(q: Quantities, f: FactorValues) -> Seconds:
    """Reading the cache and the recurrent state on the devices, and attending to the cache."""
    kv_bytes, keys = _attended(q)
    # A sequence's drafted tokens share one read of its cache, but each leaves a state to roll back to.
    states = q.batch * (1 + q.draft_tokens * f.verify_state)
    queries = q.batch * (1 + q.draft_tokens * f.verify_attend)
    read_bytes = kv_bytes * f.kv_read + 2 * states * q.state_bytes * f.state
    flops_per_s = (q.vector_flops_per_s * q.shards * q.half_flops_per_s * q.shards) ** 0.5
    work_s = queries * keys * q.attend_flops * f.attend / flops_per_s + keys * f.attend_latency_s
    return {
        "memory_bandwidth": q.layer_share * read_bytes / _streamed_bytes_per_s(q, f),
        "compute": q.layer_share * work_s,
    }


@decode_term(layer_s=50e-6, routing_s=20e-6, recurrent_s=15e-6, step_s=2e-4, sequence_s=2e-5)
def launches(q: Quantities, f: FactorValues) -> Seconds:
    layers_s = q.layers * (f.layer_s + q.moe * f.routing_s) + q.recurrent_layers * f.recurrent_s
    return {"overhead": q.layer_share * layers_s + (f.step_s + (q.batch - 1) * f.sequence_s)}


@decode_term(reduce_s=15e-6, link=1.5, hop_s=1e-4)
def interconnect(q: Quantities, f: FactorValues) -> Seconds:
    """Two all-reduces per layer, each moving 2(n-1)/n of the 16-bit activations, and a hop per stage."""
    each_s = f.reduce_s + f.link * _tokens(q, f) * q.hidden * 2 / q.link_bytes_per_s
    return {
        "interconnect": 2 * q.layers * 2 * ((q.shards - 1) / q.shards) * each_s + (q.stages - 1) * f.hop_s
    }


@decode_term(host=1.0, host_stream=1.15, host_core_s_per_gb=0.03, host_unpack=1.0, host_sync_s=5e-5)
def offload(q: Quantities, f: FactorValues) -> Seconds:
    """The layers, with their cache, and the experts that run on the host."""
    layers, experts = 1 - q.layer_share, 1 - q.expert_share
    kv_bytes, keys = _attended(q)
    expert_bytes = q.expert_bytes * experts * _touched_share(q, f)
    host_bytes = q.layer_bytes * layers + expert_bytes + kv_bytes * layers
    flops = 2 * _tokens(q, f) * (q.layer_params * layers + q.expert_params * experts * q.active_share)
    flops += q.batch * keys * q.attend_flops * layers
    return {"host_memory": terms.host_s(q, f, host_bytes, flops) + q.layers * experts * f.host_sync_s}


@decode_term(draft=1.0, draft_pass_s=5e-4, draft_step_s=2e-3, draft_sequence_s=5e-5)
def drafting(q: Quantities, f: FactorValues) -> Seconds:
    """The drafter's passes, each a small decode step, and the host's work of sampling and accepting."""
    read_bytes = q.draft_bytes + q.batch * q.draft_kv_bytes * _mean_depth(q) * f.kv_read
    read_s = q.draft_passes * read_bytes / _streamed_bytes_per_s(q, f)
    work_s = 2 * q.draft_params * q.batch * q.draft_tokens * terms.matmul_s_per_flop(q, f)
    launches_s = q.draft_passes * (q.draft_layers * f.layer_s * f.draft + f.draft_pass_s)
    host_s = smaller(q.draft_passes, 1) * f.draft_step_s + q.batch * q.draft_tokens * f.draft_sequence_s
    return {"memory_bandwidth": f.draft * terms.blend(read_s, work_s), "overhead": launches_s + host_s}


def _tokens(q: Quantities, f: FactorValues) -> Num:
    """Those that pass through the weights in a step."""
    return q.batch * (1 + q.draft_tokens * f.verify)


def _touched_share(q: Quantities, f: FactorValues) -> Num:
    """Neighbouring tokens pick more of the same experts than those of different sequences do."""
    return terms.touched_share(q, f, q.batch * (1 + q.draft_tokens * f.verify_experts))


def _mean_depth(q: Quantities) -> Num:
    return q.decode_depth + q.output_tokens / 2


def _streamed_bytes_per_s(q: Quantities, f: FactorValues) -> Num:
    return q.bytes_per_s * q.shards / f.stream


def _attended(q: Quantities) -> tuple[Num, Num]:
    """The batch's cache bytes that a step reads, and the keys that one query meets over all layers."""
    depth = _mean_depth(q)
    # A sparse model attends to its top tokens, but its indexer still scores them all.
    full = smaller(depth, q.sparse_tokens + depth / 8)
    window = smaller(depth, q.window_tokens)
    kv_bytes = q.batch * (q.full_kv_bytes * full + q.window_kv_bytes * window)
    return kv_bytes, q.full_layers * full + q.window_layers * window
