"""Figures and sentences as a reader of a guide would have them."""

import re
from collections.abc import Collection, Sequence

from tokcast.app.cli.output import figure
from tokcast.app.publish.charts import Estimate
from tokcast.models.engines import ENGINES

_MOST_NAMED = 4
_FIELD = re.compile(r"`([a-z]\w*)(?:=[^`]+)?`")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z`$]|\dx )")


def tps(number: float) -> str:
    return figure(number, 3 if number >= 99.5 else 2)


def speed(estimate: Estimate | None) -> str:
    return tps(estimate.value) if estimate else "-"


def span(estimate: Estimate | None) -> str:
    return f"{tps(estimate.low)}-{tps(estimate.high)}" if estimate else "-"


def about(estimate: Estimate) -> str:
    return f"about {speed(estimate)} tok/s ({span(estimate)})"


def plain(number: float) -> str:
    """For an axis: 0.25, 5, 1,500."""
    return f"{float(f'{number:.4g}'):,.10g}"


def round_wait(ms: float) -> str:
    """For an axis: 200 ms, 1.5 s, 600 s."""
    return f"{plain(ms)} ms" if 0 < ms < 1000 else f"{plain(ms / 1000)} s"


def tokens(count: float) -> str:
    """32k is 32,768."""
    return f"{count / 1024:,.0f}k" if count >= 1024 and not count % 1024 else f"{count:,.0f}"


def engine_title(engine: str) -> str:
    """As its makers write it: vLLM."""
    return ENGINES[engine].title if engine in ENGINES else engine


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def joined(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """`A, B and C`, or `A, B, C and 9 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def one_line(text: str) -> str:
    """Without control characters or text-direction overrides, which no document should hold."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(text.split())


def clipped(text: str, most_chars: int) -> str:
    return text if len(text) <= most_chars else f"{text[: most_chars - 3].rstrip()}..."


def for_readers(text: str, fields: Collection[str]) -> str:
    """Without the advice on which field to give: an article's reader has no request to change."""

    def names_field(part: str) -> bool:
        return any(name in fields for name in _FIELD.findall(part))

    if not names_field(text):
        return text
    first, *others = sentences(text)
    fact, colon, advice = first.rpartition(": ")
    if colon and names_field(advice) and advice[0].islower() and not names_field(fact):
        first = f"{fact}."
    kept = " ".join([first, *(part for part in others if not names_field(part))])
    return _FIELD.sub(lambda found: found[0].strip("`") if found[1] in fields else found[0], kept)
