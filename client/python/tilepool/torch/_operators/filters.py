"""Linear filters that work on one dimension at a time: averages, interpolations and paddings.

Each says which elements an output takes, and with what weights. The gradient follows from that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from .._kernels.formula import contiguous
from .._lowering import Axis, Index, Operand, Result, axes, size, stored, total
from .common import replaced, wide


class Tap(NamedTuple):
    """One element that an output takes. A place past an end stands for that end."""

    place: Index | str
    weight: str = ""
    counts: str = ""  # A condition.


class Filter(NamedTuple):
    taps: int
    tap: Callable[[Axis, Axis], Tap]  # Of an output's coordinate, and the tap's number.


def _tabulated(
    along: Filter, p: Axis, inputs: int, dtype: torch.dtype
) -> tuple[Axis, str, str, str]:
    """The taps' axis, their index, their weight as a factor, and their condition."""
    r = Axis(along.taps, fixed=True)
    index, weight, counts = along.tap(p, r)
    if isinstance(index, str):  # It comes from floats, and is worth a table.
        index = Index(stored([p, r], index, torch.int32)[p, r])
    factor = f" * {stored([p, r], weight, wide(dtype))[p, r]}" if weight else ""
    return r, f"clamp({index}, 0, {size(inputs - 1)})", factor, counts


def apply(y: Result, x: Operand, filters: Sequence[Filter]) -> None:
    """To the last dimensions."""
    exact = wide(y.dtype) if any(each.taps > 1 for each in filters) else y.dtype
    for dim, along in reversed(list(enumerate(filters, x.ndim - len(filters)))):
        i = axes(replaced(x.shape, dim, y.shape[dim]), whole=[dim])
        r, index, factor, counts = _tabulated(along, i[dim], x.shape[dim], y.dtype)
        text = x.plain([dim])[replaced(i, dim, index)] + factor
        text = total(text, r, where=counts) if along.taps > 1 or counts else text
        if dim == x.ndim - len(filters):
            y[i] = text
        else:
            x = stored(i, text, exact)


def apply_transposed(dx: Result, dy: Operand, filters: Sequence[Filter]) -> None:
    for dim, along in enumerate(filters, dy.ndim - len(filters)):
        i = axes(dy.shape, whole=[dim])
        r, index, factor, counts = _tabulated(along, i[dim], dx.shape[dim], dx.dtype)
        sums = Result(contiguous(replaced(dy.shape, dim, dx.shape[dim]), wide(dx.dtype)))
        sums.start("0", [dim])
        sums.write([*i, r], replaced(i, dim, index), dy[i] + factor, "+=", counts or None)
        dy = sums
    dx[i] = dy[i := axes(dx.shape)]
