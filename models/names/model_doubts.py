"""The words of a name that its match leaves over: those that rule the match out, and those to report."""

import re
from itertools import pairwise, takewhile

from tokcast.models.answer import Caveat
from tokcast.models.catalogue.checkpoints import Reference
from tokcast.models.names import lineage
from tokcast.models.names.model_shapes import Found
from tokcast.models.names.model_words import Token, billions, read
from tokcast.models.names.text import is_slip, quoted, taken_as, worded

_DATE = re.compile(r"\d{4,}|0\d+")
_LAST_VERSION = re.compile(r"b-v(\d+(?:\.\d+)?)$")
_NAMED_VERSION = re.compile(r"-v(\d+)")
_YEAR_AND_MONTH = re.compile(r"2[3-9](?:0[1-9]|1[0-2])")
_MOST_LISTED = 8


def is_sized(found: Found) -> bool:
    return any(kind in ("size", "active") for kind, _ in found.tokens)


def _own_tokens(found: Found) -> list[Token]:
    """Without the teacher that a distillation names after its base: Qwen3.5-9B-DeepSeek-V4-Flash."""
    release, words = found.choice.release, [word for _, word in found.tokens]
    start = words.index(release.reading.family) if release.reading.family in words else len(words)
    teachers = lineage.TEACHERS - release.tokens
    return found.tokens[: next((at for at in range(start, len(words)) if words[at] in teachers), None)]


def _stray_words(found: Found, tokens: list[Token]) -> list[str]:
    known = found.choice.release.tokens | lineage.PLAIN | set(found.choice.brand.split())
    return list(dict.fromkeys(word for kind, word in tokens if kind == "word" and word not in known))


def _stray_numbers(found: Found, tokens: list[Token]) -> list[str]:
    release = found.choice.release
    spellings = {version.replace(".", "") for version in release.versions}  # qwen35 is Qwen3.5
    known = release.tokens | release.versions | release.dates | spellings | set(found.choice.brand.split())
    if not is_sized(found):  # the 120 of gpt-oss 120
        known |= {word.removesuffix("b") for word in release.tokens}
    return [text for kind, text in tokens if kind == "number" and not {text, text.removesuffix(".0")} & known]


def is_other_product(found: Found, sibling_words: frozenset[str]) -> bool:
    """Whether a name means something else than its match. `sibling_words` tell its family's models apart."""
    tokens, release = _own_tokens(found), found.choice.release
    stray = set(_stray_words(found, tokens))
    if stray & lineage.LINKS:
        return True
    if found.choice.is_base:
        return False
    numbers = [] if stray else _stray_numbers(found, tokens)
    pairs = pairwise(tokens)
    if any(is_slip(word.text, "reap") and after.kind == "number" for word, after in pairs):
        return True  # a pruned model is smaller than its name says
    if is_sized(found):  # Mistral 7B v0.3 has its version after its size
        latest = _LAST_VERSION.search(release.shape.id)
        return latest is not None and any(_is_later(number, latest[1]) for number in numbers)
    if "distill" in release.qualifiers or (numbers and not found.choice.has_version):
        return True  # the first comes in six sizes, and the date in Codestral-2508 is its version
    # With no size to go by, GLM-4.7-Ar and GLM-4.7-Fl are refused as GLM-4.7-Air is.
    tiers = {tier for tier in lineage.TIERS if len(tier) > 2} - release.tokens
    return any(
        any(is_slip(word, tier) for tier in tiers)
        or any(_is_garbled(word, other) for other in sibling_words - release.tokens)
        for word in stray - lineage.TUNINGS - lineage.TIERS - sibling_words
    )


def is_later_version(found: Found) -> bool:
    """Whether all that a name adds to a release is a later major version: gpt-oss-120b-v2."""
    tokens, release = _own_tokens(found), found.choice.release
    if found.choice.is_base or _stray_words(found, tokens):
        return False
    known = _NAMED_VERSION.findall(release.shape.hf_id.lower())
    latest = max(map(int, known), default=1)
    named = {after.text for word, after in pairwise(tokens) if word.text == "v"}
    stray = named.intersection(_stray_numbers(found, tokens))
    return any(int(number.partition(".")[0]) > latest for number in stray)


def _is_later(number: str, version: str) -> bool:
    return not _DATE.fullmatch(number) and number.count(".") < 2 and float(number) > float(version)


def _is_garbled(typed: str, meant: str) -> bool:
    """Cut short, or with up to two slips."""
    from rapidfuzz.distance import OSA

    return meant.startswith(typed) or (
        len(meant) > 4 and typed[0] == meant[0] and OSA.distance(typed, meant) <= 2
    )


def _other_sizes(found: Found) -> list[str]:
    """In `Qwen3 8B 32B`, the second. A mixture's name may give its active size as a plain one."""
    shape, release = found.choice.release.shape, found.choice.release
    first = read(found.tokens, -1, frozenset()).size
    sizes = (text for kind, text in found.tokens if kind == "size" and text not in (first, "1m"))
    return [
        size
        for size in sizes
        if size not in release.tokens
        and size.endswith("b")
        and not (shape.experts and (billions(size) or 0) < 1.5 * shape.active_params_b)
    ]


def guesses(text: str, found: Found, reference: Reference | None) -> list[str]:
    """Sentences that name every word left over, as a caveat where one could change the answer."""
    if found.is_exact:
        return []
    notes = [note] if (note := _shape_guess(text, found, reference)) else []
    lengths = [word for kind, word in found.tokens if kind == "context"]
    if lengths and not reference and lengths[0] not in found.choice.release.tokens:
        notes.append(f'In {quoted(text)}, "{lengths[0]}" does not set `context`.')
    return notes


def _has_whole_date(found: Found) -> bool:
    """The 08-2024 of Command R tells it from the 12-2024 of Command R7B, as a size would."""
    dates = {text for kind, text in found.tokens if kind == "number" and _DATE.fullmatch(text)}
    return len(dates) > 1 and dates <= found.choice.release.tokens


def _shape_guess(text: str, found: Found, reference: Reference | None) -> str | None:
    choice, entry = found.choice, found.choice.release.shape.id
    is_edition = reference and reference.checkpoint.name not in ("", entry)
    is_size_open = choice.others and not is_sized(found) and not _has_whole_date(found)
    guess = f"{quoted(text)} was taken to have the shape of {entry}."
    if is_size_open or (choice.others and not is_edition):
        guess = taken_as(text, entry, choice.others)
    if doubtful := _other_sizes(found) or ([] if reference else _doubtful(found)):
        return Caveat(f"{guess} The real one may differ, since its name adds {listed(doubtful)}.")
    stray = _stray_words(found, found.tokens)
    if not reference and (unused := stray + _stray_numbers(found, found.tokens)):
        guess = f"{guess} That ignores {listed(unused)}."
        return Caveat(guess) if is_size_open else guess
    lacks_use = (choice.release.qualifiers & lineage.USES) - {word for _, word in found.tokens}
    if is_size_open or (lacks_use and not is_sized(found)):  # Kimi K2.7 is known only as its Code release
        return Caveat(guess)
    return guess if stray or is_edition or choice.others or not choice.is_sure else None


def _doubtful(found: Found) -> list[str]:
    tokens = _own_tokens(found)
    stray, numbers = _stray_words(found, tokens), _stray_numbers(found, tokens)
    if not is_sized(found):  # nothing but its words says how large it is
        untuned = list(takewhile(lambda token: token.text not in lineage.TUNINGS, tokens))
        return [word for word in stray if word not in lineage.TUNINGS] + _stray_numbers(found, untuned)
    if found.choice.is_base:
        return []
    # The size settles the shape of a fine-tune, but not of another product or version of the maker's.
    products = [word for word in stray if word in lineage.TIERS | lineage.USES]
    versions = [each for each in numbers if _YEAR_AND_MONTH.fullmatch(each) or not _DATE.fullmatch(each)]
    return products if stray else versions


def listed(words: list[str]) -> str:
    return worded((f'"{word}"' for word in list(dict.fromkeys(words))[:_MOST_LISTED]), "and")
