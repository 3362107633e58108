"""Reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._hooks import aten
from .._kernels.formula import on_meta
from .._kernels.table import composite, direct, formula
from .._lowering import Axis, Operand, Result, axes, cast, number, reduced, stored, total
from .common import along, wide, without

Dims = int | Sequence[int] | None


def split(x: Operand, dims: Dims, whole: bool = False) -> tuple[list[Axis], list[Axis], list[Axis]]:
    """Axes for `x`, those that are kept, and those that are reduced. No `dims` means all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    chosen = {d % x.ndim for d in listed} if x.ndim else set()
    i = axes(x.shape, whole=chosen if whole else ())
    return i, without(i, *chosen), [i[d] for d in sorted(chosen, key=x.layout.order().index)]


def _enter(function: str, *operators: Any) -> None:
    @formula(*operators)
    def _(y: Result, x: Operand, dims: Dims = None, keepdim: bool = False, **_: Any) -> None:
        i, kept, gone = split(x, dims)
        is_exact = y.dtype in (x.dtype, torch.bool) or x.dtype == torch.bool
        term = x[i] if is_exact and function != "mean" else cast(x[i], y.dtype)
        y[i if keepdim else kept] = reduced(function, term, gone)


_enter("sum", aten.sum.default, aten.sum.dim_IntList)
_enter("mean", aten.mean.default, aten.mean.dim)
_enter("prod", aten.prod.default, aten.prod.dim_int)
_enter("max", aten.amax, aten.max.default)
_enter("min", aten.amin, aten.min.default)
_enter("logsumexp", aten.logsumexp.default)


def _enter_truth(function: str, *operators: Any) -> None:
    @formula(*operators)
    def _(y: Result, x: Operand, dims: Dims = None, keepdim: bool = False) -> None:
        i, kept, gone = split(x, dims)
        if dims == []:  # Unlike for other reductions, this means none.
            y[i] = f"bool({x[i]})"
        else:
            y[i if keepdim else kept] = reduced(function, x[i], gone)


_enter_truth("any", aten.any)
_enter_truth("all", aten.all)


def _enter_extreme(function: str) -> None:
    @formula(getattr(aten, function).dim)
    def _(results: list[Result], x: Operand, dim: int, keepdim: bool = False) -> None:
        i, kept, gone = split(x, dim, whole=True)
        for result, name in zip(results, (function, f"arg{function}"), strict=True):
            result[i if keepdim else kept] = reduced(name, x[i], gone)

    @formula(getattr(aten, f"arg{function}"))
    def _(y: Result, x: Operand, dim: int | None = None, keepdim: bool = False) -> None:
        if dim is None:
            flat = stored(i := axes(x.shape), x[i], x.dtype).view(torch.flatten)
            j = Axis(math.prod(x.shape), whole=True)
            y[[]] = reduced(f"arg{function}", flat[j], j)
        else:
            i, kept, gone = split(x, dim, whole=True)
            y[i if keepdim else kept] = reduced(f"arg{function}", x[i], gone)

    @formula(getattr(aten, f"cum{function}").default)
    def _(results: list[Result], x: Operand, dim: int) -> None:
        (values, places), (i, dim) = results, along(x, dim)
        values[i] = reduced(f"cum{function}", x[i], i[dim])
        is_record = f"{x[i]} == {values[i]} or isnan({x[i]})"
        places[i] = reduced("cummax", f"where({is_record}, {i[dim]}, 0)", i[dim])


_enter_extreme("max")
_enter_extreme("min")


def _enter_scan(function: str, *operators: Any) -> None:
    @formula(*operators)
    def _(y: Result, x: Operand, dim: int, **_: Any) -> None:
        i, dim = along(x, dim)
        y[i] = reduced(function, x[i] if x.dtype == y.dtype else cast(x[i], y.dtype), i[dim])


_enter_scan("cumsum", aten.cumsum.default)
_enter_scan("cumprod", aten.cumprod.default)
_enter_scan("logcumsumexp", aten.logcumsumexp.default)


def _enter_spread(operator: Any, last: str) -> None:
    @formula(operator)
    def _(
        results: Result | list[Result],
        x: Operand,
        dims: Dims = None,
        *,
        correction: float | None = None,
        keepdim: bool = False,
    ) -> None:
        spread, *others = results if isinstance(results, list) else [results]
        i, kept, gone = split(x, dims)
        mean = stored(kept, reduced("mean", x[i], gone), wide(x.dtype))[kept]
        count = math.prod(axis.extent for axis in gone) - (1 if correction is None else correction)
        squares = total(f"({x[i]} - {mean}) ** 2", gone)
        spread[i if keepdim else kept] = last.format(
            f"{squares} / {number(max(float(count), 0.0))}"
        )
        for other in others:
            other[i if keepdim else kept] = mean


_enter_spread(aten.var.correction, "{}")
_enter_spread(aten.var_mean.correction, "{}")
_enter_spread(aten.std.correction, "sqrt({})")
_enter_spread(aten.std_mean.correction, "sqrt({})")


def _norm_shape(
    x: Tensor, p: float = 2, dims: Dims = None, keepdim: bool = False, **options: Any
) -> Tensor:
    """PyTorch's rule for meta tensors is wrong for some dimensions of 0 and of 1."""
    dtype = aten.linalg_vector_norm.default(x.new_empty(2), p, **options).dtype
    if p < 0 or p == math.inf:
        x.amax(dims or ())  # It has no value for no terms.
    return x.sum(dims or None, keepdim, dtype=dtype)


@formula(aten.linalg_vector_norm.default, infer=lambda _: on_meta(_norm_shape))
def _(
    y: Result, x: Operand, p: float = 2, dims: Dims = None, keepdim: bool = False, **_: Any
) -> None:
    i, kept, gone = split(x, dims)
    size = f"abs({cast(x[i], y.dtype)})"
    if math.isinf(p):
        text = reduced("max" if p > 0 else "min", size, gone)
    elif p in (0, 1):
        text = total(size if p else f"{size} != 0", gone)
    elif p == 2:
        text = f"sqrt({total(f'{cast(x[i], y.dtype)} ** 2', gone)})"
    else:
        text = f"{total(f'{size} ** {number(p)}', gone)} ** {number(1 / p)}"
    y[i if keepdim else kept] = text


@direct(aten.equal.default)
def _(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a == b).all())


@composite(aten._aminmax.default)
def _(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.min(), x.max()
