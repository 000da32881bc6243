"""Finds where a sentence names a model, a quant or a machine. The names are resolved later, as typed."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.catalogue.ollama_library import library
from tokcast.models.names import lineage
from tokcast.models.names.machine.words import COUNT_WORDS
from tokcast.models.names.quants import split_quant
from tokcast.models.names.text import word_set

MASK = "\0"  # stands in for each character that has been read

_WORD = re.compile(r"(?i:max\+|r\+)|\d(?:[\w.\u00d7-]{0,200}[^\W_])?|[^\W_](?:[\w.:/\u00d7-]{0,200}[^\W_])?")
_SIZE = re.compile(r"(?:\d{1,2}x|e)?\d{1,4}(?:\.\d{1,2})?b|\d{3}m")
_SIZE_IN_NAME = re.compile(r"[a-z][\w./]*[-_:](?:[\w.]+[-_])*?(?:\dx|e)?\d{1,4}(?:\.\d)?b(?![a-z])")
_VERSION = re.compile(r"[rkmv]?\d{1,2}(?:\.\d{1,2})?[nv]?(?:-[\w.-]+)?|r\+?|a")
_AFTER_SIZE = re.compile(
    r"a\d{1,2}(?:\.\d)?b|\d{1,3}e|v\d\.\d|2[3-9](?:0[1-9]|1[0-2])|instruct|thinking|coder|qat"
)
_PROGRAMS = re.compile(r"llama[-_.]?(?:cpp|server|bench|cli|file|swap|batched|sweep)")
# Families whose name is an everyday word too.
_EVERYDAY = word_set("command step seed north solar opt muse dots all open stable smart reader deep code hy")
_NOT_NAMES = word_set("with this that some most even also only dense model small large just runs from")
_QUANT_HINT = re.compile(r"\d|awq|gptq|dwq")

_CARD_NUMBER = re.compile(r"(?:[1-5]0[5-9]0|16[56]0)(?:ti|s|super|m)?|\d{4}(?:xtx?|gre|x3d)")
_COUNTED = re.compile(r"\d{1,2}[x\u00d7](?=.)|(?<=\d)[x\u00d7]\d$")
_COUNT = re.compile(r"\d{1,2}[x\u00d7]|[x\u00d7]\d{1,2}")
_MEMORY = re.compile(r"\d{1,4}g(?:i?b)?|(?:lp)?ddr\dx?(?:-\d{4})?|\d{1,3}-?(?:core|c)s?|\d{1,2}-inch")
_LINES = word_set("rtx gtx rx radeon geforce quadro tesla instinct arc epyc xeon ryzen threadripper")
_PRODUCTS = word_set(
    "macbook mbp imac mac titan jetson snapdragon raspberry dgx halo deck epyc xeon threadripper"
)
_BEGINNINGS = word_set("nvidia amd intel apple strix steam core") | _LINES
_ENDINGS = word_set(
    "ti super xt xtx gre pro max ultra plus laptop mobile ada blackwell studio mini air spark pi ai hx "
    "sxm pcie nvl vii xp orin nano agx thor elite gold platinum silver workstation max-q gb gib ram vram d"
)
_NOT_CHIPS = word_set("r1 v2 v3 v4 a2 p1 gddr6 gddr6x")
_HOSTS = re.compile(
    r"ryzen|epyc|xeon|threadripper|core i|\bi[3579]\b|\d{4,5}(?:x|x3d|kf?)\b|ddr\d|\bram\b", re.I
)
_APPLE = re.compile(r"mac|mbp|\bm\d\b", re.IGNORECASE)
_LAPTOP = re.compile(r"\b(?:laptop|notebook)\b", re.IGNORECASE)
_GEFORCE = re.compile(r"(?:rtx ?)?[2-5]0[5-9]0(?: ?ti)?", re.IGNORECASE)
_JOINER = re.compile(r" ?(?:,|\(|/|with|w/|and|&|plus|on|in)? ?(?:an? |the |my )?", re.IGNORECASE)
_PLUS = re.compile(r" ?(?:\+|plus) ?(?:an? )?", re.IGNORECASE)
_RATE_LABEL = re.compile(r"\b(?:pp|tg|prefill)\d{0,7}\W{0,3}$", re.IGNORECASE)
_LABEL_GAP = re.compile(r"(?:[ ,:(/@*\u2022-]|\b(?:on|with|an?|my)\b)*+", re.IGNORECASE)
_LABEL_END = re.compile(r"\)?[:,]? ++(?!\||t/s|tok)")  # not a container's name, nor a rate
_MAX_LABEL_CHARS = 100


class Mention(NamedTuple):
    start: int
    end: int
    kind: str  # a request field
    value: object


class _Word(NamedTuple):
    start: int
    end: int
    text: str  # in lower case
    follows: bool  # one space parts it from the word before


class _Vocabulary(NamedTuple):
    families: frozenset[str]
    model_words: frozenset[str]
    chips: frozenset[str]


@cache
def _vocabulary() -> _Vocabulary:
    catalogue = shipped_catalogue()
    names = [*catalogue.models, *library(), *lineage.SPELLINGS]
    families = frozenset(stem[0] for name in names if (stem := re.match("[a-z]{2,}", name)))
    words = {word for name in catalogue.models for word in re.findall("[a-z]{3,}", name)}
    labels = (
        word for device in catalogue.devices.values() for word in re.findall(r"\w+", device.name.lower())
    )
    chips = frozenset(word for word in labels if re.fullmatch(r"[a-z]{1,2}\d\w*|\d{3,5}[a-z]\w*", word))
    model_words = frozenset(words | lineage.TIERS | lineage.USES | {"distill", "instruct"})
    return _Vocabulary(families, model_words, chips - _NOT_CHIPS)


def masked(text: str, mentions: list[Mention]) -> str:
    characters = list(text)
    for mention in mentions:
        characters[mention.start : mention.end] = MASK * (mention.end - mention.start)
    return "".join(characters)


def distinct(mentions: Sequence[Mention]) -> dict[str, Any]:
    """`3090` after `RTX 3090` is the same card."""
    values: dict[str, Any] = {}
    for mention in mentions:
        key = str(mention.value).lower()
        if not any(other == key or other.endswith(f" {key}") for other in values):
            values[key] = mention.value
    return values


def names_in(text: str) -> list[Mention]:
    """In the order of the text."""
    found: list[Mention] = []
    for find in (_models, _quants, _machines):
        new = list(find(text, _words(text)))
        found += new
        text = masked(text, new) if new else text
    machines = [mention for mention in found if mention.kind == "device"]
    if len(machines) == 1 and _LAPTOP.search(text) and _GEFORCE.fullmatch(str(machines[0].value)):
        found[found.index(machines[0])] = machines[0]._replace(value=f"{machines[0].value} Laptop")
    return sorted(found)


def is_processor(machine: str) -> bool:
    """Whether a machine's name is only a CPU's, of a kind that usually hosts a card."""
    parts = re.split(r", | \+ ", machine)
    return all(map(_HOSTS.search, parts)) and not re.search(r"(?i)\bai\b|mac|\bm\d|[rg]tx|radeon", machine)


def leading_names(line: str) -> list[Mention]:
    """Those with which someone labelled a line of output: `RTX 3090, Qwen3 8B: eval rate ...`."""
    names: list[Mention] = []
    for name in names_in(line[:_MAX_LABEL_CHARS]):
        if not _LABEL_GAP.fullmatch(line, names[-1].end if names else 0, name.start):
            break
        names.append(name)
    return names if names and _LABEL_END.match(line, names[-1].end) else []


def _words(text: str) -> list[_Word]:
    words: list[_Word] = []
    for word in _WORD.finditer(text):
        follows = bool(words) and text[words[-1].end : word.start()] == " "
        words.append(_Word(word.start(), word.end(), word[0].lower(), follows))
    return words


def _models(text: str, words: list[_Word]) -> Iterator[Mention]:
    known, index = _vocabulary(), 0
    while index < len(words):
        first = last = index
        word = words[index].text
        stem = re.match("[a-z]*", word.rpartition("/")[2].removeprefix("meta-"))
        is_family = bool(stem and stem[0] in known.families and not _PROGRAMS.match(word))
        if is_family or word.endswith((".gguf", ":latest")) or _SIZE_IN_NAME.match(word):
            last = _end_of_model(words, index, known)
            has_size = any(_is_sized(each.text) for each in words[first : last + 1])
            if not has_size and words[first].follows and _SIZE.fullmatch(words[first - 1].text):
                first, has_size = first - 1, True  # "the 70B Llama 3.3"
            is_everyday = word in _EVERYDAY and not (last > first and words[index + 1].text in "r+a")
            if has_size or not (is_everyday or (first == last and word in ("llama", "gpt"))):
                yield Mention(
                    words[first].start, words[last].end, "model", _spelled(text, words, first, last)
                )
        elif _SIZE.fullmatch(word) and word.endswith("b") and not _starts_model(words, index + 1, known):
            last = _end_of_model(words, index, known)
            if words[index].follows and _is_proper_name(text, words[index - 1], known):
                first -= 1  # a fine-tune: "Cydonia 24B"
            yield Mention(words[first].start, words[last].end, "model", _spelled(text, words, first, last))
        index = last + 1


def _spelled(text: str, words: list[_Word], first: int, last: int) -> str:
    """With a leading size moved to where names have it."""
    name = text[words[first].start : words[last].end]
    if (
        first < last
        and _SIZE.fullmatch(words[first].text)
        and not _AFTER_SIZE.fullmatch(words[first + 1].text)
    ):
        size, _, family = name.partition(" ")
        return f"{family} {size}"
    return name


def _starts_model(words: list[_Word], index: int, known: _Vocabulary) -> bool:
    if index >= len(words) or not words[index].follows:
        return False
    stem = re.match("[a-z]*", words[index].text)
    return bool(stem and stem[0] in known.families - _EVERYDAY)


def _is_proper_name(text: str, word: _Word, known: _Vocabulary) -> bool:
    if word.text in _NOT_NAMES or word.text.endswith(("ed", "ing")):
        return False
    is_hardware = word.text in _ENDINGS | _PRODUCTS or word.text in known.chips
    return text[word.start].isupper() and len(word.text) > 3 and not is_hardware and not _is_quant(word.text)


def _is_sized(word: str) -> bool:
    return bool(_SIZE.fullmatch(word) or _SIZE_IN_NAME.match(word))


def _end_of_model(words: list[_Word], last: int, known: _Vocabulary) -> int:
    first, has_size = last, _is_sized(words[last].text)
    while last + 1 < min(len(words), first + 8) and words[last + 1].follows:
        word = words[last + 1].text
        is_version = _VERSION.fullmatch(word) and (word != "a" or words[last].text == "command")
        is_version = is_version and not _is_part_of_quant(words, last + 1)
        may_precede_size = is_version or word in known.model_words or _SIZE.fullmatch(word.partition("-")[0])
        if not (_AFTER_SIZE.fullmatch(word) or (may_precede_size and not has_size)):
            break
        has_size = has_size or _is_sized(word) or _is_sized(word.partition("-")[0])
        last += 1
    return last


def _is_quant(word: str) -> bool:
    if not _QUANT_HINT.search(word) or word.isdigit():
        return False
    quant, rest = split_quant(word)
    return quant is not None and not rest.strip(" -_")


def _quants(text: str, words: list[_Word]) -> Iterator[Mention]:
    """Neighbours are one name: `AWQ 4-bit`."""
    start = None
    for index, word in enumerate(words):
        if _is_part_of_quant(words, index):
            start = word.start if start is None else start
            if not (_is_part_of_quant(words, index + 1) and words[index + 1].follows):
                yield Mention(start, word.end, "quant", text[start : word.end])
                start = None


def _is_part_of_quant(words: list[_Word], index: int) -> bool:
    if index >= len(words):
        return False
    word = words[index].text
    if word in ("bit", "bits", "bpw"):
        return index > 0 and words[index].follows and words[index - 1].text[-1].isdigit()
    following = words[index + 1].text if index + 1 < len(words) else ""
    return _is_quant(word) or (word[0].isdigit() and following in ("bit", "bits", "bpw"))


def _machines(text: str, words: list[_Word]) -> Iterator[Mention]:
    """Parts that stand together are one machine: a card and its host, a Mac and its chip, or `A + B`."""
    machine: Mention | None = None
    for start, end, is_chip in _parts(text, words):
        part = text[start:end]
        if machine:
            between, so_far = text[machine.end : start], str(machine.value)
            is_mac = _APPLE.search(so_far) and _APPLE.search(part) and ("mac" in (so_far + part).lower())
            belongs = not is_chip or is_mac or bool(_HOSTS.search(part)) != bool(_HOSTS.search(so_far))
            if len(so_far) < 200 and (_PLUS.fullmatch(between) or (belongs and _JOINER.fullmatch(between))):
                joiner = " + " if _PLUS.fullmatch(between) else " " if is_mac or not is_chip else ", "
                joiner = (
                    ", " if joiner == " " and _HOSTS.search(part) and not _APPLE.search(so_far) else joiner
                )
                machine = Mention(machine.start, end, "device", f"{so_far}{joiner}{part}")
                continue
            yield machine
        machine = Mention(start, end, "device", part) if is_chip else None
    if machine:
        yield machine


def _parts(text: str, words: list[_Word]) -> Iterator[tuple[int, int, bool]]:
    """Each run of words for hardware, and whether it names a chip or only memory."""
    index = 0
    while index < len(words):
        last, is_chip = index - 1, False
        while last + 1 < min(len(words), index + 12) and (last < index or words[last + 1].follows):
            role = _role(text, words, last + 1, index, is_chip)
            if role is None:
                break
            last, is_chip = last + 1, is_chip or role == "chip"
        while last >= index and (words[last].text in COUNT_WORDS or words[last].text == "of"):
            last -= 1
        if last >= index and (is_chip or any(_is_memory(words, at) for at in range(index, last + 1))):
            yield words[index].start, words[last].end, is_chip
        index = max(index, last) + 1


def _is_memory(words: list[_Word], index: int) -> bool:
    is_unit_next = index + 1 < len(words) and words[index + 1].text in ("gb", "gib")
    return bool(_MEMORY.fullmatch(words[index].text)) or (is_unit_next and words[index].text.isdigit())


def _role(text: str, words: list[_Word], index: int, first: int, has_chip: bool) -> str | None:
    """A word's part in a machine's name that starts at `first`: a `chip`, another `word`, or none."""
    word = words[index].text
    before = [each.text for each in words[first:index]]
    following = words[index + 1].text if index + 1 < len(words) and words[index + 1].follows else ""
    if _is_chip(word):
        is_rate = word.isdigit() and _RATE_LABEL.search(
            text[max(0, words[index].start - 20) : words[index].start]
        )
        return None if is_rate else "chip"
    if _is_memory(words, index):
        return "word"
    if word[0].isdigit() and not _COUNT.fullmatch(word):
        is_numbered = not _LINES.isdisjoint(before) and not has_chip
        if len(word) > 2 and (is_numbered or following in ("xt", "xtx", "gre", "ti")):
            return "chip"
        if before[-1:] in (["epyc"], ["xeon"], ["threadripper"], ["gold"], ["platinum"], ["ryzen"], ["pi"]):
            return "word"
        is_count = not before and len(word) == 1 and (following in _LINES or _is_chip(following))
        return "word" if is_count else None
    if word in _BEGINNINGS or _COUNT.fullmatch(word) or (word in COUNT_WORDS and not before):
        return "word"
    if word == "of":
        return "word" if before and (before[-1] == "pair" or following in ("ram", "vram")) else None
    return "word" if before and word.rstrip("+") in _ENDINGS else None


def _is_chip(word: str) -> bool:
    name = _COUNTED.sub("", word)
    line = re.match(r"(?:rtx|gtx|rx|i[3579])-?(?=[a-z]?\d{3})", name)
    chips = _vocabulary().chips
    is_listed = name in _PRODUCTS or name in chips or name.removesuffix("s") in chips
    return bool(
        line or is_listed or _CARD_NUMBER.fullmatch(name) or re.fullmatch(r"m\d-?(?:pro|max|ultra)", name)
    )
