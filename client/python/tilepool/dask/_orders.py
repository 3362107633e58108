"""`argmax`, `argmin` and top-k along an axis that is cut.

Each block gives its best terms as candidates: records of a value and its position, which is -1
where the block has no term to give. A tree of tasks keeps the best of those.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import math
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._space import Space
from ._partials import JOINED_AT_ONCE, Partials
from ._precision import reads_a_tensor
from ._syntax import axes_of, call, filled, function_of, like, name_of, option, read, walk

_FEW_RANKS = 1024  # So many candidates in a row are allowed, however short the chunks are.


@dataclasses.dataclass(frozen=True)
class _Order:
    """Which candidates are best, and how many of them a row keeps."""

    count: int
    descending: bool
    nan_first: bool


def extreme(partials: Partials, node: ast.Call) -> ast.expr:
    """A read of the result of `argmax` or `argmin`."""
    function, rows, cut = function_of(node), partials.row_axes(node), partials.cut_axes(node)
    value = partials.reduction(node, function.removeprefix("arg"), node.args[0])
    candidates = partials.compute(rows, cut, value=value, position=node)[..., None, :]
    order = _Order(1, descending=function == "argmax", nan_first=True)
    best = _best(candidates, partials.grid.edges(cut[0]), order)
    return partials.read(function, best["position"][..., 0], rows)


def ranked(partials: Partials, node: ast.Call) -> ast.expr:
    """A read of the result of `sort` or `argsort`, from the leading ranks of each row."""
    function, grid, scope = function_of(node), partials.grid, partials.scope
    (axis,), term = axes_of(node), node.args[0]
    at = option(node, "at")
    if at is None:
        raise grid.refusal(axis, f"a full {function}", "ask for the leading ranks with at=")
    rows = partials.row_axes(like(node, function, term))
    count = _ranks_needed(partials, node, at, rows)
    descending = bool(ast.literal_eval(option(node, "descending") or "False"))

    rank = scope.new_name("rank")
    options = [each for each in node.keywords if each.arg != "at"]
    options.append(ast.keyword("at", ast.Name(rank)))
    value, position = (call(name, *node.args, keywords=options) for name in ("sort", "argsort"))
    with_ranks = grid.with_axis(rank, min(count, grid.longest_chunk(axis)))
    candidates = dataclasses.replace(partials, grid=with_ranks).compute(
        [*rows, rank], [axis], value=value, position=position
    )
    best = _best(candidates, grid.edges(axis), _Order(count, descending, nan_first=descending))
    array = best["value" if function == "sort" else "position"]

    name = scope.add(function, array)
    if scope.axis(at) and grid.extent(name_of(at)) == count:
        return read(name, [*map(ast.Name, rows), at])
    missing: float = -1
    if function == "sort":
        low, high = (-math.inf, math.inf) if array.dtype.kind == "f" else (-(2**63), 2**63 - 1)
        missing = low if descending else high
    index = filled("at + 0", at=at)  # Under a bare axis, a single rank would broadcast.
    return call("pad", read(name, [*map(ast.Name, rows), index]), ast.Constant(missing))


def _ranks_needed(partials: Partials, node: ast.Call, at: ast.expr, rows: list[str]) -> int:
    """How many leading ranks hold all that `at` picks. Refuses if they outgrow the chunks."""
    function, grid, scope = function_of(node), partials.grid, partials.scope
    (axis,) = axes_of(node)
    if reads_a_tensor(scope, at):
        what = f"{function} at a rank that reads a tensor"
        raise grid.refusal(axis, what, "give at= in terms of axes and numbers")
    count = _last_rank(partials, at, grid.extent(axis)) + 1
    own_axes = [each for each in scope.free_axes(at) if each not in rows]
    picked = math.prod(map(grid.longest_chunk, own_axes))  # From a row, by one block of the result.
    most = max(grid.longest_chunk(axis), picked, _FEW_RANKS)
    if count > most:
        raise grid.refusal(axis, f"{function} at rank {count - 1}", f"ask for ranks below {most}")
    return count


def _last_rank(partials: Partials, at: ast.expr, length: int) -> int:
    """The greatest value of `at` that is in a row of this length, and at least 0."""
    grid, scope = partials.grid, partials.scope
    if axis := scope.axis(at):
        return max(0, min(grid.extent(axis), length) - 1)
    if isinstance(at, ast.Constant):
        rank = int(ast.literal_eval(at))
        return rank if 0 <= rank < length else 0
    # A server does the arithmetic, since the language's is not Python's.
    last = filled("where(at + 0 < length, at + 0, 0)", at=at, length=ast.Constant(length))
    if free := scope.free_axes(at):
        last = call("max", last, *map(ast.Name, free))
    name = scope.new_name("last")
    space = Space({axis: grid.extent(axis) for part in walk(at) if (axis := scope.axis(part))})
    formula = f"{name}[()] = {ast.unparse(last)}"
    return max(0, int(scope.servers.run(formula, scope.numbers, space, [name], False)[name]))


def _best(candidates: Any, edges: tuple[int, ...], order: _Order) -> Any:
    """Takes an array over rows, ranks and blocks, and gives one over rows and ranks."""
    *rows, rank, block = range(candidates.ndim)
    meta = np.empty([0] * (len(rows) + 1), candidates.dtype)
    placed = da.blockwise(
        _place,
        (*rows, block),
        *(candidates, (*rows, rank, block)),
        *(da.from_array(np.array(edges[:-1]), chunks=1), (block,)),
        adjust_chunks={block: candidates.shape[rank]},
        concatenate=True,
        token="tilepool-candidates",
        meta=meta,
    )
    keep = functools.partial(_keep, order)
    return da.reduction(
        placed,
        _unchanged,
        keep,
        axis=len(rows),
        keepdims=True,
        output_size=order.count,
        dtype=candidates.dtype,
        split_every=JOINED_AT_ONCE,
        name="tilepool-best",
        meta=meta,
    )


def _place(candidates: NDArray[Any], start: NDArray[Any]) -> NDArray[Any]:
    """Makes a block's positions count from the start of the whole axis."""
    placed = candidates[..., 0].copy()
    placed["position"] += np.where(placed["position"] < 0, 0, start)
    return placed


def _unchanged(candidates: NDArray[Any], **_: Any) -> NDArray[Any]:
    return candidates


def _keep(order: _Order, candidates: NDArray[Any], **_: Any) -> NDArray[Any]:
    """The best candidates of each row, in order. Of equal ones, the earliest comes first."""
    values, positions = candidates["value"], candidates["position"]
    is_nan = np.isnan(values)
    keys = np.where(is_nan, 0, values)
    if order.descending:  # The least integer has no negative.
        keys = -keys if keys.dtype.kind == "f" else ~keys
    best = np.lexsort((positions, keys, is_nan != order.nan_first, positions < 0), axis=-1)
    return np.take_along_axis(candidates, best[..., : order.count], axis=-1)
