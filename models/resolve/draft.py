"""What drafts the tokens, where speculation is on."""

from functools import lru_cache
from typing import Literal, NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Catalogue, ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.resolve.weights import Weights, weigh
from tokcast.models.units import GIB

_USUAL_TOKENS = {"mtp": 2, "draft": 4, "ngram": 8}
# A smaller draft is rarely right, and one near its model's size costs what it saves.
_LEAST_DRAFT_PARAMS_B, _MOST_DRAFT_SHARE = 0.3, 0.25


class Draft(NamedTuple):
    method: Literal["mtp", "draft", "ngram"]
    tokens: int  # drafted in a step
    weight_bytes: float = 0.0
    model: str = ""  # the catalogue id of a draft model
    quant: str = ""
    checkpoint: Checkpoint = Checkpoint()
    kv_elems_per_token: float = 0.0
    vocab: int = 0  # of a model that has logits of its own


class Target(NamedTuple):
    """The model that verifies the drafts, and what runs it."""

    shape: ModelShape
    weights: Weights
    checkpoint: Checkpoint
    engine: Engine
    names: Names


def _own_layer(target: Target) -> Draft | None:
    """One more layer like the others, which shares the embeddings and the head."""
    shape, weights = target.shape, target.weights
    if not target.checkpoint.has_mtp:
        return None
    layer_bytes = (weights.layer_bytes + weights.expert_bytes) / shape.layers
    kv_elems = shape.kv_elems_per_token / max(shape.full_attn_layers, 1)
    return Draft("mtp", _USUAL_TOKENS["mtp"], layer_bytes, kv_elems_per_token=kv_elems)


@lru_cache(maxsize=512)
def _smallest_relative(catalogue: Catalogue, shape: ModelShape, vocab_slack: int) -> ModelShape | None:
    """A recurrent state cannot be rolled back past a rejected token, so hybrids get none."""
    if shape.recurrent_layers or not shape.family:
        return None
    relatives = [
        other
        for other in catalogue.models.values()
        if other.family == shape.family
        and abs(other.vocab - shape.vocab) <= vocab_slack
        and not (other.experts or other.recurrent_layers)
        and _LEAST_DRAFT_PARAMS_B <= other.params_b <= _MOST_DRAFT_SHARE * shape.active_params_b
    ]
    # A family spans generations with the same vocabulary. The nearest shares most of the name.
    words = shape.id.split("-")
    generation = [other for other in relatives if other.id.split("-")[0] == words[0]] or relatives
    return min(
        generation,
        key=lambda other: (round(other.params_b, 1), len(set(other.id.split("-")) ^ set(words))),
        default=None,
    )


def _small_model(target: Target) -> Draft | None:
    names, rules = target.names, target.engine.rules
    small = _smallest_relative(names.catalogue, target.shape, rules.draft_vocab_slack)
    if small is None:
        return None
    try:
        checkpoint = names.model(small.id).checkpoint
    except InputError:
        checkpoint = Checkpoint()
    quant = names.catalogue.quants[rules.draft_quant]
    file_bytes = weigh(small, quant, rules.quant_family == "gguf", None).file_bytes
    tokens, kv_elems = _USUAL_TOKENS["draft"], small.kv_elems_per_token
    return Draft("draft", tokens, file_bytes, small.id, quant.name, checkpoint, kv_elems, small.vocab)


def _lookup(target: Target) -> Draft:
    return Draft("ngram", _USUAL_TOKENS["ngram"])


_DRAFTERS = {"mtp": _own_layer, "draft": _small_model, "ngram": _lookup}  # best first


def choose_draft(target: Target, split: str, notes: list[str]) -> Draft | None:
    """The best method that both the model and the engine have."""
    engine = target.engine
    offered = engine.rules.draft_methods(split)
    drafts = (drafter(target) for method, drafter in _DRAFTERS.items() if method in offered)
    if (draft := next(filter(None, drafts), None)) is None:
        notes.append(
            Caveat(
                f"No way is known for {engine.title} to draft tokens for this model as it is set up. The "
                "speed-up holds only if you have one, whose memory is not counted."
            )
        )
        return None
    size = f"{draft.weight_bytes / GIB:,.1f} GiB and its cache"
    source = {
        "mtp": f"its own MTP layer, which takes {size}",
        "draft": f"{draft.model} at {draft.quant}, which takes {size}",
        "ngram": "n-gram lookup, which takes no memory and helps only where the text repeats",
    }[draft.method]
    notes.append(f"The drafts for this model are taken to come from {source}.")
    return draft
