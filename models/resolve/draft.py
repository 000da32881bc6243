"""What drafts the tokens, where speculation is on."""

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.names.text import quoted
from tokcast.models.request import Request, SpeculativeMethod
from tokcast.models.resolve import drafters
from tokcast.models.resolve.draft_length import draft_length
from tokcast.models.resolve.draft_model import named_draft, relative
from tokcast.models.resolve.drafters import Draft, Target
from tokcast.models.resolve.observed import Observed
from tokcast.models.units import GIB

__all__ = ["SPECULATION_FIELDS", "Draft", "Target", "is_speculative", "resolve_draft"]

_DRAFT_FIELDS = ("speculative_method", "draft_tokens", "acceptance_rate", "draft_model")
SPECULATION_FIELDS = ("accepted_length", *_DRAFT_FIELDS)  # each implies `speculative`
_DFLASH_BLOCK = 16  # the token already sampled, and the drafts


def is_speculative(request: Request) -> bool:
    if request.speculative is None:
        return any(getattr(request, name) is not None for name in SPECULATION_FIELDS)
    return request.speculative


def resolve_draft(request: Request, target: Target, split: str, notes: list[str]) -> Draft | None:
    if request.speculative is False:
        _check_off(request, notes)
    if not is_speculative(request):
        return None
    rules, is_observed = target.engine.rules, isinstance(request, Observed)
    can_roll_back = rules.rolls_back_state or not target.shape.recurrent_layers
    offered, unsplit = (rules.draft_methods(each) if can_roll_back else () for each in (split, "none"))
    if request.draft_model:
        draft = _named(request.draft_model, request, target, notes)
    elif request.speculative_method:
        draft = _of_method(request.speculative_method, target)
    else:
        draft = _guess(target, offered or unsplit, is_observed)
    tokens, accepted = draft_length(request, rules.usual_draft_tokens[draft.method], notes)
    is_stated = bool(request.draft_model or request.speculative_method)
    obstacle = _obstacle(draft, is_stated, target, split, offered) or draft.obstacle
    draft = draft._replace(
        tokens=tokens,
        accepted_length=accepted,
        method_is_stated=is_stated,
        tokens_are_stated=request.draft_tokens is not None,
        obstacle=obstacle,
        takes_memory=is_stated or not (obstacle or is_observed),
    )
    notes += _notes(draft, is_observed)
    return draft


def _check_off(request: Request, notes: list[str]) -> None:
    for name in _DRAFT_FIELDS:
        if getattr(request, name) is not None:
            raise InputError(
                name, "This implies speculation, but `speculative` is false. Leave out one of them."
            )
    if request.accepted_length:
        notes.append("`speculative` is false, so `accepted_length` is ignored.")


def _named(name: str, request: Request, target: Target, notes: list[str]) -> Draft:
    """A run's log can name any file, and is still worth checking."""
    try:
        return named_draft(name, request.speculative_method, target, notes)
    except InputError:
        if not isinstance(request, Observed):
            raise
    notes.append(f"The run's `draft_model`, {quoted(name)}, is not recognised, so a usual drafter stands in.")
    return _of_method(request.speculative_method or "draft", target)


def _of_method(method: SpeculativeMethod, target: Target) -> Draft:
    if method == "ngram":
        return Draft("ngram")
    if method == "mtp" and not drafters.has_assistant(target):
        return drafters.own_layer(target)
    return (method == "draft" and relative(target)) or drafters.ESTIMATED[method](target)


def _guess(target: Target, offered: tuple[str, ...], is_observed: bool) -> Draft:
    """The best that both the model and the engine have, or else what a fork of the engine would use."""
    has_mtp = target.checkpoint.has_mtp or drafters.has_assistant(target)
    if has_mtp and _offers(target, offered, "mtp"):
        return _of_method("mtp", target)
    if "draft" in offered and (small := relative(target)):
        return small
    if "ngram" in offered and not is_observed:  # few who publish a run mean this by speculation
        return Draft("ngram")
    if offered == ("dflash",):
        return _of_method("dflash", target)
    return _of_method("mtp", target) if has_mtp else relative(target) or _of_method("eagle", target)


def _offers(target: Target, offered: tuple[str, ...], method: SpeculativeMethod) -> bool:
    needs_assistant = method == "mtp" and drafters.has_assistant(target)
    return method in offered and (target.engine.rules.loads_assistant or not needs_assistant)


def _obstacle(draft: Draft, is_stated: bool, target: Target, split: str, offered: tuple[str, ...]) -> str:
    engine, method = target.engine, draft.method
    if not _offers(target, offered, method):
        if not is_stated:
            return f"No way is known for {engine.title} to draft tokens for this model as it is set up."
        where = ""
        if method in engine.rules.draft_methods(split):
            where = " on this model"
        elif method in engine.rules.draft_methods("none"):
            where = f" under a {split} split"
        return f"No way is known for {engine.title} to speculate with {draft.title}{where}."
    if method == "mtp" and not (draft.model or target.checkpoint.has_mtp):
        return f"No way is known to draft with MTP for {target.shape.id}, which has no MTP layer on record."
    return ""


def _notes(draft: Draft, is_observed: bool) -> list[str]:
    if is_observed and not draft.method_is_stated:
        return [
            f"What drafted the run's tokens is not stated. It is timed as {draft.title}, and "
            "its memory is not counted."
        ]
    notes: list[str] = []
    if draft.obstacle and is_observed:
        notes.append(f"{draft.obstacle} The run's build is taken to have had a way.")
    elif draft.obstacle:
        memory = "" if draft.takes_memory else ", and its memory is not counted"
        notes.append(Caveat(f"{draft.obstacle} The speeds hold only if you have a way{memory}."))
    if draft.takes_memory:
        come = "would come" if draft.obstacle else "come" if draft.method_is_stated else "are taken to come"
        notes.append(f"The drafts for this model {come} from {_source(draft)}.")
    if not draft.tokens_are_stated:
        notes.append(f"`draft_tokens` is not stated, and is taken as {draft.tokens}.")
    if draft.method == "dflash" and draft.tokens >= _DFLASH_BLOCK:
        notes.append(Caveat(f"Most DFlash drafters are trained to draft at most {_DFLASH_BLOCK - 1} tokens."))
    return notes


def _source(draft: Draft) -> str:
    size_gib = draft.weight_bytes / GIB
    size = f"{size_gib:,.1f} GiB" if size_gib >= 0.1 else "under 0.1 GiB"
    if draft.method == "ngram":
        return "n-gram lookup, which loads nothing and helps only where the text repeats"
    if not draft.model:
        return f"its own MTP layer, which takes {size} and its cache"
    if not draft.size_is_estimate:
        return f"{draft.model} at {draft.quant}, which takes {size} and its cache"
    kinds = {"mtp": "an MTP assistant", "eagle": "an EAGLE-3 drafter", "dflash": "a DFlash drafter"}
    kind = kinds.get(draft.method, "a draft model")
    which = f"{draft.checkpoint.name}, {kind}" if draft.checkpoint.name else f"{kind} that was trained for it"
    return f"{which}. Its size is an estimate: {size} at {draft.quant}, and its cache"
