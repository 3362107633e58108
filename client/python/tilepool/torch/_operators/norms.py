"""Softmax and normalisations. PyTorch's decompositions of the other norms fuse as they are."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import aten
from .._kernels.formula import on_meta
from .._kernels.table import composite, decomposed, formula
from .._lowering import Axis, Number, Operand, Result, axes, cast, reduced, stored, total
from .common import along, statistic, wide, without

decomposed(aten.native_group_norm.default)


def _saved_dtype(x: Tensor, weight: Tensor | None) -> torch.dtype:
    """Of statistics, as on the CPU."""
    return x.dtype if weight is None else weight.dtype


@composite(aten.native_batch_norm.default, aten._native_batch_norm_legit.default)
def batch_norm(x: Tensor, weight: Tensor | None, *options: Any) -> tuple[Tensor, ...]:
    """As on the CPU, it saves no statistics unless it is training."""
    y, *saved = _hooks.decompositions[aten.native_batch_norm.default](x, weight, *options)
    dtype = _saved_dtype(x, options[1] if weight is None else weight)
    return y, *(each.to(dtype) if options[3] else x.new_empty(0, dtype=dtype) for each in saved)


@composite(aten._native_batch_norm_legit.no_stats)
def _(x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any) -> tuple[Tensor, ...]:
    return batch_norm(x, weight, bias, None, None, *options)


@composite(aten._batch_norm_with_update.default)
def _(x: Tensor, *options: Any) -> tuple[Tensor, ...]:
    return *batch_norm(x, *options[:4], True, *options[4:]), x.new_empty(0, dtype=torch.uint8)


def _shifted(x: Operand, i: list[Axis], dim: int) -> str:
    rows = without(i, dim)
    return f"({x[i]} - {stored(rows, reduced('max', x[i], i[dim]), wide(x.dtype))[rows]})"


@formula(aten._softmax.default)
def _(y: Result, x: Operand, dim: int, half_to_float: bool) -> None:
    """Spelled out, so that a row of `-inf` gives NaN, as in PyTorch."""
    i, dim = along(x, dim)
    rows, dtype = without(i, dim), wide(x.dtype)
    weight = stored(i, f"exp({_shifted(x, i, dim)})", dtype)[i]
    y[i] = f"{weight} / {stored(rows, total(weight, i[dim]), dtype)[rows]}"


@formula(aten._safe_softmax.default)
def _(y: Result, x: Operand, dim: int, dtype: torch.dtype | None = None) -> None:
    i, dim = along(x, dim)
    y[i] = reduced("softmax", x[i] if x.dtype == y.dtype else cast(x[i], y.dtype), i[dim])


@formula(aten._log_softmax.default)
def _(y: Result, x: Operand, dim: int, half_to_float: bool) -> None:
    i, dim = along(x, dim)
    rows, shifted = without(i, dim), _shifted(x, i, dim)
    weights = total(f"exp({shifted})", i[dim])
    y[i] = f"{shifted} - {stored(rows, f'log({weights})', wide(x.dtype))[rows]}"


@formula(aten._softmax_backward_data.default)
def _(dx: Result, dy: Operand, y: Operand, dim: int, dtype: torch.dtype) -> None:
    i, dim = along(y, dim)
    dx[i] = f"{y[i]} * ({dy[i]} - {total(f'{dy[i]} * {y[i]}', i[dim])})"


@formula(aten._log_softmax_backward_data.default)
def _(dx: Result, dy: Operand, y: Operand, dim: int, dtype: torch.dtype) -> None:
    i, dim = along(y, dim)
    dx[i] = f"{dy[i]} - exp({y[i]}) * {total(dy[i], i[dim])}"


def _rows(x: Operand, normalized: list[int]) -> tuple[list[Axis], list[Axis], list[Axis]]:
    """Axes for `x`, those that number its rows, and those that run along one."""
    i = axes(x.shape)
    first = x.ndim - len(normalized)
    return i, [*i[:first], *axes([1] * len(normalized))], i[first:]


def _layer_norm_shapes(
    x: Tensor, normalized: list[int], weight: Tensor | None, *options: Any
) -> list[Tensor]:
    y, *saved = aten.native_layer_norm.default(x, normalized, weight, *options)
    return [y, *(each.to(_saved_dtype(x, weight)) for each in saved)]


@formula(aten.native_layer_norm.default, infer=lambda _: on_meta(_layer_norm_shapes))
def _(
    results: list[Result],
    x: Operand,
    normalized: list[int],
    weight: Operand | None,
    bias: Operand | None,
    eps: Number,
) -> None:
    y, mean, scale = results
    i, rows, row = _rows(x, normalized)
    centred = f"({x[i]} - {statistic(mean, rows, reduced('mean', x[i], row))[rows]})"
    variance = reduced("mean", f"{centred} ** 2", row)
    text = f"{centred} * {statistic(scale, rows, f'rsqrt({variance} + {eps})')[rows]}"
    y[i] = text + (f" * {weight[i]}" if weight else "") + (f" + {bias[i]}" if bias else "")


@formula(aten.native_layer_norm_backward.default)
def _(
    results: list[Result | None],
    dy: Operand,
    x: Operand,
    normalized: list[int],
    mean: Operand,
    scale: Operand,
    weight: Operand | None,
    *_: Any,
) -> None:
    dx, dw, db = results
    i, rows, row = _rows(x, normalized)
    if mean.dtype != wide(x.dtype):  # Its rounding may be large beside the deviation.
        mean = stored(rows, reduced("mean", x[i], row), wide(x.dtype))
    unit = f"(({x[i]} - {mean[rows]}) * {scale[rows]})"
    weighted = f"({dy[i]} * {weight[i]})" if weight else dy[i]
    if dx:
        means = (reduced("mean", each, row) for each in (weighted, f"{weighted} * {unit}"))
        dx[i] = f"{scale[rows]} * ({weighted} - {next(means)} - {unit} * {next(means)})"
    if dw:
        dw[row] = total(f"{dy[i]} * {unit}", rows)
    if db:
        db[row] = total(dy[i], rows)
