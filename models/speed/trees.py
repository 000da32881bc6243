"""Evaluates LightGBM's text models, so that serving does not load LightGBM.

The method is QuickScorer's (Lucchese et al., 2015). Each leaf is a bit. Between two neighbouring thresholds
of a feature the same leaves stay reachable, so one mask per feature leaves one bit set in each tree.
"""

import math
import struct
from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from itertools import compress
from operator import and_, getitem, or_

from tokcast.models.errors import ArtifactError
from tokcast.models.units import Array

_WORDS = {16: "H", 64: "Q"}  # a tree's leaves are the bits of one word, of the smallest size that holds them

_Split = tuple[float, int, int]  # a threshold, and the leaves below and above it


class Forest:
    """A sum of regression trees with numeric splits and no missing values."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        """`columns` names the columns of the rows to predict; the trees may use any of them."""
        header, *trees = map(_fields, text.partition("end of trees")[0].split("\nTree="))
        column_of = [columns.index(name) for name in header["feature_names"]]
        most_leaves = max((len(tree["leaf_value"]) for tree in trees), default=0)
        if most_leaves > max(_WORDS) or any(tree.get("num_cat", ["0"]) != ["0"] for tree in trees):
            raise ArtifactError("This release cannot read categorical splits, or trees this large.")
        word_bits = min(bits for bits in _WORDS if bits >= most_leaves)
        splits: list[list[_Split]] = [[] for _ in columns]
        self._leaves, self._values = 0, list[dict[int, float]]()
        for index, tree in enumerate(trees):
            values, shift = tree["leaf_value"], index * word_bits
            self._values.append({1 << leaf: float(value) for leaf, value in enumerate(values)})
            # LightGBM numbers a leaf as ~leaf, and a split after its parent.
            under = {~leaf: 1 << (shift + leaf) for leaf in range(len(values))}
            for node in reversed(range(len(values) - 1)):
                left, right = under[int(tree["left_child"][node])], under[int(tree["right_child"][node])]
                under[node] = left | right
                column = column_of[int(tree["split_feature"][node])]
                splits[column].append((float(tree["threshold"][node]), left, right))
            self._leaves |= ((1 << len(values)) - 1) << shift
        self._words = struct.Struct(f"<{len(trees)}{_WORDS[word_bits]}")
        self._is_used = list(map(bool, splits))
        self._thresholds = [sorted({at for at, _, _ in column}) for column in filter(None, splits)]
        self._masks = list(map(self._reachable, filter(None, splits), self._thresholds))

    def _reachable(self, splits: list[_Split], thresholds: list[float]) -> list[int]:
        """The leaves that a feature allows at a value up to each threshold, and at one past them all."""
        return [
            self._leaves & ~reduce(or_, [below if value > at else above for at, below, above in splits], 0)
            for value in [*thresholds, math.inf]
        ]

    def predict_one(self, row: Sequence[float]) -> float:
        masks = map(getitem, self._masks, map(bisect_left, self._thresholds, compress(row, self._is_used)))
        reached = reduce(and_, masks, self._leaves).to_bytes(self._words.size, "little")
        return sum(map(getitem, self._values, self._words.unpack(reached)))

    def predict(self, rows: Array) -> Array:
        import numpy as np

        return np.array(list(map(self.predict_one, rows.tolist())))


def _fields(block: str) -> dict[str, list[str]]:
    return {key: value.split() for key, _, value in (line.partition("=") for line in block.splitlines())}
