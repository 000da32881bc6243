"""The terms of processing one prompt."""

from tokcast.models.speed.quantities import Quantities
from tokcast.models.speed.terms import FactorValues, Prompt, blend, host_s, matmul_s_per_flop, prefill_term
from tokcast.models.units import Num, larger, smaller

_OP_OFFLOAD_TOKENS = 32  # from this many tokens llama.cpp multiplies host weights on the GPU


@prefill_term(
    pipelined=True,
    matmul=1.4,
    rescale=0.1,
    expert_matmul=1.5,
    tile_tokens=30.0,
    expert_tile=1.0,
    prefill_stream=1.2,
)
def weights(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    """Multiplying by the weights, overlapped with reading them once per pass."""
    # A matrix with few rows wastes most of a tile, which costs like `tile_tokens` more tokens per pass.
    dense_flops = 2 * q.layer_params * (p.tokens + p.passes * f.tile_tokens)
    wasted_tokens = p.passes * p.touched_share * f.tile_tokens * f.expert_tile
    expert_flops = 2 * q.expert_params * (p.tokens * q.active_share * f.expert_matmul + wasted_tokens)
    read_bytes = p.passes * (q.head_bytes + q.layer_bytes + q.expert_bytes * p.touched_share)
    read_s = read_bytes * f.stream * f.prefill_stream / (q.bytes_per_s * q.shards)
    return blend(read_s, (dense_flops + expert_flops) * matmul_s_per_flop(q, f))


@prefill_term(pipelined=True, activations=0.7)
def activations(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    """Norms, rotations, gates and residuals read and write each activation a few times."""
    s_per_byte = 10 * q.hidden / q.bytes_per_s + 3 * q.width / (q.bytes_per_s * q.shards)
    return p.tokens * q.layers * 4 * s_per_byte * f.activations


@prefill_term(pipelined=True, prefill_attend=3.0, scores=1.2)
def attention(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    mean_depth = p.depth + p.tokens / 2
    full = smaller(mean_depth, q.sparse_tokens + mean_depth / 8)
    pairs = p.tokens * (q.full_layers * full + q.window_layers * _mean_span(p, q.window_tokens + 256))
    score_bytes = q.keeps_scores * 16 * q.heads  # written, normalised and read again, as 32-bit floats
    work_s = q.prefill_attend_flops * f.prefill_attend / (q.half_flops_per_s * q.shards)
    return pairs * (work_s + score_bytes * f.scores / (q.bytes_per_s * q.shards))


@prefill_term(pipelined=True, scan=10.0)
def recurrence(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    return p.tokens * q.state_bytes * f.scan / (q.vector_flops_per_s * q.shards)


@prefill_term(pipelined=True, pass_layer_s=1e-4)
def launches(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    return p.passes * q.layers * f.pass_layer_s


@prefill_term(prefill_link=1.5)
def interconnect(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    copies = 4 * q.layers * (q.shards - 1) / q.shards + 2 * (q.stages - 1)
    return copies * p.tokens * q.hidden * 2 * f.prefill_link / q.link_bytes_per_s


@prefill_term(mask_s=3e-10)
def mask(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    """The host builds each pass's attention mask and sends it to every stage."""
    cells = (1 - q.interleaves) * p.tokens * (p.depth + p.tokens / 2)
    return cells * f.mask_s * (1 + q.keeps_scores) * q.stages


@prefill_term(upload=2.0)
def offload(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    """Weights on the host are uploaded for each pass, unless it is short enough to run there."""
    layers, experts = 1 - q.layer_share, 1 - q.expert_share
    host_bytes = p.passes * (q.layer_bytes * layers + q.expert_bytes * experts * p.touched_share)
    host_flops = 2 * p.tokens * (q.layer_params * layers + q.expert_params * experts * q.active_share)
    uploads = 1.0 * (p.tokens / p.passes >= _OP_OFFLOAD_TOKENS)
    upload_s = host_bytes * f.upload / q.pcie_bytes_per_s
    return uploads * upload_s + (1 - uploads) * host_s(q, f, host_bytes, host_flops)


@prefill_term(request_s=2e-3)
def request(q: Quantities, f: FactorValues, p: Prompt) -> Num:
    return f.request_s


def _mean_span(p: Prompt, limit: Num) -> Num:
    """The mean number of keys that the tokens attend to, each seeing at most `limit`."""
    rising = smaller(larger(limit - p.depth, 0), p.tokens)
    return (rising * (p.depth + rising / 2) + (p.tokens - rising) * limit) / p.tokens
