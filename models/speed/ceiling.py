"""The least time that physics allows. The checker calls a faster run impossible, so it is generous."""

from tokcast.models.resolve.draft import Draft
from tokcast.models.speed.quantities import Quantities
from tokcast.models.units import Num, larger, smaller

_MOST_ACCEPTED_TOKENS = 16


def most_accepted_length(draft: Draft | None) -> float:
    """The most tokens that one step could yield for a sequence."""
    if draft is None:
        return 1.0
    return draft.accepted_length or (draft.tokens + 1 if draft.tokens_are_stated else _MOST_ACCEPTED_TOKENS)


def least_token_s(q: Quantities) -> Num:
    """The ceiling's step: perfect efficiency, full overlap, shared prefixes and the fewest bytes."""
    active_bytes = q.expert_bytes * q.active_share
    device_bytes = q.head_bytes + q.layer_bytes * q.layer_share + active_bytes * q.expert_share
    kv_bytes = q.full_kv_bytes * smaller(q.decode_depth, q.sparse_tokens) * q.layer_share
    # Part of a small model can stay in the on-chip cache, and an unstated cache type may be four bits.
    device_bytes *= q.min_bytes_share / q.parallel
    device_bytes = larger(device_bytes - q.cache_bytes, 0.1 * device_bytes) + kv_bytes / 4 / q.parallel
    host_bytes = q.layer_bytes * (1 - q.layer_share) + active_bytes * (1 - q.expert_share)
    host_s = host_bytes * q.min_bytes_share / (2 * q.host_bytes_per_s)
    flops = 2 * q.batch * (q.layer_params + q.expert_params * q.active_share)
    return larger(larger(device_bytes / q.peak_bytes_per_s, host_s), flops / (q.peak_ops_per_s * q.parallel))


def least_prefill_s(q: Quantities, tokens: Num) -> Num:
    flops = 2 * tokens * (q.layer_params + q.expert_params * q.active_share)
    return flops / (q.peak_ops_per_s * q.shards * q.stages)
