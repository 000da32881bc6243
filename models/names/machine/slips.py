"""Words that are one slip from a telling word. Each is a correction or a question, and never noise."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names.machine.description import Description
from tokcast.models.names.machine.words import GPU_LINES, SUFFIX_WORDS, TELLING_WORDS
from tokcast.models.names.matches import DeviceMatch
from tokcast.models.names.text import is_slip, quoted, word_set, worded

Outcome = DeviceMatch | InputError
Reader = Callable[[str], tuple[Description, Outcome]]

_MOST_SLIPS, _MOST_READINGS = 3, 24
_MOST_PIECES_REREAD = 800  # so that a long text costs little more than a short one
_LEAST_CORRECTED_CHARS = 3  # a shorter word is too near too many others, so it is a question
_UNITS = ("gb", "tb")
_KEYS_BESIDE_X = word_set("z c s d xx")
_INITIALS = word_set(
    "pcie rtx gtx gt rx xt xtx gre nx sff nvl sxm uhd tuf loq xps ram vram ddr ssd gb tb epyc"
)


class _Slip(NamedTuple):
    start: int
    end: int
    meant: str


def corrected(typed: str, read: Reader, field: str) -> Outcome:
    """Tries what each slip may have meant. One other machine is a correction, and more are a question."""
    found, as_typed = read(typed)
    text, is_refused = found.text, isinstance(as_typed, InputError)
    machines: dict[DeviceMatch, tuple[str, DeviceMatch]] = {}
    mended: tuple[_Slip, ...] = ()
    refusal: InputError | None = None
    for chosen in islice(_choices(found, is_refused), most_rereadings(found)):
        if len(chosen) < len(mended):
            break
        meant = _respelt(text, chosen)
        described, reading = read(meant)
        if isinstance(reading, DeviceMatch):
            if not is_refused and len(set(described.unread)) >= len(set(found.unread)):
                continue  # the mended word explains nothing either
            mended = mended or chosen
            machines.setdefault(_machine(reading), (meant, reading))
        elif refusal is None and all(slip.meant in SUFFIX_WORDS for slip in chosen):
            problem = reading.problems[0]
            message = f"{quoted(text)} reads as {quoted(meant)}. {problem.message}"
            refusal = UnknownNameError(field, message, problem.suggestions)
    if not machines:
        return as_typed if is_refused else refusal or as_typed
    if isinstance(as_typed, DeviceMatch) and list(machines) == [_machine(as_typed)]:
        return machines[_machine(as_typed)][1]
    if len(machines) == 1 and all(slip.end - slip.start >= _LEAST_CORRECTED_CHARS for slip in mended):
        ((meant, reading),) = machines.values()
        start, end = _span_of_clauses(found, mended)
        as_meant = meant[start : end + len(meant) - len(text)]
        note = Caveat(f"{quoted(text[start:end])} was read as {quoted(as_meant)}.")
        return replace(reading, assumptions=(note, *reading.assumptions))
    words = worded((quoted(text[slip.start : slip.end]) for slip in mended), "and")
    message = f"In {quoted(text)}, {words} may be mistyped, which would make it another machine."
    return UnknownNameError(field, message, [meant for meant, _ in machines.values()])


def most_rereadings(found: Description) -> int:
    return min(_MOST_READINGS, _MOST_PIECES_REREAD // max(len(found.pieces), 1))


def _span_of_clauses(found: Description, slips: tuple[_Slip, ...]) -> tuple[int, int]:
    first, last = (
        next(at for at, piece in enumerate(found.pieces) if slip.start < piece.end)
        for slip in (slips[0], slips[-1])
    )
    return found.pieces[found.clause(first)[0]].start, found.pieces[found.clause(last)[-1]].end


def _machine(reading: DeviceMatch) -> DeviceMatch:
    return replace(reading, assumptions=(), variants=())


def _choices(found: Description, is_refused: bool) -> Iterator[tuple[_Slip, ...]]:
    """Every way to mend the slips, those that mend the most first."""
    slips = list(islice(_slips(found, is_refused), _MOST_SLIPS))
    for count in range(len(slips), 0, -1):
        for group in combinations(slips, count):
            yield from product(*group)


def _slips(found: Description, is_refused: bool) -> Iterator[list[_Slip]]:
    """For each word that nothing explains, the telling words that it is one slip from."""
    unlisted = [part for part in found.parts if is_refused and part.kind == "card" and not part.known]
    suspects = {*found.unread, *(at for part in unlisted for at in range(part.first, part.last + 1))}
    for at in sorted(at for at in suspects if found.pieces[at].kind == "word"):
        piece = found.pieces[at]
        spans = {(0, len(piece.text)), *(letters.span() for letters in re.finditer("[a-z]+", piece.text))}
        meanings = [
            _Slip(piece.start + start, piece.start + end, word)
            for start, end in sorted(spans)
            for word in _near_words(piece.text[start:end], follows_a_number=start > 0)
            if end - start > _LEAST_CORRECTED_CHARS or _suits_its_place(found, at, word)
        ]
        if meanings:
            yield meanings


def _near_words(typed: str, follows_a_number: bool) -> list[str]:
    if typed.isdigit() or (typed in TELLING_WORDS and typed != "mac"):
        return []
    if follows_a_number and typed in _KEYS_BESIDE_X:
        return ["x"]
    words = [*sorted(TELLING_WORDS), *(_UNITS if follows_a_number else ())]
    return [word for word in words if is_slip(typed, word)]


def _suits_its_place(found: Description, at: int, word: str) -> bool:
    """A short word is near many others. A suffix must follow a chip's name, and a GPU line must lead one."""
    if not found.is_filler(at):
        return True
    if word in SUFFIX_WORDS:
        before = at - 2 if at - 1 in found.places_of("size") else at - 1
        return any(part.last == before for part in found.parts)
    return word not in GPU_LINES or found.part_beside(at, 1) is not None


def _respelt(text: str, slips: tuple[_Slip, ...]) -> str:
    for start, end, word in reversed(slips):
        cased = word if text[start:end].islower() else word.upper() if word in _INITIALS else word.title()
        text = f"{text[:start]}{cased}{text[end:]}"
    return text
