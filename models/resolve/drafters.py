"""What each method of speculation loads, and what one of its passes reads."""

from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import Catalogue, ModelShape, Quant
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.names import Names
from tokcast.models.request import SpeculativeMethod
from tokcast.models.resolve.weights import Weights, weigh

# A smaller draft is rarely right, and one near its model's size costs what it saves.
_LEAST_DRAFT_PARAMS_B, MOST_DRAFT_SHARE = 0.3, 0.25
_USUAL_DRAFT_SHARE = 0.08  # of the active parameters, where no draft model is known
# Trained drafters vary, so these are estimates. docs/memory.md compares them with published ones.
_EAGLE_VOCAB, _EAGLE_TAPS = 32_000, 3
_DFLASH_LAYERS = 5
_FFN_PER_HIDDEN, _KV_ELEMS = 3.25, 2 * 8 * 128


class Draft(NamedTuple):
    method: SpeculativeMethod
    tokens: int = 1  # drafted in a step
    weight_bytes: float = 0.0
    model: str = ""  # what to call a drafter that has a file of its own
    quant: str = ""
    checkpoint: Checkpoint = Checkpoint()
    kv_elems_per_token: float = 0.0
    vocab: int = 0  # of a drafter that has logits of its own
    read_bytes: float = 0.0  # in one pass: the active weights and the output head
    active_params: float = 0.0  # the same, as a count
    layers: int = 0
    accepted_length: float | None = None  # the tokens that a step yields, if the caller said
    method_is_stated: bool = False
    tokens_are_stated: bool = False
    can_start: bool = True  # the engine and the model have this method, so a command may switch it on
    takes_memory: bool = True  # false where it is only timed

    @property
    def passes(self) -> int:
        """Of the drafter, in a step. DFlash drafts a whole block at once."""
        return {"ngram": 0, "dflash": 1}.get(self.method, self.tokens)


class Target(NamedTuple):
    """The model that verifies the drafts, and what runs it."""

    shape: ModelShape
    weights: Weights
    checkpoint: Checkpoint
    engine: Engine
    names: Names


def _active(shape: ModelShape, weights: Weights) -> tuple[float, float]:
    """The bytes and the parameters that a token passes through in the layers."""
    share = shape.experts_active / shape.experts if shape.experts else 0.0
    return (
        weights.layer_bytes + share * weights.expert_bytes,
        weights.layer_params + share * weights.expert_params,
    )


def own_layer(target: Target) -> Draft:
    """One more layer like the others, which shares the embeddings and the head."""
    shape, weights = target.shape, target.weights
    active_bytes, active_params = _active(shape, weights)
    return Draft(
        "mtp",
        weight_bytes=(weights.layer_bytes + weights.expert_bytes) / shape.layers,
        kv_elems_per_token=shape.kv_elems_per_token / max(shape.full_attn_layers, 1),
        read_bytes=active_bytes / shape.layers + weights.head_bytes,
        active_params=active_params / shape.layers + weights.head_params,
        layers=1,
    )


@lru_cache(maxsize=512)
def smallest_relative(catalogue: Catalogue, shape: ModelShape, vocab_slack: int) -> ModelShape | None:
    """A recurrent state cannot be rolled back past a rejected token, so hybrids get none."""
    if shape.recurrent_layers or not shape.family:
        return None
    relatives = [
        other
        for other in catalogue.models.values()
        if other.family == shape.family
        and abs(other.vocab - shape.vocab) <= vocab_slack
        and not (other.experts or other.recurrent_layers)
        and _LEAST_DRAFT_PARAMS_B <= other.params_b <= MOST_DRAFT_SHARE * shape.active_params_b
    ]
    # A family spans generations with the same vocabulary. The nearest shares most of the name.
    words = shape.id.split("-")
    generation = [other for other in relatives if other.id.split("-")[0] == words[0]] or relatives
    return min(
        generation,
        key=lambda other: (round(other.params_b, 1), len(set(other.id.split("-")) ^ set(words))),
        default=None,
    )


def draft_quant(target: Target) -> Quant:
    return target.names.catalogue.quants[target.engine.rules.draft_quant]


def small_model(target: Target, small: ModelShape, checkpoint: Checkpoint, quant: Quant) -> Draft:
    weights = weigh(small, quant, target.engine.rules.quant_family == "gguf", None)
    active_bytes, active_params = _active(small, weights)
    return Draft(
        "draft",
        weight_bytes=weights.file_bytes,
        model=small.id,
        quant=quant.name,
        checkpoint=checkpoint,
        kv_elems_per_token=small.kv_elems_per_token,
        vocab=small.vocab,
        read_bytes=active_bytes + weights.head_bytes,
        active_params=active_params + weights.head_params,
        layers=small.layers,
    )


def _estimated(
    target: Target, method: SpeculativeMethod, suffix: str, params: float, layers: int, vocab: int
) -> Draft:
    quant = draft_quant(target)
    weight_bytes = params * (quant.typical_bpw or quant.nominal_bits or 16) / 8
    return Draft(
        method,
        weight_bytes=weight_bytes,
        model=f"{target.checkpoint.name or target.shape.id}-{suffix}",
        quant=quant.name,
        kv_elems_per_token=layers * _KV_ELEMS,
        vocab=vocab,
        read_bytes=weight_bytes,
        active_params=params,
        layers=layers,
    )


def _dense_layer_params(hidden: int) -> float:
    return hidden * (2 * hidden + _KV_ELEMS + 3 * _FFN_PER_HIDDEN * hidden)


def unnamed_model(target: Target) -> Draft:
    """A draft model of the usual size. Depth goes about as the cube root of size."""
    shape = target.shape
    layers = max(round(shape.layers * _USUAL_DRAFT_SHARE ** (1 / 3)), 1)
    params = _USUAL_DRAFT_SHARE * shape.active_params_b * 1e9
    return _estimated(target, "draft", "draft", params, layers, shape.vocab)


def eagle(target: Target) -> Draft:
    """EAGLE-3: one dense layer with a doubled input, fed by three of the model's, and a short head."""
    hidden, vocab = target.shape.hidden, min(target.shape.vocab, _EAGLE_VOCAB)
    params = _dense_layer_params(hidden) + hidden * (hidden + _KV_ELEMS + _EAGLE_TAPS * hidden + vocab)
    return _estimated(target, "eagle", "eagle3", params, 1, vocab)


def dflash(target: Target) -> Draft:
    """A few dense layers, fed by as many of the model's, which share its embeddings and its head."""
    hidden, weights = target.shape.hidden, target.weights
    params = _DFLASH_LAYERS * (_dense_layer_params(hidden) + hidden * hidden)
    own = _estimated(target, "dflash", "dflash", params, _DFLASH_LAYERS, 0)
    return own._replace(
        read_bytes=own.read_bytes + weights.head_bytes, active_params=params + weights.head_params
    )
