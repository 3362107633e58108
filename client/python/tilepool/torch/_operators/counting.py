"""Operators whose result's shape depends on the data. Each waits for a count, and nothing more."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .._hooks import aten
from .._kernels.table import composite, direct, formula
from .._lowering import Index, Operand, Result, axes, over, size, stored


@formula(aten.nonzero_static.default)
def _(y: Result, x: Operand, *, fill_value: int = -1, **_: int) -> None:
    flat = stored(i := axes(x.shape), f"bool({x[i]})", torch.bool).view(torch.flatten)
    j, r, d = axes((math.prod(x.shape), *y.shape), whole=[0, 1, 2])
    places = stored([r], f"argsort({j}, {over(j)}, at={r}, where={flat[j]})", torch.int64)
    place, coordinate = Index(places[r]), "0"
    for dim, extent in enumerate(x.shape if not x.is_empty else ()):
        digit = place.digit(math.prod(x.shape[dim + 1 :]), extent, math.prod(x.shape))[0]
        coordinate = f"where({d} == {dim}, {digit}, {coordinate})"
    y[r, d] = f"where({place} < 0, {size(fill_value)}, {coordinate})"


@direct(aten.nonzero.default)
def _(x: Tensor) -> Tensor:
    return torch.nonzero_static(x, size=int(x.bool().sum()))


@direct(aten.masked_select.default)
def _(x: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    x, mask = torch.broadcast_tensors(x, mask)
    return x.flatten()[mask.flatten()]


@direct(aten.repeat_interleave.Tensor)
def _(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    if repeats.ndim != 1 or repeats.dtype not in (torch.int32, torch.int64):
        raise RuntimeError("repeats must be a vector of int32 or int64")
    count = torch.where((repeats < 0).any(), -1, repeats.sum())
    if output_size is not None:
        torch._assert_async(count == output_size, "output_size is not the sum of the repeats")
    elif (output_size := int(count)) < 0:
        raise RuntimeError("repeats can not be negative")
    places = torch.arange(output_size, device=repeats.device)
    return torch.searchsorted(repeats.cumsum(0), places, right=True).to(repeats.dtype)


@direct(aten.bincount.default)
def _(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    if x.ndim != 1 or x.is_floating_point() or minlength < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is not None and weights.shape != x.shape:
        raise RuntimeError("weights should be 1-d and have the same length as input")
    x = x.long()
    if not x.numel():
        return x.new_zeros(minlength)
    if (count := int(torch.where(x.min() < 0, -1, x.max() + 1))) < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if weights is None:
        weights = torch.ones_like(x)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(count, minlength)).index_add(0, x, weights)


@composite(aten.histc.default)
def _(x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    if bins <= 0 or not low <= high or not math.isfinite(high - low):
        raise RuntimeError("histc needs some bins, and a finite range from min up to max")
    x = x.flatten()
    first, last = x.aminmax() if low == high and x.numel() else map(x.new_tensor, (low, high))
    first, last = first - (first == last).to(x.dtype), last + (first == last).to(x.dtype)
    is_inside = (x >= first) & (x <= last)
    places = ((x - first) * bins / (last - first)).long().clamp(0, bins - 1)
    return x.new_zeros(bins).index_add(0, places, is_inside.to(x.dtype))


# ---- Unique values ----

Unique = tuple[Tensor, Tensor, Tensor]  # The values, the inverse and the counts.


def _runs(rows: Tensor) -> Unique:
    """Of equal neighbours along the first dimension."""
    differs = (rows[1:] != rows[:-1]).unsqueeze(-1).flatten(1).any(1)
    is_first = torch.cat([differs.new_ones(min(len(rows), 1)), differs])
    starts = is_first.nonzero().flatten()
    counts = torch.cat([starts[1:], starts.new_full((min(len(rows), 1),), len(rows))]) - starts
    return rows[starts], is_first.cumsum(0) - 1, counts


def _sorted_runs(rows: Tensor) -> Unique:
    order = torch.arange(len(rows), device=rows.device)
    for column in reversed(rows.unsqueeze(-1).flatten(1).unbind(1)):
        order = order[column[order].argsort(stable=True)]
    values, inverse, counts = _runs(rows[order])
    return values, inverse.index_copy(0, order, inverse), counts


def _unique(runs: Callable[[Tensor], Unique], x: Tensor, dim: int | None, *wanted: bool) -> Unique:
    if dim is None:
        values, inverse, counts = runs(x.flatten())
        inverse = inverse.view(x.shape)
    else:
        values, inverse, counts = runs(x.movedim(dim, 0))
        values = values.movedim(0, dim)
    wants_inverse, wants_counts = (*wanted, False, False)[:2]
    nothing = counts.new_empty(0)
    return values, inverse if wants_inverse else nothing, counts if wants_counts else nothing


@direct(aten._unique2.default)
def _(x: Tensor, is_sorted: bool = True, *wanted: bool) -> Unique:
    return _unique(_sorted_runs, x, None, *wanted)


@direct(aten._unique.default)
def _(x: Tensor, is_sorted: bool = True, *wanted: bool) -> tuple[Tensor, Tensor]:
    return _unique(_sorted_runs, x, None, *wanted)[:2]


@direct(aten.unique_dim.default)
def _(x: Tensor, dim: int, is_sorted: bool = True, *wanted: bool) -> Unique:
    return _unique(_sorted_runs, x, dim, *wanted)


@direct(aten.unique_consecutive.default)
def _(x: Tensor, inverse: bool = False, counts: bool = False, dim: int | None = None) -> Unique:
    return _unique(_runs, x, dim, inverse, counts)
