"""Scans along an axis that is cut.

Each block first gives its total. Dask's workers turn those into each block's carry, which is the
total of all the blocks before it. Each block then scans its own terms, starting from its carry.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ._partials import JOINED_AT_ONCE, Partials
from ._precision import is_float
from ._reductions import JOINS
from ._syntax import (
    ENDS_BLOCK,
    STARTS_BLOCK,
    axes_of,
    call,
    filled,
    function_of,
    like,
    option,
    terms_of,
)

# The total of two neighbouring stretches of terms, from the earlier one's and the later one's.
_Combine = Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]

# For each scan, the reduction that gives a block's total, and how the carry joins the block's scan.
_SCANS = {
    "cumsum": ("sum", "carry + own"),
    "cumprod": ("prod", "carry * own"),
    "cummax": ("max", "maximum(carry, own)"),
    "cummin": ("min", "minimum(carry, own)"),
    "logcumsumexp": (
        "logsumexp",
        "maximum(carry, own) + softplus(where(carry == own, 0, -abs(carry - own)))",
    ),
}


def scan(partials: Partials, node: ast.Call) -> ast.expr:
    if function_of(node) == "recurrence":
        return _recurrence(partials, node)
    if function_of(node) == "cumprod" and is_float(partials.scope, node):
        return _product(partials, node)
    reduction, joined = _SCANS[function_of(node)]
    rows, cut = partials.row_axes(node), partials.cut_axes(node)
    total = partials.reduction(node, reduction, node.args[0])
    totals = partials.compute(rows, cut, total=total)["total"]
    carries = _carries(totals, JOINS[reduction], _identity(reduction, totals.dtype))
    return filled(joined, carry=partials.read("carry", carries, rows, cut), own=node)


def _identity(reduction: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What the reduction gives for no terms."""
    low, high = (-np.inf, np.inf) if dtype.kind == "f" else (-(2**63), 2**63 - 1)
    return np.array(dict(sum=0, prod=1, max=low, min=high, logsumexp=low)[reduction], dtype)


def _product(partials: Partials, node: ast.Call) -> ast.expr:
    """A `cumprod` of floats. A carry of 0 or infinity is multiplied only by the terms' signs.

    Otherwise a block whose own product overflows or underflows would turn that carry into NaN.
    """
    rows, cut, term = partials.row_axes(node), partials.cut_axes(node), node.args[0]
    sign = filled("where(isinf(x) or x == 0, x, sign(x))", x=term)
    # `prod` takes the terms out of order, so it may overflow where the scan does not.
    axis = ast.Name(cut[0])
    product = filled("max(own, t, where=last)", own=node, t=axis, last=call(ENDS_BLOCK, axis))
    totals = partials.compute(rows, cut, product=product, sign=like(node, "prod", sign))
    carries = _carries(totals, _multiply, np.array((1, 1), totals.dtype))["product"]
    carry = partials.read("carry", carries, rows, cut)
    factor = filled("where(isinf(carry) or carry == 0, sign, x)", carry=carry, sign=sign, x=term)
    return ast.BinOp(carry, ast.Mult(), like(node, "cumprod", factor))


def _multiply(earlier: NDArray[Any], later: NDArray[Any]) -> NDArray[Any]:
    so_far, both = earlier["product"], np.empty_like(later)
    is_stuck = np.isinf(so_far) | (so_far == 0)
    both["product"] = so_far * np.where(is_stuck, later["sign"], later["product"])
    both["sign"] = earlier["sign"] * later["sign"]
    return both


def _recurrence(partials: Partials, node: ast.Call) -> ast.expr:
    """A block takes the state `h` before it to `factor * h + state`, so that pair is its total.

    The total also has the factor's sign, for an infinite `h` where the factor has underflowed to 0.
    """
    rows, cut = partials.row_axes(node), partials.cut_axes(node)
    axis = ast.Name(axes_of(node)[0])
    a, b = terms_of(node)
    has_floats = is_float(partials.scope, node)
    if kept := option(node, "where"):  # A step that is left out keeps the state as it is.
        a, b = call("where", kept, a, ast.Constant(1)), call("where", kept, b, ast.Constant(0))
    parts = dict(a=a, b=b, t=axis, first=call(STARTS_BLOCK, axis), last=call(ENDS_BLOCK, axis))

    # Unlike `prod`, a recurrence takes 0 times a product that has overflowed to be 0.
    start = "where(first, a, 0.0)" if has_floats else "where(first, a, 0)"
    factor = filled(f"sum(recurrence(a, {start}, t), t, where=last)", **parts)
    state = filled("sum(recurrence(a, b, t), t, where=last)", **parts)
    sign = filled("prod(sign(a), t)", **parts)
    totals = partials.compute(rows, cut, factor=factor, state=state, sign=sign)
    carries = _carries(totals, _compose, np.array((1, 0, 1), totals.dtype))["state"]

    scaled = "where(isnan(a * h) and not isnan(a + h), 0, a * h)" if has_floats else "a * h"
    carry = partials.read("carry", carries, rows, cut)
    return filled(f"recurrence(a, where(first, {scaled} + b, b), t)", h=carry, **parts)


def _compose(earlier: NDArray[Any], later: NDArray[Any]) -> NDArray[Any]:
    def scaled(x: NDArray[Any]) -> NDArray[Any]:
        factor = np.where(np.isinf(x), later["sign"], later["factor"])
        return np.where(np.isnan(x * factor) & ~np.isnan(x + factor), 0, x * factor)

    both = np.empty_like(later)
    both["factor"] = scaled(earlier["factor"])
    both["state"] = scaled(earlier["state"]) + later["state"]
    both["sign"] = earlier["sign"] * later["sign"]
    return both


def _carries(totals: Any, combine: _Combine, identity: NDArray[Any]) -> Any:
    """The exclusive scan of the last dimension, whose chunks have one element each.

    The totals are gathered into small groups, whose own totals are scanned in the same way. So the
    tasks are linear in number, and the longest chain of them is logarithmic.
    """
    last = totals.ndim - 1
    groups = totals.rechunk({last: JOINED_AT_ONCE}, method="tasks")
    options = dict(token="tilepool-carry", meta=np.empty([0] * totals.ndim, totals.dtype))
    start = identity
    if groups.numblocks[last] > 1:
        chunks = (*groups.chunks[:last], (1,) * groups.numblocks[last])
        total = functools.partial(_total, combine)
        start = _carries(da.map_blocks(total, groups, chunks=chunks, **options), combine, identity)
    running = functools.partial(_running, combine)
    carries = da.map_blocks(running, groups, start, chunks=groups.chunks, **options)
    return carries.rechunk({last: 1}, method="tasks")


def _total(combine: _Combine, group: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):  # NaN and overflow are results like any other.
        return functools.reduce(combine, np.split(group, group.shape[-1], axis=-1))


def _running(combine: _Combine, group: NDArray[Any], start: NDArray[Any]) -> NDArray[Any]:
    carries = np.empty_like(group)
    carries[..., :1] = start
    with np.errstate(all="ignore"):
        for i in range(1, group.shape[-1]):
            carries[..., i : i + 1] = combine(carries[..., i - 1 : i], group[..., i - 1 : i])
    return carries
