"""Evaluates LightGBM's text models with numpy, so that serving does not load LightGBM."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokcast.models.errors import ArtifactError


class Forest:
    """A sum of regression trees with numeric splits and no missing values."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        """`columns` names the columns of the rows to predict; the trees may use any of them."""
        header, *blocks = text.partition("end of trees")[0].split("\nTree=")
        column_of = [columns.index(name) for name in _fields(header)["feature_names"].split()]
        features: list[int] = []
        thresholds: list[float] = []
        children: list[int] = []
        values: list[float] = []
        roots, self._depth = [], 0
        for tree in map(_fields, blocks):
            if tree.get("num_cat", "0") != "0":
                raise ArtifactError("The trees have categorical splits, which this release cannot read.")
            leaves = [float(value) for value in tree["leaf_value"].split()]
            root, splits = len(values), len(leaves) - 1
            roots.append(root)
            pairs = list(
                zip(map(int, tree["left_child"].split()), map(int, tree["right_child"].split()), strict=True)
            )
            depths = [1] * splits
            for node, pair in enumerate(pairs[:splits]):
                for child in pair:
                    children.append(root + (child if child >= 0 else splits + ~child))
                    if child >= 0:
                        depths[child] = depths[node] + 1
            self._depth = max([self._depth, *depths])
            # A leaf leads to itself, so every tree can take the same number of steps.
            children += [root + splits + leaf for leaf in range(len(leaves)) for _ in range(2)]
            features += [column_of[int(index)] for index in tree["split_feature"].split()[:splits]] + [
                0
            ] * len(leaves)
            thresholds += [*map(float, tree["threshold"].split()[:splits]), *[0.0] * len(leaves)]
            values += [0.0] * splits + leaves
        self._roots = np.array(roots, dtype=np.intp)
        self._features, self._children = np.array(features, dtype=np.intp), np.array(children, dtype=np.intp)
        self._thresholds, self._values = np.array(thresholds), np.array(values)
        self._tops = roots
        self._nodes = list(zip(features, thresholds, children[::2], children[1::2], values, strict=True))

    def predict_one(self, row: Sequence[float]) -> float:
        total, nodes = 0.0, self._nodes
        for node in self._tops:
            feature, threshold, left, right, value = nodes[node]
            while left != right:
                feature, threshold, left, right, value = nodes[right if row[feature] > threshold else left]
            total += value
        return total

    def predict(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        flat = rows.ravel()
        starts = np.arange(0, flat.size, rows.shape[1])[:, None]
        nodes = self._roots[None, :]
        for _ in range(max(self._depth, 1)):
            right = flat.take(starts + self._features.take(nodes)) > self._thresholds.take(nodes)
            nodes = self._children.take(2 * nodes + right)
        total: NDArray[np.float64] = self._values.take(nodes).sum(axis=1)
        return total


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}
