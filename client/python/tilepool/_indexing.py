"""NumPy's basic indexing, as the shape, strides and offset of a view."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import SubscriptError


class Selection(NamedTuple):
    shape: list[int]
    strides: list[int]
    offset: int


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[dimension + 1 :]) for dimension in range(len(shape)))


def select(shape: Sequence[int], strides: Sequence[int], index: Any) -> Selection:
    extents, steps, offset = [], [], 0
    dimensions = enumerate(zip(shape, strides, strict=True))
    for item in _one_for_each_dimension(index, len(shape)):
        if item is None:
            extents.append(1)
            steps.append(0)
            continue
        dimension, (extent, stride) = next(dimensions)
        if isinstance(item, slice):
            taken = _taken(item, extent)
            extents.append(len(taken))
            steps.append(taken.step * stride if len(taken) > 1 else 0)
            offset += taken.start * stride
        else:
            offset += _coordinate(item, dimension, extent) * stride
    # An empty slice may start outside the tensor.
    return Selection(extents, steps, offset if all(extents) else 0)


def _one_for_each_dimension(index: Any, rank: int) -> list[Any]:
    """With whole slices in place of the ellipsis, or at the end. A None takes no dimension."""
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [place for place, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise SubscriptError("an index can have only one '...'")
    used = sum(item is not None and item is not ... for item in items)
    if used > rank:
        raise SubscriptError(f"{used} indices are too many for a tensor of rank {rank}")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * (rank - used)
    return items


def _taken(item: slice, extent: int) -> range:
    try:
        return range(extent)[item]
    except (TypeError, ValueError) as error:
        raise SubscriptError(f"the index {item} is wrong: {error}") from None


def _coordinate(item: Any, dimension: int, extent: int) -> int:
    try:
        number = None if isinstance(item, bool | np.bool_) else operator.index(item)
    except TypeError:
        number = None
    if number is None:
        raise SubscriptError(
            f"an index must be an integer, a slice, '...' or None, not {type(item).__name__}: "
            "gather with a formula, such as y[i] = x[ids[i]]"
        )
    if not -extent <= number < extent:
        raise SubscriptError(f"index {number} is outside dimension {dimension}, which is {extent}")
    return number % extent
