"""How a model's bytes divide among embedding, head, routed experts and the rest, at a given quant."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from tokcast._released import takes_released_fields
from tokcast.models.catalogue import ModelShape, Quant

# A GGUF quant's `typical_bpw` is for Llama 3.1 8B: two 0.525B tables and 6.98B in its layers.
_TABLE_PARAMS_B, _LAYER_PARAMS_B = 0.525, 6.98
_MXFP4_BITS, _Q6_K_BITS, _Q8_BITS = 4.25, 6.5625, 8.5
# The base block type of each GGUF size class, which the input embedding is stored in.
_EMBEDDING_BITS = {1: 2.625, 2: 2.625, 3: 3.4375, 4: 4.5, 5: 5.5, 6: _Q6_K_BITS, 8: _Q8_BITS}


@takes_released_fields
@dataclass(frozen=True, eq=False)
class Weights:
    """Bytes by role. `lookup_bytes` are tables read one row per token, which decode does not stream."""

    quant: Quant
    kind: str  # the kernel path that the format takes
    file_bytes: float
    lookup_bytes: float  # the input embedding (a second copy if tied) and per-layer embeddings
    head_bytes: float
    layer_bytes: float  # attention, dense feed-forward and shared experts, over all layers
    expert_bytes: float  # routed experts, over all layers
    layer_params: float
    head_params: float
    expert_params: float
    min_bytes_share: float  # the smallest that the streamed bytes could be, as a share of these

    @property
    def bpw(self) -> float:
        """Of the weights that decode streams."""
        params = self.layer_params + self.head_params + self.expert_params
        return 8 * (self.layer_bytes + self.head_bytes + self.expert_bytes) / params


def quant_kind(quant: Quant) -> str:
    name, bits = quant.name.removeprefix("UD-"), quant.nominal_bits or 4
    if bits >= 16:
        return name.lower()
    if quant.family in ("mlx", "exl", "bnb"):
        return quant.family
    if "FP4" in name:
        return "mxfp4" if name.startswith("MX") else "fp4"
    if quant.family != "gguf":
        return "w8a8" if name.endswith(("FP8", "A8")) else "w8a16" if bits >= 8 else "w4a16"
    if name.startswith("TQ") or name in ("Q1_0", "Q2_0"):
        return "ternary"
    if name.startswith("IQ"):
        return "iq4" if bits >= 4 else "iq_low"
    if re.match(r"Q\d_[01]", name) or bits >= 8:
        return "q8" if bits >= 8 else "legacy"
    return "k_low" if bits < 4 else "k"


def _gguf_bits(shape: ModelShape, quant: Quant, kind: str) -> tuple[float, float, float, float]:
    nominal = quant.nominal_bits or 4
    typical = quant.typical_bpw or nominal + 1
    if quant.name in ("Q1_0", "Q2_0"):  # every tensor is quantised alike
        return typical, typical, typical, typical
    if kind == "mxfp4":
        return _Q8_BITS, _Q8_BITS, _Q8_BITS if shape.experts else _MXFP4_BITS, _MXFP4_BITS
    embedding = _EMBEDDING_BITS.get(int(nominal), nominal + 0.5)
    head = _Q8_BITS if nominal >= 8 else 5.5 if kind == "iq_low" and nominal < 3 else _Q6_K_BITS
    if quant.name.endswith("_K_L") and quant.name != "Q3_K_L":
        embedding = head = _Q8_BITS
    total_params_b = _LAYER_PARAMS_B + 2 * _TABLE_PARAMS_B
    layers = (typical * total_params_b - _TABLE_PARAMS_B * (embedding + head)) / _LAYER_PARAMS_B
    if kind in ("k", "k_low", "iq_low") and shape.basis != "estimated":
        # Blocks of 256 need rows divisible by 256; llama.cpp falls back to a wider type elsewhere.
        fallback = 4.5 if nominal < 4 else min(nominal + 2.4, _Q8_BITS)
        odd_up, odd_down = shape.hidden % 256 > 0, (shape.expert_ffn or shape.ffn) % 256 > 0
        layers += max(fallback - layers, 0) * (0.65 * odd_up + 0.35 * odd_down)
        head = _Q8_BITS if odd_up else head
    if shape.experts and quant.name.startswith("UD-"):  # these mixes spend their bits outside the experts
        shared = max(layers, min(layers + 2.5, _Q8_BITS))
        return embedding, head, shared, layers - 0.1
    return embedding, head, layers, layers


def _bits(shape: ModelShape, quant: Quant, kind: str, gguf: bool) -> tuple[float, float, float, float]:
    """Bits per weight in the embedding, the head, the layers and the routed experts."""
    nominal = quant.nominal_bits or 4
    if nominal >= 16:
        bits = (nominal, nominal, nominal, nominal)
    elif quant.family == "gguf" or (gguf and kind == "mxfp4"):
        bits = _gguf_bits(shape, quant, kind)
    elif quant.family == "mlx" or quant.name.startswith(("MQ4", "ROCm")):
        uniform = quant.typical_bpw or nominal + 0.5
        bits = (uniform, uniform, uniform, uniform)
    elif quant.family == "exl":
        bits = (16, 6, nominal, nominal)
    else:
        packed = {"fp4": 4.5, "mxfp4": _MXFP4_BITS, "w8a8": 8.0}.get(kind, nominal + 0.16)
        table = _Q6_K_BITS if gguf else 16
        # Four-bit checkpoints of expert models often leave attention and shared experts at 16 bits.
        bits = (table, table, (packed + table) / 2 if shape.experts and nominal <= 4 else packed, packed)
    has_mxfp4_experts = shape.native_quant == "MXFP4" and shape.experts
    if has_mxfp4_experts and (shape.family == "gpt-oss" or bits[3] > _MXFP4_BITS):
        rest = 16 if kind == "mxfp4" and not gguf and shape.family == "gpt-oss" else bits[2]
        return bits[0], bits[1], rest, _MXFP4_BITS
    return bits


@lru_cache(maxsize=4096)
def weigh(shape: ModelShape, quant: Quant, gguf: bool, file_bytes: float | None) -> Weights:
    """Split a model by role. A known `file_bytes` rescales every part."""
    kind = quant_kind(quant)
    embedding_bits, head_bits, layer_bits, expert_bits = _bits(shape, quant, kind, gguf)
    params = shape.params_b * 1e9
    tables = 1 if shape.tied_embeddings else 2
    table_params = min(shape.vocab * shape.hidden, 0.9 * params / tables)
    per_layer_params = shape.per_layer_embedding_params_b * 1e9
    expert_params = shape.routed_expert_params_b * 1e9
    layer_params = max(params - tables * table_params - per_layer_params - expert_params, 0.002 * params)

    head = table_params * head_bits / 8
    embedding = head if shape.tied_embeddings else table_params * embedding_bits / 8
    lookup = embedding + per_layer_params * max(embedding_bits, layer_bits) / 8
    layers, experts = layer_params * layer_bits / 8, expert_params * expert_bits / 8
    estimate = lookup + layers + experts + (0 if shape.tied_embeddings else head)
    scale = file_bytes / estimate if file_bytes else 1.0

    # A file can also hold a vision tower or a draft layer, so even its size only bounds what is streamed.
    nominal = quant.nominal_bits or 2
    active = shape.experts_active / shape.experts if shape.experts else 0
    streamed = layers + head + experts * active
    min_bits = (layer_params + table_params) * nominal + expert_params * active * min(nominal, expert_bits)
    min_share = min(min_bits / 8 / streamed, 1.0) / max(scale, 1.0)
    sizes = (estimate * scale, lookup * scale, head * scale, layers * scale, experts * scale)
    return Weights(quant, kind, *sizes, layer_params, table_params, expert_params, min_share)


@lru_cache(maxsize=256)
def weigh_listed(shape: ModelShape, quant: Quant, file_bytes: float) -> Weights:
    """An Ollama build. One that is larger than usual keeps a lookup table wider, or a tied one twice."""
    usual = weigh(shape, quant, True, None)
    extra_bytes = file_bytes - usual.file_bytes
    has_table = shape.per_layer_embedding_params_b or (shape.tied_embeddings and not shape.experts)
    if extra_bytes > 0 and has_table:
        return replace(usual, file_bytes=file_bytes, lookup_bytes=usual.lookup_bytes + extra_bytes)
    return weigh(shape, quant, True, file_bytes)
