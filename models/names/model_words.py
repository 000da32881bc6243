"""Breaks a model's name into words, version numbers and sizes."""

import re
from typing import NamedTuple

from tokcast.models.names.lineage import JOINED, SPELLINGS

_TOKEN = re.compile(
    r"(?P<size>(?:\d{1,3}x|(?<![a-z])e)?\d{1,4}(?:\.\d{1,3})?(?:b(?![a-z]{2})|[mt](?![a-z])))"
    r"|(?P<active>(?<![ac-z])a\d{1,3}(?:\.\d{1,2})?[bm](?![a-z]))"
    r"|(?P<context>\d{1,4}k(?![a-z]))"
    r"|(?P<word>reap ?\d\d(?![\d.bm])|\d{1,3}e(?![a-z0-9])|[a-z]+)"
    r"|(?P<number>\d+(?:\.\d+(?![\d.]*b\b))*)"
)
_FILE_NOISE = re.compile(
    r"-\d{5}-of-\d{5}|\.(?:gguf|safetensors|llamafile|bin)\b(?:\.part\d+of\d+)?|\bi1\b"
    r"| \(\d\)(?=\.gguf)|\.(?:part|incomplete|crdownload)$"  # what a browser adds to a download
)
_SPACED_SIZE = re.compile(r"(?<=\d) ?billion\b|(?<=\d) b\b")
_BILLIONS = {"m": 0.001, "b": 1.0, "t": 1000.0}
_UNDERSCORE_POINT = re.compile(r"(?<=\d)_(?=\d(?![\db]|\.\d))|(?<=[-_ ]\d)_(?=\db)(?=.*-)|(?<=-\d)_(?=\db)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d(?!\d))")
_DASH_POINT = re.compile(r"(?<![\d.])(\d)[-p ](\d)(?![\d.a-z])")  # llama-3-1-8b, llama-v3p1-8b
_SHORT_LLAMA = re.compile(r"(?<![a-z\d])l(?=[23](?:\.[123])? )")  # L3.3-70B
_VISION = re.compile(r"(?<=\d)v\b")  # GLM-4.5V


class Token(NamedTuple):
    kind: str  # size | active | context | word | number
    text: str


class Reading(NamedTuple):
    """A name as seen from one family's word in it."""

    family: str
    version: str | None
    size: str | None
    active: str | None
    words: frozenset[str]
    date: str | None = None  # the 2512 of Mistral-Large-2512


def tokenise(name: str) -> list[Token]:
    """`name` is folded, and has had its quant taken out."""
    name = _SPACED_SIZE.sub("b", _FILE_NOISE.sub(" ", name))
    if "_" in name:
        name = _UNDERSCORE_POINT.sub(".", name)
    name = _DECIMAL_COMMA.sub(".", name)
    name = _DASH_POINT.sub(r"\1.\2", name).replace("-", " ").replace("bx", "b ")
    name = _VISION.sub(" vision", _SHORT_LLAMA.sub("llama", name))
    tokens: list[Token] = []
    for found in _TOKEN.finditer(name):
        text = found[0].replace(" ", "")
        if tokens and (tokens[-1].text, text) in JOINED:
            tokens[-1] = Token("word", tokens[-1].text + text)
        elif text in SPELLINGS:
            tokens += (Token("word", word) for word in SPELLINGS[text])
        else:
            tokens.append(Token(found.lastgroup or "", text))
    return tokens


def read(tokens: list[Token], at: int, skippable: frozenset[str]) -> Reading:
    """Read from the family's word at `at`, or from no family at -1."""
    where = version_at(tokens, at, skippable) if at >= 0 else None
    family = tokens[at].text if at >= 0 else ""
    size = active = None
    words = set()
    for kind, text in tokens[at + 1 :] + tokens[: at + 1]:
        if kind == "word":
            words.add(text)
        elif kind == "size" and text != "1m":  # 1M is a context length
            size = size or text
        elif kind == "active":
            active = active or text
        elif text.startswith("0."):  # Mistral 7B's v0.3 follows its size
            words.add(f"v{text}")
    if size is None and at >= 0:
        size = _size_without_unit(tokens[(where or at) + 1 :], skippable)
    version = tokens[where].text.removesuffix(".0") if where else None
    return Reading(family, version, size, active, frozenset(words - {family, "v"}), date_in(tokens))


def date_in(tokens: list[Token]) -> str | None:
    return next(
        (text for kind, text in tokens if kind == "number" and len(text) == 4 and text.isdigit()), None
    )


def _size_without_unit(rest: list[Token], skippable: frozenset[str]) -> str | None:
    """The last number in `gpt-oss 120` or `llama 3 70`."""
    left = [text for kind, text in rest if kind != "active" and text not in skippable]
    return f"{left[0]}b" if len(left) == 1 and re.fullmatch(r"[1-9]\d{0,2}", left[0]) else None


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
    parts = re.split(r"[/\\]|%2f", name.replace("?show_file_info=", "/").partition("?")[0])
    return [part.rpartition("--")[2] for part in reversed(parts) if part]
