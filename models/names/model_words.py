"""Breaks a model's name into words, version numbers and sizes."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"(?P<size>(?:\d{1,3}x|(?<![a-z])e)?\d{1,4}(?:\.\d{1,3})?(?:b(?![a-z]{2})|[mt](?![a-z])))"
    r"|(?P<active>(?<![ac-z])a\d{1,3}(?:\.\d{1,2})?[bm](?![a-z]))"
    r"|(?P<context>\d{1,4}k(?![a-z]))"
    r"|(?P<word>reap ?\d\d(?![\d.bm])|\d{1,3}e(?![a-z0-9])|[a-z]+)"
    r"|(?P<number>\d+(?:\.\d+(?![\d.]*b\b))*)"
)
_FILE_NOISE = re.compile(r"-\d{5}-of-\d{5}|\.(?:gguf|safetensors|llamafile|bin)\b(?:\.part\d+of\d+)?|\bi1\b")
_SPACED_SIZE = re.compile(r"(?<=\d) ?billion\b|(?<=\d) b\b")
_BILLIONS = {"m": 0.001, "b": 1.0, "t": 1000.0}
_UNDERSCORE_POINT = re.compile(r"(?<=\d)_(?=\d(?![\db]))|(?<=[-_ ]\d)_(?=\db)(?=.*-)|(?<=-\d)_(?=\db)")
_DASH_POINT = re.compile(r"(?<![\d.])(\d)[-p ](\d)(?![\d.a-z])")  # llama-3-1-8b, llama-v3p1-8b


class Token(NamedTuple):
    kind: str  # size | active | context | word | number
    text: str


def tokenise(name: str) -> list[Token]:
    """`name` is folded, and has had its quant taken out."""
    name = _SPACED_SIZE.sub("b", _FILE_NOISE.sub(" ", name))
    if "_" in name:
        name = _UNDERSCORE_POINT.sub(".", name)
    name = _DASH_POINT.sub(r"\1.\2", name).replace("-", " ").replace("bx", "b ")
    return [Token(found.lastgroup or "", found[0].replace(" ", "")) for found in _TOKEN.finditer(name)]


def billions(size: str) -> float | None:
    """The count in `8b`, `270m` or `a3b`. `8x7b` and `e4b` are labels rather than counts."""
    if "x" in size or size[0] == "e":
        return None
    return float(size[:-1].removeprefix("a")) * _BILLIONS[size[-1]]


def version_at(tokens: list[Token], start: int, skippable: frozenset[str]) -> int | None:
    """Where the version of the family at `start` stands, as in `mistral-small-3` or `kimi-k2`."""
    for at in range(start + 1, len(tokens)):
        kind, text = tokens[at]
        if kind == "number":
            is_date = "." not in text and (len(text) > 2 or text[0] == "0")
            return None if is_date else at
        if kind != "word" or (text != "v" and text not in skippable):
            break
    return None


def path_parts(name: str) -> list[str]:
    """The parts of a path, URL or repository id, last first."""
    if "/" not in name and "\\" not in name:
        return [name]
    parts = re.split(r"[/\\]", name.partition("?")[0])
    return [part.rpartition("--")[2] for part in reversed(parts) if part]
