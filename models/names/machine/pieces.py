"""Cuts a machine's description into pieces. Every word is in exactly one, so none can be lost."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from tokcast.models import systems
from tokcast.models.names import apple, cpus, device_aliases, ram
from tokcast.models.names.device_words import DEVICE_INDEX, DRIVER_NOISE, LSPCI_LIST, SHARE
from tokcast.models.names.machine import words
from tokcast.models.names.products import INSTANCE, Product, products
from tokcast.models.names.text import MAX_CHARS, PUNCTUATION, any_of

_TAKEN = "\0"
FOREIGN = "\1"  # stands for a letter of another script
_NOT_WITHIN_A_WORD = r"(?!(?<=[a-z\u0400-\u04ff])[a-z\u0400-\u04ff])"  # Chinese and Japanese have no spaces
_PIECES_OF = re.compile(r"\b(\d) ?(?:\u679a|\u5f20|\u0448\u0442\b)")  # Japanese, Chinese and Russian
_DECIMAL_COMMA = re.compile(r"(?<![\w.,])(\d\d?|12\d),(?=\d ?[gt]i?b)", re.I)
_MARKS = re.compile(r"\((?:r|tm)\)-?", re.I)
# A Ryzen 5600G has no 5,600 GB, and `3090 Tb` is a slip.
_AMOUNT = (
    r"(?:(?:\d{1,3}|(?!\d0[5-9]0)[1-4]\d{3}(?!g\b))(?:\.\d{1,4})?[ -]?(?:gi?b|gigs?|gigabytes?|go|g)"
    r"|\d{1,2}(?:\.\d{1,4})?[ -]?ti?b|\d{1,6}(?:\.\d{1,4})?[ -]?mi?b)(?![a-z\d]|\.\d|/s)"
)
_KIT = rf"\d{{1,2}} ?[x*] ?{_AMOUNT}"
_TIMES = r" ?[x*] ?\d{1,2}(?![\w.]| ?[a-z]*\d| (?:nvidia|geforce|rtx|gtx|rx|radeon|tesla))"
_WITHOUT_UNIT = any_of(  # 16/512, 64+2T
    r"(?:8|16|18|24|32|36|48|64|96|128)(?=[/+](?:256|512|\0))", r"(?<=[\d\0][/+])(?:256|512)", "[1248]t"
)
_BEFORE_A_COUNT = any_of(r"(?<![a-z\d])x ?", r"(?:(?<=\d\d)|(?<=\d[a-z]))x(?=[2-9]\b)", r"\* ?", r"(?<=\d):")
_COUNT_IN_WORDS = any_of(*words.COUNT_WORDS, r"\d{1,2}(?=[ -](?:gpus|cards|way|nodes|sockets?|of)\b)")
_SPLIT_WORD = any_of(  # MI 50, A-100, Max-Q
    r"(?<![a-z\d])(?:mi|mx|[bhlpv])[ -]\d{2,4}[a-z]?\b",
    r"\ba[ -](?:[1348]0{1,2}|\d[05]00)\b",
    r"max[ -]q\b|pci-e",
)
_WORD = re.compile(rf"[a-z\d]+(?:\.\d+)*|{FOREIGN}+")
_PLAIN_CARD = re.compile(r"(?:nvidia |geforce )*(?:(?:rtx|gtx) ?)?[1-5]0[5-9]0(?: ti)?(?: super)?")
_APPLE_WORD = re.compile(r"mac|apple|mb[ap]|ipad")
_MODEL_NUMBER = re.compile(r"\d{4}|[a-z]\d\d|\bm[13-9]\b")
_M2_DRIVE = re.compile(
    r"\bm2(?= (?:ssd|nvme))|(?<=nvme )m2\b|(?:(?<=tb )|(?<=\d{3}gb ))m2\b(?! (?:pro|max|ultra))"
)


class Piece(NamedTuple):
    kind: str
    start: int
    end: int
    text: str  # in lower case


def tidy(text: str) -> str:
    """The text that pieces index. It keeps its case, so that messages can quote it."""
    text = text[:MAX_CHARS].replace(_TAKEN, " ").replace(FOREIGN, " ")
    if not text.isascii():
        text = _PIECES_OF.sub(r"x\1", unicodedata.normalize("NFKC", text.translate(PUNCTUATION)))
    text = _translations().sub(lambda found: f" {found.lastgroup} ", text)
    text = _DECIMAL_COMMA.sub(r"\1.", _MARKS.sub(" ", text))
    return "; ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())[:MAX_CHARS]


@cache
def _translations() -> re.Pattern[str]:
    groups = any_of(*(f"(?P<{english}>{foreign})" for english, foreign in words.TRANSLATIONS.items()))
    return re.compile(f"{_NOT_WITHIN_A_WORD}{groups}{_NOT_WITHIN_A_WORD}", re.I)


def _ascii(character: str) -> str:
    """One character for one, so that places stay the same."""
    plain = unicodedata.normalize("NFD", character)[0]
    return plain if plain.isascii() else FOREIGN if character.isalpha() else "?"


def _whole(pattern: str) -> str:
    return rf"(?<![a-z\d])(?:{pattern})(?![a-z\d])"


def _loose(pattern: str) -> str:
    return pattern.replace(" ", "[ -]?")


@cache
def _rules() -> list[tuple[str, re.Pattern[str]]]:
    """Each takes its matches out of the text in turn, so a narrow rule comes before a wide one."""
    screen = r"(?: \(?1[3-6](?![\d.\"]|[ -]?(?:g|c|in|x|/)))?"
    product = any_of(*(_loose(each.pattern) for each in products()))
    platform = f"(?:amd )?(?:radeon |ryzen[ -]?)?(?:ai[ -]?)?(?:{device_aliases.PLATFORMS.pattern})"
    rules = [
        ("card", LSPCI_LIST),
        ("comma", DEVICE_INDEX),
        ("noise", DRIVER_NOISE),
        ("noise", r"(?<![a-z\d.])[\d.]+ ?[mg]ib ?/ ?(?=[\d.]+ ?[mg]ib)"),  # in use, of a total
        ("instance", _whole(INSTANCE)),
        ("share", SHARE),
        *((name, _whole(f"(?:{system}){words.SYSTEM_VERSION}")) for name, system in systems.PATTERNS.items()),
        ("chip", _whole(device_aliases.RTX_SPARK)),
        ("product", _whole(rf"{product}(?:\d\d?,\d\d?|s?{screen})")),
        ("desktop", _whole(words.DESKTOPS)),
        ("laptop", _whole(words.LAPTOPS)),
        ("screen", rf"(?<![a-z\d.]){words.SCREEN}"),
        ("chip", _whole(f"{platform}s?")),
        ("apple", rf"(?<!tesla )(?<!quadro )(?:{apple.CHIP})(?: extreme)?|(?<=apple )a\d\d\b"),
        ("cpu", _whole(rf"(?:snapdragon )?(?:{device_aliases.PROCESSORS.pattern})(?: plus|\+(?!\w))?")),
        ("cpu", _whole(cpus.PHRASE)),
        ("own_gpu", _whole(r"(?:w/|with) radeon(?: \w+){0,2} (?:graphics|gfx)|w/ radeon \d{3}m")),
        ("cpu_only", _whole(r"cpu[ -]only|no gpu|without (?:a )?gpu")),
        ("ram_detail", _whole(ram.DETAIL)),
        ("cores", _whole(apple.CORE_COUNTS)),
        ("either", _whole(r"vs|versus|or|instead of|(?<=\d )to(?= (?:an? )?(?:rtx|rx|\d{4}))")),
        ("noise", _whole(words.NOISE)),
        ("several", _whole(words.SEVERAL)),
        ("watts", _whole(r"\d{2,4} ?(?:w|watts?)(?!/)")),
        ("storage", _whole(r"m\.2|ssds?|nvme|hdds?|storage|disks?|(?:hard )?drives?(?![ -]a100)|emmc|sata")),
        ("ddr", _whole(ram.GENERATION)),
        ("ram", _whole(r"(?:system|host|cpu|unified|shared|main)[ -](?:ram|memory)|d?ram|unified")),
        ("vram", _whole(r"v-?ram|(?:video|gpu|graphics) (?:ram|memory)")),
        ("memory", _whole("memory|mem")),
        ("total", _whole("(?:in )?total|combined|pooled")),
        ("size", rf"(?<![a-z\d.]){_KIT}(?: ?\+ ?{_KIT})*"),
        ("size", rf"(?:(?<![a-z\d.])|(?<=\dti)|(?<=\dxt)){_AMOUNT}(?:{_TIMES})?"),
        ("size", r"(?<![a-z\d.])\d{1,3}gb?[x*]\d{1,2}\b"),
        ("size", _whole(_WITHOUT_UNIT)),
        ("count", r"(?<![a-z\d.])(?<!mi[ -])(?:\d{1,3}|\d{5,})(?: ?[x*]|-x-)(?!\d\b|3d|tx?\b|e\b|eon)"),
        ("count_after", rf"{_BEFORE_A_COUNT}\d{{1,3}}\b"),
        ("count_after", _whole(r"(?<=\()\d(?=\))|qty:? \d{1,2}")),
        ("count", _whole(f"{_COUNT_IN_WORDS}(?:[ -]way)?")),
        ("year", _whole(r"20[12]\d")),
        ("join", r"[+&]|\b(?:and|plus)\b"),
        ("comma", r"\bw/|\bwith\b(?! max)|[,;|/]|(?<= )[-?](?= )|\.(?= )"),
        ("word", _SPLIT_WORD),
        ("word", _WORD.pattern),
    ]
    return [(kind, re.compile(pattern)) for kind, pattern in rules]


def cut(tidied: str, entries: Callable[[str], Iterable[str]]) -> list[Piece]:
    """`entries` gives the catalogue's names in a text that must be taken whole, longest first."""
    rest = (tidied if tidied.isascii() else "".join(map(_ascii, tidied))).lower()
    pieces: list[Piece] = []

    def take(kind: str, pattern: re.Pattern[str]) -> None:
        nonlocal rest
        for found in list(pattern.finditer(rest)):
            start, end = found.span()
            pieces.append(Piece(kind, start, end, found[0]))
            rest = rest[:start] + _TAKEN * (end - start) + rest[end:]

    for name in entries(rest):
        take("entry", re.compile(_whole(re.escape(name))))
    rest = rest.replace("_", " ")
    if _MODEL_NUMBER.search(rest) and not _APPLE_WORD.search(rest):  # beside another chip, M2 may be M.2
        take("storage", _M2_DRIVE)
    # Compiling the rules takes about 25 ms of a command's start, and the commonest names need none of them.
    for kind, pattern in [("word", _WORD)] if _PLAIN_CARD.fullmatch(rest) else _rules():
        take(kind, pattern)
    return sorted(pieces, key=lambda piece: piece.start)


def product_in(piece: Piece) -> Product:
    return next(
        each for each in products() if re.match(rf"(?:{_loose(each.pattern)})s?(?![a-z])", piece.text)
    )
