"""Units, and the arithmetic that lets one formula serve a single request and an array of them."""

from typing import Any, TypeAlias

import numpy as np

MIB = 2**20
GIB = 2**30

# A float for one request, or a numpy array with one element a request.
Num: TypeAlias = Any
_ARRAY = np.ndarray


def larger(a: Num, b: Num) -> Num:
    if type(a) is _ARRAY or type(b) is _ARRAY:
        return np.maximum(a, b)
    return a if a > b else b


def smaller(a: Num, b: Num) -> Num:
    if type(a) is _ARRAY or type(b) is _ARRAY:
        return np.minimum(a, b)
    return a if a < b else b


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step
