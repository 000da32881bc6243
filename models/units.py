"""Units, and the arithmetic that lets one formula serve a single request and an array of them."""

from typing import TYPE_CHECKING, TypeAlias, Union

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MIB = 2**20
GIB = 2**30

# numpy is imported only where there are arrays: it would be a fifth of a command's start-up.
Array: TypeAlias = "NDArray[np.float64]"
Num: TypeAlias = Union[float, "Array"]  # a float for one request, or an element for each of many
_SCALAR = (float, int)


def larger(a: Num, b: Num) -> Num:
    if not isinstance(a, _SCALAR):
        return a.clip(min=b)
    if not isinstance(b, _SCALAR):
        return b.clip(min=a)
    return a if a > b else b


def smaller(a: Num, b: Num) -> Num:
    if not isinstance(a, _SCALAR):
        return a.clip(max=b)
    if not isinstance(b, _SCALAR):
        return b.clip(max=a)
    return a if a < b else b


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step
