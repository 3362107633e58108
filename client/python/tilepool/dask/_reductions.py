"""Reductions and softmax over axes that are cut."""

from __future__ import annotations

import ast
import functools
import math
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ._partials import JOINED_AT_ONCE, Partials
from ._precision import as_float
from ._syntax import axes_of, filled, function_of, like

JOINS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "logsumexp": np.logaddexp,
    "any": np.logical_or,
    "all": np.logical_and,
}


def reduce(partials: Partials, node: ast.Call) -> ast.expr:
    """A read of the result of one of `JOINS`."""
    function, rows, cut = function_of(node), partials.row_axes(node), partials.cut_axes(node)
    totals = partials.compute(rows, cut, total=node)["total"]
    return partials.read(function, _joined(function, totals, len(cut), keepdims=False), rows)


def mean(partials: Partials, node: ast.Call) -> ast.expr:
    def total(term: ast.expr) -> ast.expr:
        return reduce(partials, partials.reduction(node, "sum", term))

    points = float(math.prod(map(partials.grid.extent, axes_of(node))))
    count = total(ast.Constant(1)) if node.keywords else ast.Constant(points)
    term = as_float(partials.scope, node.args[0])  # A sum of integers would wrap.
    return ast.BinOp(total(term), ast.Div(), count)


def softmax(partials: Partials, node: ast.Call) -> ast.expr:
    """Each block's own softmax, times that block's share of the row's weight.

    The softmax stays in the block's formula, so attention is still one kernel there.
    """
    rows, cut = partials.row_axes(node), partials.cut_axes(node)
    score = as_float(partials.scope, node.args[0])
    # The row's maximum comes off first. Beside a large score, such as a mask of -1e9, the rest of
    # a logsumexp would be rounded away.
    top = reduce(partials, partials.reduction(node, "max", score))
    lowered = filled("score - where(isinf(top), 0, top)", score=score, top=top)
    logs = partials.compute(rows, cut, log=like(node, "logsumexp", lowered))["log"]
    whole = _joined("logsumexp", logs, len(cut), keepdims=True)
    meta = np.empty([0] * logs.ndim, logs.dtype)
    shares = da.map_blocks(_share, logs, whole, chunks=logs.chunks, meta=meta)
    return ast.BinOp(node, ast.Mult(), partials.read("share", shares, rows, cut))


def _share(log: NDArray[Any], whole: NDArray[Any]) -> NDArray[Any]:
    """The ratio of two weights that are given as logarithms. A row with no weight gives 0."""
    with np.errstate(all="ignore"):
        return np.asarray(np.exp(log - np.where(np.isinf(whole), 0, whole)))


def _joined(function: str, totals: Any, dimensions: int, keepdims: bool) -> Any:
    """Reduces so many of the array's last dimensions, in a tree of tasks."""
    join = functools.partial(_join, function)
    return da.reduction(
        totals,
        join,
        join,
        axis=tuple(range(totals.ndim - dimensions, totals.ndim)),
        keepdims=keepdims,
        dtype=totals.dtype,
        split_every=JOINED_AT_ONCE,
        name=f"tilepool-{function}",
        meta=np.empty([0] * (totals.ndim - (0 if keepdims else dimensions)), totals.dtype),
    )


def _join(function: str, totals: NDArray[Any], axis: tuple[int, ...], keepdims: bool) -> Any:
    with np.errstate(all="ignore"):  # NaN and overflow are results like any other.
        return JOINS[function].reduce(totals, axis, keepdims=keepdims)
