"""The drafter that a request names in `draft_model`, or the small relative that stands in for it."""

import re
from dataclasses import replace
from functools import lru_cache

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Catalogue, ModelShape, Quant
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names.model_source import read_source
from tokcast.models.names.text import quoted
from tokcast.models.request import SpeculativeMethod
from tokcast.models.resolve import drafters
from tokcast.models.resolve.drafters import METHOD_TITLES, Draft, Target
from tokcast.models.resolve.quant import known_quant_in

# A smaller draft is rarely right, and one near its model's size costs what it saves.
_LEAST_DRAFT_PARAMS_B, _MOST_DRAFT_SHARE = 0.3, 0.25
# A network that was trained to draft for one model carries that model's name, and one of these words.
_TRAINED_AS: dict[SpeculativeMethod, re.Pattern[str]] = {
    "eagle": re.compile(r"(?<![a-z])eagle", re.I),
    "dflash": re.compile(r"(?<![a-z])dflash", re.I),
    "mtp": re.compile(r"gemma.*(?:assistant|mtp)|mtp.*gemma", re.I),
    "draft": re.compile(r"(?<![a-z])draft", re.I),
}


@lru_cache(maxsize=512)
def _smallest_relative(catalogue: Catalogue, shape: ModelShape, vocab_slack: int) -> ModelShape | None:
    """Few engines can roll a recurrent state back behind a second model, so hybrids get none."""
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


def relative(target: Target) -> Draft | None:
    names = target.names
    small = _smallest_relative(names.catalogue, target.shape, target.engine.rules.draft_vocab_slack)
    if small is None:
        return None
    try:
        checkpoint = names.model(small.id).checkpoint
    except InputError:
        checkpoint = Checkpoint()
    return drafters.small_model(target, small, checkpoint)


def named_draft(name: str, method: SpeculativeMethod | None, target: Target, notes: list[str]) -> Draft:
    source = read_source(name)
    trained_as = next((each for each, word in _TRAINED_AS.items() if word.search(source.name)), None)
    if trained_as == "draft" and method in ("eagle", "dflash"):  # the word suits any drafter
        trained_as = method
    if method == "ngram" or (method == "mtp" and not drafters.has_assistant(target)):
        message = f"The method {method} loads no second model. Leave out this or `speculative_method`."
        raise InputError("draft_model", message)
    is_plain_model = trained_as is None and (method in (None, "draft") or target.names.find_model(name))
    looks_like = "draft" if is_plain_model else trained_as or method or "draft"
    if method and method != looks_like:
        message = f"{quoted(name)} is for {METHOD_TITLES[looks_like]}, but `speculative_method` is {method}."
        raise InputError("draft_model", message, [f"speculative_method={looks_like}"])
    if is_plain_model:
        return _catalogue_model(name, target, notes)
    if looks_like == "mtp" and not drafters.has_assistant(target):
        raise InputError("draft_model", f"{quoted(name)} drafts only for Gemma 4.")
    quant = _own_quant(known_quant_in(source.name, target.names), target, notes)
    estimated = drafters.ESTIMATED[looks_like](target._replace(draft_quant=quant))
    is_readable = target.engine.rules.quant_family == "gguf" or not source.is_gguf
    return estimated._replace(model=source.name, checkpoint=source.checkpoint()) if is_readable else estimated


def _own_quant(spelled: str | None, target: Target, notes: list[str]) -> Quant:
    """The quant in a drafter's name, if the engine loads it."""
    engine, usual = target.engine, target.draft_quant
    if spelled is None:
        return usual
    quant = target.names.quant(spelled, engine.rules.quant_family).quant
    if engine.rules.loads(quant):
        return quant
    notes.append(
        Caveat(f"{engine.title} does not load a draft in {quant.name}, so it is taken as {usual.name}.")
    )
    return usual


def _catalogue_model(name: str, target: Target, notes: list[str]) -> Draft:
    rules = target.engine.rules
    try:
        match = target.names.model(name)
        listed = match.file_quant if rules.quant_family == "gguf" else None
        quant = _own_quant(match.quant or listed, target, notes)
    except InputError as error:
        message = f"{quoted(name)} does not name one model in the catalogue. Name one of the same size."
        raise UnknownNameError("draft_model", message, error.problems[0].suggestions) from None
    notes += [note for note in match.assumptions if note not in notes]
    shape, small, checkpoint = target.shape, match.shape, match.checkpoint
    holds_other_quant = match.quant and target.names.quant(match.quant, rules.quant_family).quant is not quant
    if holds_other_quant or (match.is_gguf and rules.quant_family != "gguf"):
        checkpoint = replace(checkpoint, path="", given_repository="", given_file="")
    draft = drafters.small_model(target._replace(draft_quant=quant), small, checkpoint)
    if small.active_params_b > _MOST_DRAFT_SHARE * shape.active_params_b:
        sizes = f"{small.active_params_b:.3g}B active parameters, against {shape.active_params_b:.3g}B"
        costly = "A draft that is not much smaller than its model costs about what it saves."
        notes.append(Caveat(f"The draft model {small.id} has {sizes}. {costly}"))
    if shape.basis == "estimated" or abs(small.vocab - shape.vocab) <= rules.draft_vocab_slack:
        return draft
    return draft._replace(
        obstacle=f"No way is known for {target.engine.title} to draft with {small.id}, whose vocabulary of "
        f"{small.vocab:,} tokens differs from the model's {shape.vocab:,}."
    )
