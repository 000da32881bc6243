"""Small text helpers that every kind of name shares."""

import unicodedata
from collections.abc import Iterable

MAX_CHARS = 1000  # room for a long path
_MAX_LISTED = 6
PUNCTUATION = {**dict.fromkeys(range(0x2010, 0x2016), "-"), 0x2212: "-", 0xD7: "x", 0xAE: " ", 0x2122: " "}


def fold(text: str) -> str:
    """Lower-case ASCII with single spaces, so that pasted dashes and trade marks do not matter."""
    text = text[:MAX_CHARS]
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(PUNCTUATION))
        text = text.encode("ascii", "replace").decode()[:MAX_CHARS]
    return " ".join(text.lower().split())


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def is_slip(typed: str, meant: str) -> bool:
    """Whether one letter was added, dropped, changed, or swapped with its neighbour."""
    if typed == meant or abs(len(typed) - len(meant)) > 1:
        return False
    while typed and meant and typed[0] == meant[0]:
        typed, meant = typed[1:], meant[1:]
    swapped = typed[1::-1] + typed[2:]
    return meant in (typed[1:], swapped) or meant[1:] in (typed, typed[1:])


def quoted(text: str) -> str:
    return f'"{text.strip()[:MAX_CHARS]}"'


def worded(items: Iterable[str | float], last: str = "or") -> str:
    """`8, 16 or 24`."""
    *rest, final = (item if isinstance(item, str) else f"{item:g}" for item in items)
    return f"{', '.join(rest)} {last} {final}" if rest else final


def taken_as(text: str, entry: str, others: Iterable[str] = (), why: str = "") -> str:
    """The sentence that reports a guess."""
    listed = ", ".join(list(others)[:_MAX_LISTED])
    return (
        f"{quoted(text)} was taken to be {entry}{', ' + why if why else ''}."
        f"{' It could also be: ' + listed + '.' if listed else ''}"
    )
