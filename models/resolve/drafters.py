"""What each method of speculation loads, and what one of its passes reads."""

from collections.abc import Callable
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape, Quant
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.names import Names
from tokcast.models.request import SpeculativeMethod
from tokcast.models.resolve.weights import Weights, weigh

METHOD_TITLES = {
    "mtp": "multi-token prediction",
    "draft": "a draft model",
    "eagle": "EAGLE-3",
    "dflash": "DFlash",
    "ngram": "n-gram lookup",
}
# Each trained drafter has its own dimensions. These are the usual ones, from memory.
_USUAL_DRAFT_SHARE = 0.08  # of the model's active parameters
_EAGLE_VOCAB, _EAGLE_TAPS = 32_000, 3
_DFLASH_LAYERS = 5
_ASSISTANT_LAYERS, _ASSISTANT_WIDTHS, _LARGE_GEMMA_B = 4, (256, 1024), 10
_FFN_PER_HIDDEN, _KV_ELEMS = 3.25, 2 * 8 * 128


class Draft(NamedTuple):
    method: SpeculativeMethod
    tokens: int = 1  # drafted in a step
    weight_bytes: float = 0.0
    model: str = ""  # what to call a drafter that has a file of its own
    quant: str = ""
    checkpoint: Checkpoint = Checkpoint()
    kv_elems_per_token: float = 0.0
    state_bytes: float = 0.0  # for a sequence, whatever its length: recurrent and sliding-window layers
    activation_elems: float = 0.0  # for a token, in its widest layer
    read_bytes: float = 0.0  # in one pass: the active weights and the output head
    active_params: float = 0.0  # the same, as a count
    layers: int = 0
    accepted_length: float | None = None  # the tokens that a step yields, if the caller said
    method_is_stated: bool = False
    tokens_are_stated: bool = False
    size_is_estimate: bool = False
    obstacle: str = ""  # a sentence on why the engine, as published, cannot draft so
    takes_memory: bool = True  # false where it is only timed

    @property
    def title(self) -> str:
        return METHOD_TITLES[self.method]

    @property
    def can_start(self) -> bool:
        """Whether a command may switch it on."""
        return self.takes_memory and not self.obstacle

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
    draft_quant: Quant


def _active(shape: ModelShape, weights: Weights) -> tuple[float, float]:
    """The bytes and the parameters that a token passes through in the layers."""
    share = shape.experts_active / shape.experts if shape.experts else 0.0
    return (
        weights.layer_bytes + share * weights.expert_bytes,
        weights.layer_params + share * weights.expert_params,
    )


def _activation_elems(hidden: int, ffn: float) -> float:
    return 4 * hidden + 3 * ffn


def own_layer(target: Target) -> Draft:
    """One more layer like the others, which shares the embeddings and the head."""
    shape, weights = target.shape, target.weights
    active_bytes, active_params = _active(shape, weights)
    return Draft(
        "mtp",
        weight_bytes=(weights.layer_bytes + weights.expert_bytes) / shape.layers,
        kv_elems_per_token=shape.kv_elems_per_token / max(shape.full_attn_layers, 1),
        activation_elems=_activation_elems(shape.hidden, shape.widest_ffn),
        read_bytes=active_bytes / shape.layers + weights.head_bytes,
        active_params=active_params / shape.layers + weights.head_params,
        layers=1,
    )


def small_model(target: Target, small: ModelShape, checkpoint: Checkpoint) -> Draft:
    weights = weigh(small, target.draft_quant, target.engine.rules.quant_family == "gguf", None)
    active_bytes, active_params = _active(small, weights)
    return Draft(
        "draft",
        weight_bytes=weights.file_bytes,
        model=small.id,
        quant=target.draft_quant.name,
        checkpoint=checkpoint,
        kv_elems_per_token=small.kv_elems_per_token,
        state_bytes=small.state_bytes + 2.0 * small.swa_kv_elems_per_token * small.window_tokens,
        activation_elems=_activation_elems(small.hidden, small.widest_ffn),
        read_bytes=active_bytes + weights.head_bytes,
        active_params=active_params + weights.head_params,
        layers=small.layers,
    )


def _estimated(
    target: Target, method: SpeculativeMethod, suffix: str, params: float, layers: int, hidden: int
) -> Draft:
    quant = target.draft_quant
    weight_bytes = params * (quant.typical_bpw or quant.nominal_bits or 16) / 8
    return Draft(
        method,
        weight_bytes=weight_bytes,
        model=f"{target.shape.id}-{suffix}",
        quant=quant.name,
        kv_elems_per_token=layers * _KV_ELEMS,
        activation_elems=_activation_elems(hidden, _FFN_PER_HIDDEN * hidden),
        read_bytes=weight_bytes,
        active_params=params,
        layers=layers,
        size_is_estimate=True,
    )


def _dense_layer_params(hidden: int) -> float:
    return hidden * (2 * hidden + _KV_ELEMS + 3 * _FFN_PER_HIDDEN * hidden)


def _unlisted_model(target: Target) -> Draft:
    """The model in miniature: its depth, its width and its cache's width all shrink alike."""
    shape, scale = target.shape, _USUAL_DRAFT_SHARE ** (1 / 3)
    layers, params = max(round(shape.layers * scale), 1), _USUAL_DRAFT_SHARE * shape.active_params_b * 1e9
    own = _estimated(target, "draft", "draft", params, layers, round(shape.hidden * scale))
    return own._replace(kv_elems_per_token=shape.kv_elems_per_token * scale**2)


def _eagle(target: Target) -> Draft:
    """EAGLE-3: one dense layer with a doubled input, fed by three of the model's, and a short head."""
    hidden, vocab = target.shape.hidden, min(target.shape.vocab, _EAGLE_VOCAB)
    params = _dense_layer_params(hidden) + hidden * (hidden + _KV_ELEMS + _EAGLE_TAPS * hidden + vocab)
    return _estimated(target, "eagle", "eagle3", params, 1, hidden)


def _dflash(target: Target) -> Draft:
    """A few dense layers, fed by as many of the model's, which share its embeddings and its head."""
    hidden, weights = target.shape.hidden, target.weights
    params = _DFLASH_LAYERS * (_dense_layer_params(hidden) + hidden * hidden)
    own = _estimated(target, "dflash", "dflash", params, _DFLASH_LAYERS, hidden)
    return own._replace(
        read_bytes=own.read_bytes + weights.head_bytes, active_params=params + weights.head_params
    )


def has_assistant(target: Target) -> bool:
    """Gemma 4's MTP layers are published as a model of their own."""
    return target.shape.family == "gemma4"


def _assistant(target: Target) -> Draft:
    """A few narrow layers with wide feed-forward blocks and a whole head. They read the model's cache."""
    shape = target.shape
    hidden = _ASSISTANT_WIDTHS[shape.params_b > _LARGE_GEMMA_B]
    params = hidden * (shape.vocab + _ASSISTANT_LAYERS * 40 * hidden)
    own = _estimated(target, "mtp", "assistant", params, _ASSISTANT_LAYERS, hidden)
    return own._replace(kv_elems_per_token=0.0)


# The drafters that have a file of their own, and no row in the catalogue.
ESTIMATED: dict[str, Callable[[Target], Draft]] = {
    "mtp": _assistant,
    "draft": _unlisted_model,
    "eagle": _eagle,
    "dflash": _dflash,
}
