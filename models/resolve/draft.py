"""What drafts the tokens, where speculation is on."""

import math

from tokcast.models.answer import Caveat
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.errors import InputError
from tokcast.models.request import Request, SpeculativeMethod
from tokcast.models.resolve import drafters
from tokcast.models.resolve.drafters import Draft, Target
from tokcast.models.resolve.observed import Observed
from tokcast.models.units import GIB

__all__ = ["SPECULATION_FIELDS", "Draft", "Target", "is_speculative", "resolve_draft"]

# Each implies `speculative`.
SPECULATION_FIELDS = (
    "accepted_length",
    "speculative_method",
    "draft_tokens",
    "acceptance_rate",
    "draft_model",
)
_USUAL_TOKENS = {"mtp": 2, "draft": 4, "eagle": 3, "dflash": 15, "ngram": 8}


def is_speculative(request: Request) -> bool:
    if request.speculative is None:
        return any(getattr(request, name) is not None for name in SPECULATION_FIELDS)
    return request.speculative


def _relative(target: Target) -> Draft | None:
    names = target.names
    small = drafters.smallest_relative(names.catalogue, target.shape, target.engine.rules.draft_vocab_slack)
    if small is None:
        return None
    try:
        checkpoint = names.model(small.id).checkpoint
    except InputError:
        checkpoint = Checkpoint()
    return drafters.small_model(target, small, checkpoint, drafters.draft_quant(target))


def _stated(method: SpeculativeMethod, target: Target) -> Draft:
    if method == "draft":
        return _relative(target) or drafters.unnamed_model(target)
    if method == "ngram":
        return Draft("ngram")
    return {"mtp": drafters.own_layer, "eagle": drafters.eagle, "dflash": drafters.dflash}[method](target)


def _best(target: Target, offered: tuple[str, ...]) -> Draft | None:
    if "mtp" in offered and target.checkpoint.has_mtp:
        return drafters.own_layer(target)
    return ("draft" in offered and _relative(target)) or (Draft("ngram") if "ngram" in offered else None)


def resolve_draft(request: Request, target: Target, split: str, notes: list[str]) -> Draft | None:
    if not is_speculative(request):
        if request.accepted_length:
            notes.append("`speculative` is false, so `accepted_length` is ignored.")
        return None
    engine, method = target.engine, request.speculative_method
    offered = engine.rules.draft_methods(split)
    draft = _stated(method, target) if method else _best(target, offered)
    if draft is None:
        draft = drafters.own_layer(target) if target.checkpoint.has_mtp else _stated("draft", target)
        draft = draft._replace(can_start=False, takes_memory=False)
    elif draft.method not in offered:
        draft = draft._replace(can_start=False)
    accepted, rate = request.accepted_length, request.acceptance_rate
    tokens = request.draft_tokens or _USUAL_TOKENS[draft.method]
    if accepted:
        tokens = max(tokens, math.ceil(accepted - 1))
    elif rate is not None:
        accepted = 1 + tokens * rate
    draft = draft._replace(
        tokens=tokens,
        accepted_length=accepted,
        method_is_stated=method is not None,
        tokens_are_stated=request.draft_tokens is not None,
    )
    if isinstance(request, Observed):
        notes.append("What drafted the run's tokens is not known, so its memory is not counted.")
        return draft._replace(takes_memory=False, can_start=False)
    if not draft.takes_memory:
        notes.append(
            Caveat(
                f"No way is known for {engine.title} to draft tokens for this model as it is set up. The "
                "speed-up holds only if you have one, whose memory is not counted."
            )
        )
        return draft
    size = f"{draft.weight_bytes / GIB:,.1f} GiB and its cache"
    source = {
        "mtp": f"its own MTP layer, which takes {size}",
        "ngram": "n-gram lookup, which takes no memory and helps only where the text repeats",
    }.get(draft.method, f"{draft.model} at {draft.quant}, which takes {size}")
    notes.append(f"The drafts for this model are taken to come from {source}.")
    return draft
