"""One-letter slips in the words that tell a family's models apart: `glm-4.7-flsh`, `phi-4-mni`."""

import re
import string
from collections.abc import Iterator, Set
from typing import NamedTuple

from tokcast.models.names import lineage
from tokcast.models.names.text import is_slip

# A run of letters, or letters with one digit in place of a letter.
_WORDS = (re.compile(r"[a-z]+", re.I), re.compile(r"(?<![a-z\d])[a-z]*\d[a-z]*(?![a-z\d.])", re.I))
_MAX_WORDS = 24


class Correction(NamedTuple):
    text: str  # the whole name, corrected
    typed: str
    meant: str


def corrections(text: str, start: int, vocabulary: Set[str]) -> Iterator[Correction]:
    """Each way in which a word from `start` on is one slip away from a word of the vocabulary."""
    meanings = sorted(word for word in vocabulary if len(word) > 1 and word.isalpha())
    for pattern in _WORDS:
        for found in list(pattern.finditer(text, start))[:_MAX_WORDS]:
            typed, before, after = found[0].lower(), text[: found.start()], text[found.end() :]
            # The v of v2 and the b of 8b belong to their numbers.
            is_affix = len(typed) == 1 and (after[:1].isdigit() or before[-1:].isdigit())
            if typed not in vocabulary and typed not in lineage.TUNINGS | lineage.LINKS and not is_affix:
                for meant in meanings:
                    is_version = typed.rstrip(string.digits) == meant  # dots.llm2 is no slip of dots.llm
                    if is_slip(typed, meant) and not is_version:
                        yield Correction(f"{before}{meant}{after}", found[0], meant)
