"""How well a model's name suits one catalogue entry."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.catalogue.checkpoints import references
from tokcast.models.names.lineage import USES
from tokcast.models.names.model_words import Reading, billions, date_in, read, tokenise
from tokcast.models.names.text import word_set

SAME_SIZE, NEAR_SIZE, OTHER_SIZE = range(3)

_SIZE_TOLERANCE = 0.06  # makers round, and count vision towers and MTP layers that the catalogue leaves out
_ACTIVE_TOLERANCE = 0.35  # they also differ on whether embeddings are active
_VERSION_LETTERS = word_set("k m b")  # Kimi K2, MiniMax M2, BitNet b1.58


@dataclass(frozen=True, slots=True)
class Release:
    """A catalogue entry, with its id read as any other name is."""

    shape: ModelShape
    order: int  # later rows of a family are mostly newer
    reading: Reading
    versions: frozenset[str]
    tokens: frozenset[str]  # all those of its id and its repository
    qualifiers: frozenset[str]  # the words that a full name would have
    pruning: frozenset[str]
    dates: frozenset[str] = frozenset()  # of every known release of its shape

    @classmethod
    def of(cls, shape: ModelShape, order: int) -> "Release | None":
        tokens, hf_tokens = tokenise(shape.id.lower()), tokenise(shape.hf_id.lower())
        if not tokens:
            return None
        words = frozenset(text for kind, text in tokens[1:] if kind == "word")
        reading = read(tokens, 0, words)
        # The repository may give a version that the id leaves out: granite-3 is granite-3.3.
        hf_versions = (read(hf_tokens, at, words).version for at, t in enumerate(hf_tokens) if t == tokens[0])
        return cls(
            shape,
            order,
            reading,
            frozenset(filter(None, (reading.version, *hf_versions))),
            frozenset(token.text for token in tokens + hf_tokens),
            frozenset(word for word in reading.words - _VERSION_LETTERS if word.isalpha()),
            _pruning(reading.words),
            frozenset(filter(None, (date_in(hf_tokens), *_dates()[shape.id]))),
        )


@cache
def _dates() -> dict[str, list[str | None]]:
    dates = defaultdict(list)
    for reference in references().values():
        dates[reference.shape_id].append(date_in(tokenise(reference.checkpoint.hf_repo.lower())))
    return dates


class Misfit(NamedTuple):
    """Worst faults first, so that these sort from the best match."""

    size: int
    foreign_words: int
    missing_words: int
    missing_version: bool


def size_fit(asked: Reading, release: Release) -> int:
    shape, sold = release.shape, release.reading
    if asked.active and asked.active != sold.active:
        gap_b = abs((billions(asked.active) or 0) - shape.active_params_b)
        if not shape.experts or gap_b > _ACTIVE_TOLERANCE * shape.active_params_b:
            return OTHER_SIZE
    if asked.size is None or asked.size == sold.size:
        return SAME_SIZE
    size_b = billions(asked.size)
    if size_b is None:  # Ollama writes Llama 4 Scout as 16x17b
        return SAME_SIZE if asked.size == f"{shape.experts}x{sold.size}" else OTHER_SIZE
    gap_b = abs(size_b - shape.params_b)
    if gap_b <= _SIZE_TOLERANCE * shape.params_b:
        return NEAR_SIZE if sold.size or gap_b >= 1 else SAME_SIZE
    return NEAR_SIZE if sold.size == f"e{asked.size}" else OTHER_SIZE


def misfit(asked: Reading, telling: frozenset[str], release: Release) -> Misfit | None:
    """None rules the release out. `telling` holds the name's words that tell this family's models apart."""
    size = size_fit(asked, release)
    if size == OTHER_SIZE or ("moe" in telling and not release.shape.experts):
        return None
    if (pruning := _pruning(asked.words)) != release.pruning:
        # REAP50 and REAP-139B may be one model, but only an exact size says so.
        is_named_by_size = release.pruning == {"reap"} and asked.size and size == SAME_SIZE
        if not is_named_by_size and not (pruning and release.pruning and asked.size and "reap" in pruning):
            return None
    foreign = telling - release.reading.words - {"moe"}
    if asked.size is None and foreign - USES - ({"plus"} if "reasoning" in asked.words else set()):
        return None
    missing_version = asked.version is None and release.reading.version is not None
    return Misfit(size, len(foreign), len(release.qualifiers - asked.words), missing_version)


def _pruning(words: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in words if word.startswith("reap"))
