"""Type-ahead search and suggestions. Nothing here ever resolves a name."""

import re
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from tokcast.models.names.text import fold

Item = TypeVar("Item")

_WORD = re.compile(r"[a-z]+|\d+(?:\.\d+)?")
_MAX_QUERY_WORDS = 16
_SHORTLIST = 24
_MIN_SIMILARITY = 48  # the mean of three scores out of 100; under this, matches look random


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class SearchIndex(Generic[Item]):
    """`items` come in the order to show them. `describe` gives an item's name, and other words for it."""

    def __init__(self, items: Iterable[Item], describe: Callable[[Item], tuple[str, str]]) -> None:
        self._items = list(items)
        described = [describe(item) for item in self._items]
        self._names = [" ".join(_words(name)) for name, _ in described]
        self._texts = [f" {' '.join(_words(' '.join(texts)))} " for texts in described]

    def search(self, query: str) -> list[Item]:
        """Items with a word that starts with each word of the query, whole words first."""
        words = _words(query)[:_MAX_QUERY_WORDS]
        if not words:
            return [] if query.strip() else list(self._items)
        phrase = " ".join(words)
        starts = [f" {word}" for word in words]
        ranked = [
            (
                name != phrase,
                f" {phrase}" not in f" {name}",
                f" {phrase}" not in text,
                sum(f"{start} " not in text for start in starts),
                at,
            )
            for at, (name, text) in enumerate(zip(self._names, self._texts, strict=True))
            if all(start in text for start in starts)
        ]
        return [self._items[rank[-1]] for rank in sorted(ranked)]

    def similar(self, query: str, limit: int) -> list[Item]:
        """The items whose names look most like a query that may be misspelt."""
        from rapidfuzz import fuzz, process

        phrase = " ".join(_words(query)[:_MAX_QUERY_WORDS])

        def similarity(at: int) -> float:
            name, text = self._names[at], self._texts[at]
            scores = (
                fuzz.ratio(phrase, name),
                fuzz.partial_ratio(phrase, name),
                fuzz.token_set_ratio(phrase, text),
            )
            return sum(scores) / len(scores)

        # The cheapest score makes a shortlist, so that a batch of unknown names stays fast.
        shortlist = {
            at
            for choices in (self._names, self._texts)
            for _, _, at in process.extract(phrase, choices, scorer=fuzz.ratio, limit=_SHORTLIST)
        }
        best = sorted((-similarity(at), at) for at in shortlist)[:limit]
        return [self._items[at] for score, at in best if -score >= _MIN_SIMILARITY]
