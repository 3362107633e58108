"""Sorts, ranks and searches."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._hooks import aten
from .._kernels.formula import contiguous
from .._kernels.table import composite, formula
from .._lazy.values import Layout
from .._lowering import Axis, Number, Operand, Result, axes, over, size, stored
from .common import along, replaced


def _rank(results: list[Result], i: list[Axis], term: str, j: Axis, options: str) -> None:
    for result, function in zip(results, ("sort", "argsort"), strict=True):
        result[i] = f"{function}({term}, {over(j)}, {options})"


@formula(aten.sort.stable)
def _(
    results: list[Result],
    x: Operand,
    *,
    stable: bool | None,
    dim: int = -1,
    descending: bool = False,
) -> None:
    i, dim = along(x, dim)
    _rank(results, i, x[i], i[dim], f"descending={descending}")


@formula(aten.topk.default)
def _(
    results: list[Result], x: Operand, k: int, dim: int = -1, largest: bool = True, *_: bool
) -> None:
    i, dim = along(x, dim)
    r = Axis(k if x.ndim else 1, whole=True)
    _rank(results, replaced(i, dim, r), x[i], i[dim], f"at={r}, descending={largest}")


@formula(aten.kthvalue.default)
def _(results: list[Result], x: Operand, k: int, dim: int = -1, keepdim: bool = False) -> None:
    i, dim = along(x, dim)
    _rank(results, replaced(i, dim, Axis(1)), x[i], i[dim], f"at={size(k - 1)}")


def _at_rank(x: Tensor, dim: int, keepdim: bool, rank_of: Any) -> tuple[Tensor, Tensor]:
    """`rank_of` takes the sorted rows, which run along the last dimension."""
    if x.ndim and not x.size(dim):
        raise IndexError(f"Expected reduction dim {dim} to have non-zero size.")
    rows = torch.atleast_1d(x).movedim(dim, -1).sort(stable=True)
    rank = rank_of(rows.values)
    values, places = (each.gather(-1, rank).movedim(-1, dim).contiguous() for each in rows)
    return (values, places) if keepdim and x.ndim else (values.squeeze(dim), places.squeeze(dim))


def _count_numbers(rows: Tensor) -> Tensor:
    return (rows == rows).sum(-1, keepdim=True)


@composite(aten.median.dim)
def _(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    def rank_of(rows: Tensor) -> Tensor:
        count = _count_numbers(rows)
        return torch.where(count < rows.shape[-1], count, (count - 1) // 2)

    return _at_rank(x, dim, keepdim, rank_of)


@composite(aten.nanmedian.dim)
def _(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _at_rank(x, dim, keepdim, lambda rows: (_count_numbers(rows) - 1).clamp(min=0) // 2)


for _median in (aten.median, aten.nanmedian):
    composite(_median.default)(
        lambda x, median=_median: (
            median.dim(x.flatten(), 0)[0]
            if x.numel()
            else x.new_full((), torch.nan, dtype=torch.float).to(x.dtype)
        )
    )


@composite(aten.mode.default)
def _(x: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    def rank_of(rows: Tensor) -> Tensor:
        """The end of the first of the longest runs."""
        ranks = torch.arange(rows.shape[-1], device=rows.device)
        starts = torch.where(rows != rows.roll(1, -1), ranks, 0).cummax(-1).values
        return (ranks - starts).argmax(-1, keepdim=True)

    return _at_rank(x, dim, keepdim, rank_of)


def _searched(edges: Tensor, x: Any, *, out_int32: bool = False, **options: Any) -> Layout:
    shape = getattr(x, "shape", ())
    if edges.ndim != 1 and (not shape or edges.shape[:-1] != shape[:-1]):
        raise RuntimeError(
            "searchsorted(): boundaries must have 1 dimension, or all but the last of the input's"
        )
    side, sorter = options.get("side"), options.get("sorter")
    if side not in (None, "left", "right") or (side == "left" and options.get("right")):
        raise RuntimeError("searchsorted(): side must be 'left' or 'right', and agree with right")
    if sorter is not None and (sorter.shape, sorter.dtype) != (edges.shape, torch.int64):
        raise RuntimeError("searchsorted(): sorter must be int64, in the shape of the boundaries")
    return contiguous(shape, torch.int32 if out_int32 else torch.int64)


@formula(aten.searchsorted, infer=lambda _: _searched)
def _(
    y: Result,
    edges: Operand,
    x: Operand | Number,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Operand | None = None,
    **_: bool,
) -> None:
    """A binary search, which finds one bit of the count in each statement."""
    last, count = edges.ndim - 1, edges.shape[-1]
    if sorter is not None and count:
        j = axes(edges.shape)
        edges = stored(j, edges.checked([*j[:-1], sorter[j]], [last]), edges.dtype)
    edges = edges.plain([last])
    i = axes(y.shape)
    found, sign = "0", ">" if right or side == "right" else ">="
    for bit in reversed(range(count.bit_length())):
        tried = f"({found} + {1 << bit})"
        edge = edges.padded([*i[:last], f"{tried} - 1"], [last])
        is_below = f"{tried} <= {size(count)} and not ({edge} {sign} {x[i]})"
        found = stored(i, f"where({is_below}, {tried}, {found})", torch.int64)[i]
    y[i] = found


@composite(aten.bucketize.Tensor, aten.bucketize.Scalar)
def _(x: Tensor | float, edges: Tensor, **options: bool) -> Tensor:
    if edges.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, but got dim({edges.ndim})")
    return torch.searchsorted(edges, x, **options)
