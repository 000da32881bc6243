"""Tells what a person wrote from what a program printed, and which lines hold a speed."""

import re

RATE_UNIT = (
    r"(?:(?:tokens?|toks?|tkns?|tks?|t)(?: ?/ ?|[ -]per[ -])(?:seconds?|secs?|s)|t(?:ok|k)?ps"
    r"|tokens? (?:a|each|every) second|tokens? (?:pro|par|por) se[ck]\w{0,6})(?![a-z])"
)
MAX_LINE_CHARS = 4_000  # of a paragraph; the rest of a longer line is only searched for speeds

_NAMES_RATE = re.compile(rf"(?<![a-z]){RATE_UNIT}", re.IGNORECASE)
_SPEED = re.compile(
    rf"\d(?:k|\+|-?ish)? {{0,9}}+-?(?:(?:output|input|prompt|generated|gen|pp|tg) )?{RATE_UNIT}"
    r"|\d ?(?:m?s|secs?|seconds?) ?(?:/|per) ?tok"
    rf"|(?<![a-z]){RATE_UNIT}[^\d\n:=|]{{0,12}}+[:=|][ \t\"~]{{0,80}}+\d"
    r"|(?:tokens?_per_sec(?:ond)?|(?:prompt|predicted)_per_second|tok_s|avg_ts|tokSOut|output_throughput)\"?"
    r" ?[:=][ \"]{0,9}+\d|(?<![\w-])(?:pp|tg) ?\d{1,7}\b(?: ?@ ?d\d{1,7})?[ |:=\t]{1,40}+\d{1,7}[.,]\d",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    r"(?<![\w-])(?:(?:pp|tg)\d{0,7} ?[:=] ?|(?:tg|(?:decode|generation) speed):? )~?\d|\d ?tg\b"
    r"|\bpp\d{2,7} ~?\d{1,7}[,;/ ]{1,3}tg\d{2,7} ~?\d",
    re.IGNORECASE,
)
_SPEED_HINT = re.compile(
    r"/ ?[st]|per.?(?:s|tok)|[tk]ps|tg|pp ?[\d:=]|_ts|tok_?s|speed|throughput|tokens? \w++ se"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bvs\.)(?<!\bca\.)(?<!approx\.)(?<!e\.g\.) ++(?=\S)")
_OPEN_END = re.compile(r" (?:the|an?|my|on|with|of|at|and|to|about|around|gets?|is|per) ?$")
_SOMEONE_ELSE = re.compile(
    r"\b(?:friend|buddy|colleague|coworker|brother|sister|wife|husband|some(?:one|body)|people|others|he"
    r"|she|they|his|her|their|(?:other|another|old|work) (?:machine|rig|box|pc|card|gpu|laptop|desktop)"
    r"|my laptop)\b",
    re.IGNORECASE,
)
_MARKS = " \t#*->\u2022`_\"'(\u201c"
_PRINTED = re.compile(
    r"^(?:[$%{}\]|+=/\\]|~/|\[(?!\d\d?:\d\d(?: [AP]M)?\]|[A-Z][a-z]{2,12}\] )"
    r"|\.[/\\]|PS[ >]|[A-Z]:\\|\S{1,60}@\S{1,60}[:$ ]|\"\w{1,60}\":"  # shells, JSON, tables
    r"|[a-z]\w{0,30}_\w{0,40}:|(?:main|srv|slot|load|init|build|system|warning|error|sampler"
    r"|generate)\b ?[ :]"
    r"(?:(?<=:)| |\w{1,30}_)|(?:INFO|WARN(?:ING)?|ERROR|DEBUG|Input|Output)[: ](?![a-z]{3}))"
    r"|\d\d:\d\d:\d\d|\d\.\d\d\.\d{3}\.\d{3}|\w_\w{1,40} {0,30}= ?\S|<\||\{[{%]|\t.*\t|\|.*\|"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]{1,30}(?:['\u2019-][^\W\d_]{1,20})?[.,:;!?)]{0,3}")
_COMMON_WORD = re.compile(
    r"\b(?:i|my|mine|me|we|our|the|an?|and|on|with|here|is|this|that|same|thanks|edit|update|wrote|said|reply"
    r"|replied|commented|ago)\b",
    re.IGNORECASE,
)


def sentences_in(line: str) -> list[str]:
    return _SENTENCE_END.split(line[:MAX_LINE_CHARS])


def goes_on(line: str, following: str) -> bool:
    """Whether a mail program seems to have broken a sentence between these lines."""
    is_cut = _OPEN_END.search(line[-12:]) or (line[-1:].isdigit() and _NAMES_RATE.match(following))
    return bool(is_cut and following.strip()) and is_prose(line) and not is_printed(following)


def is_of_another(sentence: str) -> bool:
    """Whether a sentence speaks of another person or another machine."""
    return bool(_SOMEONE_ELSE.search(sentence))


def names_rate(text: str) -> bool:
    return bool(_NAMES_RATE.search(text))


def holds_speed(line: str) -> bool:
    return bool(_SPEED_HINT.search(line.lower()) and (_SPEED.search(line) or _LABELLED.search(line)))


def is_printed(line: str) -> bool:
    """Whether a line has the marks of a log, a shell, a table or JSON."""
    return bool(_PRINTED.search(line[:400].strip()))


def is_prose(line: str) -> bool:
    """Whether a line reads as a sentence, a caption or a heading."""
    text = line[:400].strip()
    if not text or is_printed(text):
        return False
    words = text.strip(_MARKS).split()
    plain = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    if text.startswith("#"):
        return True
    has_small_word = any(word.islower() and word.rstrip(":.!?,").isalpha() for word in words)
    if plain > 1 and not has_small_word and not _COMMON_WORD.search(text):
        return False  # programs title their tables in capitals
    if text.endswith((":", "\uff1a")) and plain:
        return True
    if "  " in text.replace(".  ", "") or not plain:
        return False
    is_sentence = text.endswith((".", "!", "?", "\u3002")) and not text.endswith("..")
    return is_sentence or bool(_COMMON_WORD.search(text)) or (plain >= 4 and plain > 0.8 * len(words))
