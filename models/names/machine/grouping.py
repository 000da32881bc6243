"""Groups the pieces of a machine's description into its chips, each with its words and its count."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tokcast.models.names import device_aliases
from tokcast.models.names.apple import TIERS
from tokcast.models.names.device_words import gpu_words
from tokcast.models.names.gpus import QUALIFIERS, GpuNames, words_of
from tokcast.models.names.machine.counts import give_count, is_count
from tokcast.models.names.machine.description import CHIPS, SEPARATORS, Description, Part
from tokcast.models.names.machine.pieces import FOREIGN, Piece
from tokcast.models.names.machine.words import (
    CODE,
    GPU_LINES,
    GPU_MAKERS,
    OTHER_PARTS,
    PLAIN_WORDS,
    SUFFIX_WORDS,
)
from tokcast.models.names.text import is_slip, word_set

_LOOSE_QUALIFIERS = {"server", "pro"}  # everyday words too, so they count only where the product has them
_MODEL_NUMBER = re.compile(r"[a-z]{0,3}\d{3,5}[a-z]{0,3}|[a-z]\d{1,2}[a-z]?")
_GPU_NUMBER = re.compile(r"(?:rtx|gtx|rx)?\d0\d0[a-z]{0,5}|\d{4}xtx?|[abhl]\d{2,3}|mi\d+x?")
_GEFORCE_NUMBER = re.compile(r"[1-5]0[5-9]0|16[56]0")
_SHORT_MACS = {"air": "macbook air", "mini": "mac mini", "studio": "mac studio"}
_FEATURES = word_set("sff pcie nvl ada blackwell gddr6 gddr6x")
_BARE_CPU = re.compile(r"\d{3,5}(?:x|x3d|kf?|ks|f|g|h[sx]?|u|v|wx)|1[0-4]\d00")


def describe(text: str, pieces: list[Piece], gpus: GpuNames) -> Description:
    pieces = [_among(pieces, piece, gpus) for piece in pieces]
    found = Description(text, pieces)
    found.parts = [Part(p.kind, at, at, [p.text]) for at, p in enumerate(pieces) if p.kind in CHIPS]
    loose = [at for run in _runs(pieces) for at in _take_cards(found, run, gpus)]
    loose = [at for run in _runs(pieces) for at in _take_unlisted(found, [at for at in run if at in loose])]
    found.parts.sort(key=lambda part: part.first)
    _drop_other_parts(found)
    counts = [
        at for at in range(len(pieces)) if is_count(found, at) and (at in loose or pieces[at].kind != "word")
    ]
    words = (at for at in loose if pieces[at].kind == "word" and at not in counts)
    found.unread = [at for at in words if not _explain(found, at)]
    for at in found.places_of("cores"):
        if chip := _nearest(found, at, "apple"):
            chip.extras.append(pieces[at].text)
    found.unread = sorted(found.unread + [at for at in counts if not give_count(found, at)])
    return found


def add_implied(found: Description, part: Part, instead_of: list[Part]) -> None:
    """Adds a chip that a product's name implies, with any count that stands beside that name."""
    found.parts = [part, *(other for other in found.parts if other not in instead_of)]
    found.unread = [at for at in found.unread if not (is_count(found, at) and give_count(found, at))]


def _among(pieces: list[Piece], piece: Piece, gpus: GpuNames) -> Piece:
    """A piece whose kind depends on the catalogue or on the other pieces."""
    text = piece.text
    if piece.kind == "word" and _BARE_CPU.fullmatch(text) and not gpus.named_by(text, {text}):
        return piece._replace(kind="cpu")
    if text == "mac" and any(other.kind == "product" and other.text != "mac" for other in pieces):
        return piece._replace(kind="word")  # the Mac is named already, so this may be a slip for Max
    if text in _SHORT_MACS and {other.kind for other in pieces} & {"apple", "product"} == {"apple"}:
        return piece._replace(kind="product", text=_SHORT_MACS[text])
    return piece


def _runs(pieces: list[Piece]) -> Iterator[list[int]]:
    """The words between one separator or chip and the next."""
    run: list[int] = []
    for at, piece in enumerate(pieces):
        if piece.kind == "word":
            run.append(at)
        elif piece.kind in SEPARATORS or piece.kind in CHIPS:
            yield run
            run = []
    yield run


def _words(found: Description, run: list[int]) -> dict[int, list[str]]:
    """Each piece's words, respelt where they depend on the word before: `4070 S`, `two 3090s`."""
    words = {at: gpu_words(found.pieces[at].text) for at in run}
    for before, at in pairwise(run):
        if found.pieces[at].text not in ("s", "m"):
            continue
        joined = gpu_words(f"{found.pieces[before].text} {found.pieces[at].text}")
        if words[before] == ["ti"]:
            words[at] = ["super" if words[at] == ["s"] else "laptop"]
        elif joined[-1] not in ("s", "m"):
            words[before], words[at] = joined, []
    return words


def _take_cards(found: Description, run: list[int], gpus: GpuNames) -> list[int]:
    """Makes a part of each listed GPU in a run, and returns the words that are left."""
    words = _words(found, run)
    beside = {word for each in words.values() for word in each}
    if beside & OTHER_PARTS and not beside & GPU_LINES and not any(map(_GEFORCE_NUMBER.fullmatch, beside)):
        return []
    cards: list[Part] = []
    for at in run:
        known = frozenset().union(*(gpus.named_by(word, beside) for word in words[at]))
        singular = [word.removesuffix("s") for word in words[at]]
        if not known or ("super" in words[at] and not any("super" in words_of(each) for each in known)):
            bare = gpu_words(found.pieces[at].text.removesuffix("s"))
            if plural := frozenset().union(*(gpus.named_by(word, beside | {*singular}) for word in bare)):
                known, words[at] = plural, bare
        if not known or _is_some_other_number(found, at, words):
            continue
        if cards and (shared := cards[-1].known & known) and words[at] != words[cards[-1].first]:
            cards[-1].known, cards[-1].last = shared, at
        else:
            cards.append(Part("card", at, at, [], known))

    # A maker's word between two model numbers begins the second name.
    starts = [
        next((at for at in run if a.last < at < b.first and {*words[at]} & (GPU_LINES | GPU_MAKERS)), b.first)
        for a, b in pairwise(cards)
    ]
    left = [] if cards else run
    for card, (start, end) in zip(cards, pairwise([0, *starts, len(found.pieces)]), strict=False):
        fitting = frozenset().union(*map(words_of, card.known))
        telling = (QUALIFIERS - _LOOSE_QUALIFIERS) | GPU_LINES | GPU_MAKERS | fitting
        trailing = telling - (GPU_MAKERS - fitting)  # another maker's word begins some other name
        own = [at for at in run if start <= at < end]
        begins = min([card.first, *(at for at in own if {*words[at]} & GPU_LINES)])
        named = [
            at
            for at in own
            if card.first <= at <= card.last
            or (
                FOREIGN not in found.pieces[at].text
                and {*words[at]} <= (telling if at < card.first else trailing)
            )
            or (begins < at < card.first and {*words[at]} <= _LOOSE_QUALIFIERS)  # Radeon Pro 5700 XT
        ]
        # The name's span stops at a size or the like, so that replacing the name keeps those.
        card.first = next(at for at in named if {*range(at, card.first)} <= {*own})
        card.last = next(at for at in reversed(named) if {*range(card.last, at)} <= {*own})
        card.words = [word for at in named for word in words[at]]
        left += [at for at in own if at not in named]
    found.parts += cards
    return left


def _is_some_other_number(found: Description, at: int, words: dict[int, list[str]]) -> bool:
    """A bare number after an unknown word is that word's, as in `Define 7600`."""
    text, before = found.pieces[at].text, words.get(at - 1)
    makers = {word for each in words.values() for word in each} & (GPU_LINES | GPU_MAKERS | QUALIFIERS)
    is_plain = before is None or {*before} <= PLAIN_WORDS or not before[0].isalpha()
    if len(text) < 3:  # too short to stand alone, as in `Foo-A2`
        return not (makers or is_plain) and found.text[found.pieces[at].start - 1] == "-"
    return text.isdigit() and not (_GEFORCE_NUMBER.match(text) or makers or is_plain)


def _take_unlisted(found: Description, run: list[int]) -> list[int]:
    """Makes a part of words that name a GPU without a listed model number: `gfx1100`, `RTX 6090`."""
    words = {at: gpu_words(found.pieces[at].text) for at in run}
    named = [at for at in run if {*words[at]} - (PLAIN_WORDS - GPU_MAKERS)]
    name = " ".join(found.pieces[at].text for at in named)
    every = {word for at in named for word in words[at]}
    numbers = [word for word in every if _MODEL_NUMBER.fullmatch(word) and not re.fullmatch(CODE, word)]
    is_added = bool(run) and any(
        0 <= at < len(found.pieces) and found.pieces[at].kind == "join" for at in (run[0] - 1, run[-1] + 1)
    )
    has_gpu = any(part.kind != "cpu" for part in found.parts)
    is_a_gpu = bool(every & GPU_LINES) and (bool(numbers) or is_added or not has_gpu)
    is_a_gpu |= any(map(_GPU_NUMBER.fullmatch, numbers))
    is_a_gpu |= (is_added or not found.parts) and bool(device_aliases.FAMILIES.find(name))
    if not is_a_gpu or any(
        part.kind == "card" and run[0] - 1 <= part.last <= run[-1] for part in found.parts
    ):
        return run
    found.parts.append(Part("card", named[0], named[-1], name.split()))
    return [at for at in run if at not in named]


def _nearest(found: Description, at: int, kind: str) -> Part | None:
    """The last part of this kind before a piece, or else the first after it."""
    parts = [part for part in found.parts if part.kind == kind]
    return next((part for part in reversed(parts) if part.first < at), parts[0] if parts else None)


def _explain(found: Description, at: int) -> bool:
    """Gives a loose word to the chip that it qualifies. False if nothing accounts for it."""
    text = found.pieces[at].text
    words = set(gpu_words(text))
    if text in TIERS and (chip := _nearest(found, at, "apple")):
        chip.extras.append(text)
        return True
    if words and words <= QUALIFIERS - _LOOSE_QUALIFIERS and (card := _nearest(found, at, "card")):
        # Shops list features such as `SFF-Ready` and `PCIe` after any card.
        is_a_feature = card.known and words <= _FEATURES - frozenset().union(*map(words_of, card.known))
        card.extras += [] if is_a_feature else words
        return True
    is_plain = words <= PLAIN_WORDS | GPU_LINES | {"laptop"} or re.fullmatch(CODE, text)
    return bool(words and is_plain) and not _is_near_a_suffix(found, at)


def _drop_other_parts(found: Description) -> None:
    """A clause about a mouse or a monitor says nothing of the machine, even with a laptop maker's name."""
    for at in [at for at in found.places_of("word") if found.pieces[at].text in OTHER_PARTS]:
        clause = found.clause(at)
        has_chip = any(part.first in clause for part in found.parts)
        if not has_chip and not any(found.pieces[each].kind in ("size", "screen") for each in clause):
            found.pieces[clause.start : clause.stop] = [
                found.pieces[i]._replace(kind="noise") for i in clause
            ]


def _is_near_a_suffix(found: Description, at: int) -> bool:
    """XC is a shop's word after RTX 3060, and a slip after RX 9070."""
    text = found.pieces[at].text
    cards = (part for part in found.parts if part.last == at - 1 and part.words and part.words[-1].isdigit())
    suffixes = {word for card in cards for device in card.known for word in words_of(device)} & SUFFIX_WORDS
    return text != "ai" and any(is_slip(text, suffix) for suffix in suffixes)
