"""What the formula writers share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _dtypes
from .._space import Space
from .._tensor import Tensor

Operand = NDArray[Any] | Tensor


class Formula(NamedTuple):
    text: str
    inputs: dict[str, Any]
    space: Space | None = None


def operand(value: Any, name: str) -> Operand:
    """`value` as something with a shape and a supported dtype."""
    if isinstance(value, Tensor):
        return value
    array = _arrays.as_array(value, name)
    _dtypes.lookup(array.dtype, name)
    return array


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def element(name: str, indices: Iterable[str]) -> str:
    return f"{name}[{', '.join(indices) or '()'}]"


def annotation(operands: Iterable[Operand], floating: bool = False) -> str:
    """The result type that NumPy would give, as in ": f32", or "" to let the language choose.

    NumPy has no useful rule for the narrow types of ml_dtypes. `floating` is for operations that
    give floats even for integers.
    """
    dtypes = {_dtypes.lookup(each.dtype).numpy for each in operands}
    if dtypes == {_dtypes.BY_NAME["bf16"].numpy}:
        return ": bf16"
    if not all(issubclass(dtype.type, np.number | np.bool_) for dtype in dtypes):
        return ""
    if floating:
        dtypes.add(np.dtype(np.float16))
    return f": {_dtypes.lookup(np.result_type(*dtypes)).name}"
