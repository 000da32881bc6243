"""Typical dimensions for a model of which only the parameter counts are known."""

import math
from bisect import bisect_left

from tokcast.models.catalogue import ModelShape
from tokcast.models.errors import InputError

# Billions of parameters: layers, hidden size, KV width, vocabulary. From 0.5B to 405B these follow the
# catalogue's Qwen, Llama and Mistral rows; the two ends extend the trend over the request's range.
_TYPICAL = {
    0.001: (2, 128, 64, 1_024),
    0.1: (12, 576, 192, 49_152),
    0.5: (24, 1_024, 256, 131_072),
    1.5: (28, 1_792, 512, 131_072),
    3.5: (32, 2_688, 768, 131_072),
    8: (34, 4_096, 1_024, 131_072),
    14: (42, 5_120, 1_024, 131_072),
    32: (62, 5_632, 1_024, 131_072),
    70: (80, 8_192, 1_024, 131_072),
    405: (126, 16_384, 1_024, 131_072),
    20_000: (400, 65_536, 2_048, 262_144),
}
_SIZES_B = list(_TYPICAL)
_EXPERTS_ACTIVE = 8
_ROUTED_SHARE = 0.55  # of the active parameters; Qwen3-30B-A3B and DeepSeek-V3 both have 0.54
_TIED_BELOW_B = 4.5


def shape_from_params(
    params_b: float, active_params_b: float | None = None, name: str | None = None
) -> ModelShape:
    """A plain grouped-query decoder with these counts. A mixture is as wide as its active part."""
    active_b = params_b if active_params_b is None else active_params_b
    for field, count_b in (("params_b", params_b), ("active_params_b", active_b)):
        if not _SIZES_B[0] <= count_b <= _SIZES_B[-1]:
            raise InputError(field, f"Must be from {_SIZES_B[0]} to {_SIZES_B[-1]:,} billion.")
    if active_b > params_b:
        raise InputError("active_params_b", "Cannot be more than `params_b`.")

    depth, width, kv_width, vocab = _typical(active_b)
    layers, hidden = round(depth), 64 * round(width / 64)
    head_dim = 128 if kv_width >= 256 else 64
    # A power of two, so that the usual tensor-parallel sizes divide it.
    kv_heads = 2 ** round(math.log2(kv_width / head_dim))
    heads = kv_heads * max(1, round(hidden / head_dim / kv_heads))
    is_tied = params_b < _TIED_BELOW_B
    outside_ffn = vocab * hidden * (1 if is_tied else 2) + layers * 2 * hidden * head_dim * (heads + kv_heads)
    params_per_ffn_unit = 3 * hidden * layers

    experts, routed_b = 0, 0.0
    if active_b < params_b:
        routed_active_b = _ROUTED_SHARE * active_b
        experts = _EXPERTS_ACTIVE + math.ceil(_EXPERTS_ACTIVE * (params_b - active_b) / routed_active_b)
        routed_b = (params_b - active_b) / (1 - _EXPERTS_ACTIVE / experts)
    ffn = max(0, round(((params_b - routed_b) * 1e9 - outside_ffn) / params_per_ffn_unit))
    return ModelShape(
        id=name or f"{params_b:g}b" + (f"-a{active_b:g}b" if experts else ""),
        params_b=params_b,
        active_params_b=active_b,
        layers=layers,
        hidden=hidden,
        heads=heads,
        kv_heads=kv_heads,
        head_dim=head_dim,
        vocab=round(vocab),
        tied_embeddings=is_tied,
        full_attn_layers=layers,
        kv_elems_per_token=2 * layers * kv_heads * head_dim,
        ffn=0 if experts else ffn,
        dense_layers=0 if experts else layers,
        experts=experts,
        experts_active=_EXPERTS_ACTIVE if experts else 0,
        expert_ffn=max(1, round(routed_b * 1e9 / params_per_ffn_unit / experts)) if experts else 0,
        shared_expert_ffn=ffn if experts else 0,
        routed_expert_params_b=routed_b,
        source="parameter counts",
        basis="estimated",
    )


def _typical(size_b: float) -> list[float]:
    """Interpolates the table on logarithmic scales."""
    above = max(1, bisect_left(_SIZES_B, size_b))
    low, high = _SIZES_B[above - 1], _SIZES_B[above]
    share = math.log(size_b / low) / math.log(high / low)
    return [a * (b / a) ** share for a, b in zip(_TYPICAL[low], _TYPICAL[high], strict=True)]
