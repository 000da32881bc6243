"""Whole machines in the guide's lists, where a comma or an "and" can part machines or one machine's parts."""

import re
from typing import Literal

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.shapes import MAX_LISTED, listed
from tokcast.models.names import Names
from tokcast.models.names.matches import DeviceMatch
from tokcast.models.names.text import quoted
from tokcast.models.request import MAX_NAME_CHARS
from tokcast.models.work import checkpoint

_Role = Literal["gpu", "cpu", "detail", "unknown"]

_ANY_CARD = "RTX 4090"
_DETAIL = re.compile(
    r"\d ?[GT]i?B|DDR|RAM|SSD|NVMe|HDD|win|linux|ubuntu|debian|fedora|mac ?os", re.IGNORECASE
)
_STORAGE = re.compile(r"\d ?TB\b|\b(SSD|NVMe|HDD)\b", re.IGNORECASE)
_VERSUS = re.compile(
    r"(?<![a-z])(?:vs\.?|v/s|versus|against|compared (?:to|with)|(?:and/)?or)(?![a-z])", re.IGNORECASE
)
# These also occur inside one machine: "16-core CPU and 40-core GPU", "Titan V 12GB", "M4 24/512".
_LINK = re.compile(
    r"((?<= )(?:and|v\.?)(?= )|[&|]|(?<!\bw)/(?!s\b)|(?<=\d{4}) (?=(?:[rg]t?x ?)?\d{4}\b))", re.IGNORECASE
)
_LIST_WORDS = re.compile(r"^(?:compare |and |& |\d\d?[.)] )", re.IGNORECASE)
_TOGETHER = re.compile(r"\b(?:together|combined|paired)\b", re.IGNORECASE)
_ENDINGS = [re.compile(rf"\b(?:{words})$", re.IGNORECASE) for words in (r"\d{1,4} ?GB", "Pro|Max|Ultra")]


def match_of(names: Names, text: str) -> DeviceMatch | None:
    checkpoint()
    if len(text) > MAX_NAME_CHARS:
        return None
    try:
        return names.devices(text)
    except InputError:
        return None


def names_host(match: DeviceMatch) -> bool:
    """Whether a text names the computer around its cards."""
    return match.units[0].device.kind == "discrete" and bool(match.cpus or match.ram)


def _role(part: str, names: Names) -> _Role:
    """A detail is RAM, storage or a system: no machine alone, but understood beside a card."""
    if match := match_of(names, part):
        return "cpu" if match.units[0].device.kind == "cpu" else "gpu"
    beside = _DETAIL.search(part) and match_of(names, f"{_ANY_CARD}, {part}")
    is_detail = beside and len(beside.units) == 1 and (beside.ram or beside.os or _STORAGE.search(part))
    return "detail" if is_detail else "unknown"


def _machines(parts: list[str], names: Names) -> list[str]:
    """A run of parts with a detail, at most one GPU and at most one CPU is one machine."""
    if not any(map(_DETAIL.search, parts)):
        return parts
    runs: list[list[tuple[str, _Role]]] = []
    for part in parts:
        role = _role(part, names)
        seen = {earlier for _, earlier in runs[-1]} if runs else set()
        if not runs or "unknown" in {role, *seen} or (role != "detail" and role in seen):
            runs.append([])
        runs[-1].append((part, role))
    machines: list[str] = []
    for run in runs:
        texts, roles = zip(*run, strict=True)
        machines += [", ".join(texts)] if "detail" in roles else texts
    return machines


def _variant(before: str, text: str, names: Names) -> str | None:
    """In "M4 Max 64GB vs 128GB" and "M4 Pro or Max", the second machine is the first with another ending."""
    ending = next((each for each in _ENDINGS if each.fullmatch(text) and each.search(before)), None)
    match = match_of(names, whole := ending.sub(text, before)) if ending else None
    return whole if match and not names_host(match) and whole != before else None


def _is_one_machine(left: str, link: str, right: str, names: Names, pairs_cards: bool) -> bool:
    """Whether `right` only says more of `left`, or with `pairs_cards` adds a card to it."""
    if _role(right, names) == "detail":
        return True
    both = match_of(names, left + link + right)
    if both is None or _role(left, names) == "detail":
        return False
    sides = [match for side in (left, right) if (match := match_of(names, side))]
    are_cards = all(unit.device.kind == "discrete" for unit in both.units)
    if len(both.units) > max((len(side.units) for side in sides), default=1):
        shares_host = [names_host(side) for side in sides] == [False, True]  # "3090 and 3060 with 64GB"
        return are_cards and (pairs_cards or shares_host)
    if len(sides) == 2:  # graphics and their CPU, or two names of one chip
        first, second = (side.units[0].device for side in sides)
        return first == second or (bool(both.cpus) and "unified" not in (first.kind, second.kind))
    return not any("not understood" in note for note in both.assumptions)


def _unlinked(part: str, names: Names, pairs_cards: bool, notes: list[str]) -> list[str]:
    """The machines in a text that has no comma."""
    first, *rest = _LINK.split(part)
    texts = [first]
    for link, piece in zip(rest[::2], rest[1::2], strict=True):
        left, right = texts[-1].strip(), piece.strip()
        is_and = link.lower() in ("and", "&")
        pairs = is_and and (pairs_cards or bool(_TOGETHER.search(part)))
        if is_and and (variant := _variant(left, right, names)):
            texts.append(variant)
        elif not (left and right) or _is_one_machine(texts[-1], link, piece, names, pairs):
            texts[-1] += link + piece
        else:
            if is_and and _is_one_machine(texts[-1], link, piece, names, pairs_cards=True):
                both = f"For both in one PC, write {quoted(f'{left} + {right}')}."
                notes.append(Caveat(f"{quoted(left)} and {quoted(right)} were taken as two machines. {both}"))
            texts.append(piece)
    return [text.strip() for text in texts]


def listed_machines(items: list[str] | None, names: Names, notes: list[str] | None = None) -> list[str]:
    """A semicolon, a new line, "vs" and "or" always part machines, and "+" never does.

    "And" parts machines where it closes the list, which `notes` is told of if they could share a PC.
    Between two cards elsewhere, as in "3090 and 3060 vs 5090", it joins them.
    A list far past the limit is only split.
    """
    texts = [text for item in items or () for line in re.split("[;\n]", item) for text in _VERSUS.split(line)]
    lines = [parts for text in texts if (parts := listed([text]))]
    if sum(1 + len(_LINK.findall(part)) for parts in lines for part in parts) > 2 * MAX_LISTED:
        return [part for parts in lines for part in parts]
    machines, notes = list[str](), [] if notes is None else notes
    for parts in lines:
        pieces: list[str] = []
        before, _, last = parts[-1].rpartition(" and ")
        if len(parts) > 1 and before and _role(last, names) == "cpu":  # it ends a list, as a comma would
            parts[-1:] = [before, last]
        for place, part in enumerate(parts, 1):
            closes_list = len(lines) == 1 and place == len(parts)
            pieces += _unlinked(_LIST_WORDS.sub("", part), names, not closes_list, notes)
        if machines:
            pieces[0] = _variant(machines[-1], pieces[0], names) or pieces[0]
        machines += _machines(pieces, names)
    return machines
