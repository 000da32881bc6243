"""Seconds for a decode step and for a prompt, as sums of named terms.

Each term is a physical quantity over a rate, times a fitted factor (see `efficiency.py`). No factor depends
on depth, batch, bytes or a stated bandwidth, and each term is monotonic in those, so the predictions are too.
Every function takes floats for one request or arrays for many.
"""

from typing import NamedTuple

from tokcast.models.speed.quantities import Quantities
from tokcast.models.units import Num, larger, smaller

_OVERLAP = 3.5  # the norm that blends reading with arithmetic: 1 would add them, infinity takes the longer
_SMALL_BATCH = 8  # up to about this many sequences, engines use vector kernels
_OP_OFFLOAD_TOKENS = 32  # from this many tokens llama.cpp multiplies host weights on the GPU


class Factors(NamedTuple):
    """Fitted multipliers on time, or seconds where the name says so. The defaults are the priors."""

    decode: Num = 1.0
    stream: Num = 1.15
    expert_stream: Num = 1.15
    unpack: Num = 4.0
    batched: Num = 1.0
    small_batch: Num = 4.0
    expert_batched: Num = 1.5
    expert_spread: Num = 0.8
    kv_read: Num = 1.3
    attend: Num = 1.5
    attend_latency_s: Num = 2e-10
    state: Num = 1.5
    layer_s: Num = 50e-6
    routing_s: Num = 20e-6
    recurrent_s: Num = 15e-6
    step_s: Num = 2e-4
    sequence_s: Num = 2e-5
    reduce_s: Num = 15e-6
    link: Num = 1.5
    hop_s: Num = 1e-4
    core_s_per_gb: Num = 0.025
    fabric_s_per_gb: Num = 0.003
    host: Num = 1.0
    host_stream: Num = 1.15
    host_core_s_per_gb: Num = 0.03
    host_unpack: Num = 1.0
    host_sync_s: Num = 5e-5
    stall: Num = 0.7
    prefill: Num = 1.0
    matmul: Num = 1.4
    rescale: Num = 0.1
    expert_matmul: Num = 1.5
    tile_tokens: Num = 30.0
    expert_tile: Num = 1.0
    prefill_stream: Num = 1.2
    activations: Num = 0.7
    prefill_attend: Num = 3.0
    scores: Num = 1.2
    mask_s: Num = 3e-10
    scan: Num = 10.0
    pass_layer_s: Num = 1e-4
    request_s: Num = 2e-3
    prefill_link: Num = 1.5
    pipeline: Num = 0.5
    upload: Num = 2.0


def _blend(reading_s: Num, arithmetic_s: Num) -> Num:
    return (reading_s**_OVERLAP + arithmetic_s**_OVERLAP) ** (1 / _OVERLAP)


def _touched_share(q: Quantities, f: Factors, tokens: Num) -> Num:
    """The share of experts that some token picks. Routing is skewed, so tokens count as fewer."""
    return 1 - (1 - q.active_share) ** (1 + (tokens - 1) * f.expert_spread)


def _flop_s(q: Quantities, f: Factors) -> Num:
    """A large product's time a FLOP: the matrix units, plus the vector units applying block scales."""
    return (f.matmul / q.matrix_flops_s + f.rescale / q.vector_flops_s) / q.shards


def _host_s(q: Quantities, f: Factors, host_bytes: Num, host_flops: Num) -> Num:
    host_gb = host_bytes / 1e9
    read_s = host_bytes * f.host_stream / q.host_bytes_s + host_gb * f.fabric_s_per_gb
    work_s = host_flops * f.host_unpack / q.host_flops_s + host_gb * f.host_core_s_per_gb / q.threads
    return f.host * _blend(read_s, work_s)


class DecodeTerms(NamedTuple):
    """Seconds of one step, by what bounds them. The names are the bottlenecks that answers give."""

    memory_bandwidth: Num
    compute: Num
    overhead: Num
    interconnect: Num
    host_memory: Num


def decode_terms(q: Quantities, f: Factors) -> DecodeTerms:
    """One step for the whole batch, at the mean depth of the generation, without others' prefill."""
    batch, here = q.batch, q.layer_share
    bytes_s = q.bytes_s * q.shards / f.stream
    vector_s = q.vector_flops_s * q.shards
    touched = _touched_share(q, f, batch)

    dense_params = q.head_params + q.layer_params * here
    dense_bytes = q.head_bytes + q.layer_bytes * here
    expert_params = q.expert_params * q.expert_share
    expert_bytes = q.expert_bytes * q.expert_share * touched
    read_s = (dense_bytes + expert_bytes * f.expert_stream) / bytes_s
    # Every weight read is unpacked once; further sequences only add matrix work.
    work_s = 2 * (dense_params + expert_params * touched) * f.unpack / vector_s
    batch_params = dense_params + expert_params * q.active_share * f.expert_batched
    # The first few sequences cost more each, until the matrix kernels take over.
    early = (batch - 1) / (1 + (batch - 1) / _SMALL_BATCH)
    work_s += 2 * batch_params * ((batch - 1) * f.batched + early * f.small_batch) * _flop_s(q, f)
    # A core has only so many reads in flight, and the fabric between cores and memory has a limit too.
    cpu_gb = q.on_cpu * (dense_bytes + expert_bytes) / 1e9
    work_s += cpu_gb * f.core_s_per_gb / q.threads
    read_s += cpu_gb * f.fabric_s_per_gb
    weights_s = _blend(read_s, work_s)

    depth = q.decode_depth + q.output_tokens / 2
    # A sparse model attends to its top tokens, but its indexer still scores them all.
    full = smaller(depth, q.sparse_tokens + depth / 8)
    window = smaller(depth, q.window_tokens)
    kv_bytes = batch * (q.full_kv_bytes * full + q.window_kv_bytes * window)
    pairs = q.full_layers * full + q.window_layers * window
    attend_flops = batch * pairs * q.attend_flops
    kv_s = here * (kv_bytes * f.kv_read + 2 * batch * q.state_bytes * f.state) / bytes_s
    attend_s = here * (
        attend_flops * f.attend / (vector_s * q.half_flops_s * q.shards) ** 0.5 + pairs * f.attend_latency_s
    )

    overhead_s = here * (q.layers * (f.layer_s + q.moe * f.routing_s) + q.recurrent_layers * f.recurrent_s)
    overhead_s += f.step_s + (batch - 1) * f.sequence_s

    # Two all-reduces a layer, each moving 2(n-1)/n of the 16-bit activations.
    spread = (q.shards - 1) / q.shards
    reduce_s = 2 * q.layers * 2 * spread * (f.reduce_s + f.link * batch * q.hidden * 2 / q.link_bytes_s)
    interconnect_s = reduce_s + (q.stages - 1) * f.hop_s

    away, experts_away = 1 - here, 1 - q.expert_share
    host_bytes = q.layer_bytes * away + q.expert_bytes * experts_away * touched + kv_bytes * away
    host_flops = 2 * batch * (q.layer_params * away + q.expert_params * experts_away * q.active_share)
    host_s = _host_s(q, f, host_bytes, host_flops + attend_flops * away)
    host_s += q.layers * experts_away * f.host_sync_s

    bandwidth_s = weights_s * read_s / (read_s + work_s)
    return DecodeTerms(
        bandwidth_s + kv_s, weights_s - bandwidth_s + attend_s, overhead_s, interconnect_s, host_s
    )


def _mean_span(start: Num, tokens: Num, limit: Num) -> Num:
    """The mean number of keys that a prompt's tokens attend to, each seeing at most `limit`."""
    rising = smaller(larger(limit - start, 0), tokens)
    return (rising * (start + rising / 2) + (tokens - rising) * limit) / tokens


def prefill_s(q: Quantities, f: Factors, depth: Num, tokens: Num) -> Num:
    """Processing `tokens` (at least one) of one prompt after `depth` cached ones."""
    passes = larger(tokens / q.ubatch, 1)
    pass_tokens = tokens / passes
    bytes_s = q.bytes_s * q.shards
    half_s = q.half_flops_s * q.shards
    touched = _touched_share(q, f, pass_tokens)

    # A matrix with few rows wastes most of a tile, which costs like `tile_tokens` more tokens a pass.
    dense_flops = 2 * q.layer_params * (tokens + passes * f.tile_tokens)
    expert_tokens = (
        tokens * q.active_share * f.expert_matmul + passes * touched * f.tile_tokens * f.expert_tile
    )
    matmul_s = (dense_flops + 2 * q.expert_params * expert_tokens) * _flop_s(q, f)
    read_s = (
        passes
        * (q.head_bytes + q.layer_bytes + q.expert_bytes * touched)
        * f.stream
        * f.prefill_stream
        / bytes_s
    )
    # Norms, rotations, gates and residuals read and write each activation a few times.
    activation_bytes = tokens * q.layers * 4 * (10 * q.hidden / (q.bytes_s) + 3 * q.width / bytes_s)

    full = smaller(depth + tokens / 2, q.sparse_tokens + (depth + tokens / 2) / 8)
    pairs = tokens * (
        q.full_layers * full + q.window_layers * _mean_span(depth, tokens, q.window_tokens + 256)
    )
    score_bytes = q.keeps_scores * 16 * q.heads  # written, normalised and read again, as 32-bit floats
    attend_s = pairs * (q.prefill_attend_flops * f.prefill_attend / half_s + score_bytes * f.scores / bytes_s)
    scan_s = tokens * q.state_bytes * f.scan / (q.vector_flops_s * q.shards)

    device_s = _blend(read_s, matmul_s) + activation_bytes * f.activations + attend_s + scan_s
    device_s += passes * q.layers * f.pass_layer_s
    # With layers in stages, later passes overlap with earlier ones.
    device_s /= 1 + (passes * q.stages / (passes + q.stages - 1) - 1) * f.pipeline / (1 + f.pipeline)

    moved = 4 * q.layers * (q.shards - 1) / q.shards + 2 * (q.stages - 1)
    link_s = moved * tokens * q.hidden * 2 * f.prefill_link / q.link_bytes_s
    # The host builds each pass's attention mask and sends it to every stage.
    mask_s = (1 - q.interleaves) * tokens * (depth + tokens / 2) * f.mask_s * (1 + q.keeps_scores) * q.stages

    away, experts_away = 1 - q.layer_share, 1 - q.expert_share
    host_bytes = passes * (q.layer_bytes * away + q.expert_bytes * experts_away * touched)
    host_flops = 2 * tokens * (q.layer_params * away + q.expert_params * experts_away * q.active_share)
    uploads = pass_tokens >= _OP_OFFLOAD_TOKENS
    upload_s = host_bytes * f.upload / q.pcie_bytes_s
    cpu_s = _host_s(q, f, host_bytes, host_flops)
    return f.prefill * (device_s + link_s + mask_s + uploads * upload_s + (1 - uploads) * cpu_s + f.request_s)


def shared_prefill_s(q: Quantities, f: Factors, prompt_s: Num) -> Num:
    """What a prompt adds to steps that run anyway: its time alone, less the fixed costs."""
    return larger(prompt_s - f.prefill * (f.request_s + q.layers * f.pass_layer_s), 0.1 * prompt_s)


def stall_s(q: Quantities, f: Factors, prompt_s: Num) -> Num:
    """Others' prefill in each step of a serving engine. A step takes at most one ubatch of it."""
    prompts_a_step = (q.batch - 1) / larger(q.output_tokens, 1) * f.stall
    tokens_a_step = smaller(prompts_a_step * q.prompt_tokens, q.ubatch)
    return q.interleaves * tokens_a_step * shared_prefill_s(q, f, prompt_s) / larger(q.prompt_tokens, 1)


def token_s(q: Quantities, f: Factors, terms: DecodeTerms, prompt_s: Num) -> Num:
    """The time between two tokens of one sequence."""
    return f.decode * sum(terms) + stall_s(q, f, prompt_s)


def whole_run_s(q: Quantities, f: Factors, terms: DecodeTerms, prompt_s: Num) -> Num:
    """Every prompt of the batch, and then its output."""
    prompts_s = (q.prompt_tokens > 0) * (prompt_s + (q.batch - 1) * shared_prefill_s(q, f, prompt_s))
    return prompts_s + larger(q.output_tokens, 1) * f.decode * sum(terms)
