"""Operators that only move elements, and those that make them from their coordinates."""

from __future__ import annotations

import itertools
from typing import Any

from .._hooks import aten
from .._kernels.table import decomposed, formula
from .._lowering import Index, Number, Operand, Result, axes, cast, number, size
from .common import replaced

_MOST_CHOICES = 4  # More parts of a concatenation are written one by one.


@formula(aten.cat.default)
def _(y: Result, tensors: list[Operand], dim: int = 0) -> None:
    dim %= y.ndim
    parts = [x for x in tensors if not x.is_empty]
    starts = [0, *itertools.accumulate(x.shape[dim] for x in parts)]
    if len(parts) > _MOST_CHOICES:
        y.start("0", plain=[dim])
        for x, start in zip(parts, starts, strict=False):
            i = axes(x.shape)
            y.write(i, replaced(i, dim, i[dim] + size(start)), x[i])
        return
    i = axes(y.shape, whole=[dim])
    text = ""
    for x, start, end in reversed([*zip(parts, starts, starts[1:], strict=False)]):
        at = replaced(i, dim, i[dim] - size(start))
        part = x[at] if x.shape[dim] == 1 or len(parts) == 1 else x.padded(at, [dim])
        text = f"where({i[dim]} < {size(end)}, {part}, {text})" if text else part
    y[i] = text


@formula(aten.constant_pad_nd.default)
def _(y: Result, x: Operand, padding: list[int], value: Number | None = None) -> None:
    before = dict(zip(reversed(range(x.ndim)), padding[::2], strict=False))
    dims = [d for d, start in before.items() if start or y.shape[d] != x.shape[d]]
    i = axes(y.shape, whole=dims)
    at = [i[d] - size(before.get(d, 0)) for d in range(x.ndim)]
    y[i] = x.padded(at, dims, "0" if value is None else cast(value, y.dtype))


@formula(aten.flip.default)
def _(y: Result, x: Operand, dims: list[int]) -> None:
    flipped = {d % x.ndim for d in dims if x.ndim}
    i = axes(y.shape, whole=flipped)
    y[i] = x[[j.count - 1 - j if d in flipped else j for d, j in enumerate(i)]]


@formula(aten.repeat.default)
def _(y: Result, x: Operand, repeats: list[int]) -> None:
    shape = [*[1] * (y.ndim - x.ndim), *x.shape]
    i = axes(itertools.chain(*zip(repeats, shape, strict=True)))
    y[i] = x[i[1::2]]


def _enter_triangle(operator: Any, sign: str) -> None:
    @formula(operator)
    def _(y: Result, x: Operand, diagonal: int = 0) -> None:
        i = axes(y.shape)
        y[i] = f"where({i[-1]} {sign} {i[-2] + size(diagonal)}, {x[i]}, {cast(0, y.dtype)})"


_enter_triangle(aten.tril.default, "<=")
_enter_triangle(aten.triu.default, ">=")


@formula(aten.arange.start_step, aten.arange.start)
def arange(y: Result, start: float, end: float, step: float = 1, **_: Any) -> None:
    (i,) = axes(y.shape)
    if not y.dtype.is_floating_point:
        start, step = int(start), int(step)
    if isinstance(start, int) and isinstance(step, int):
        y[i] = str(i * step + size(start))
    else:
        y[i] = f"{number(start)} + f64({i}) * {number(step)}"


formula(aten.arange.default)(lambda y, end, **_: arange(y, 0, end))


@formula(aten.eye.default, aten.eye.m)
def _(y: Result, *sizes: int, **_: Any) -> None:
    i, j = axes(y.shape)
    y[i, j] = f"{Index.of(i)} == {j}"


decomposed(aten.linspace.default, aten.logspace.default)
