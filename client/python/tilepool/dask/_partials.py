"""A statement as Dask arrays. Each reduction that crosses chunks becomes an array of its own."""

from __future__ import annotations

import ast
import dataclasses
import functools
import math
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._dtypes import BY_NAME, Dtype
from ._blocks import Blocks
from ._grid import Grid
from ._precision import is_float
from ._program import Statement
from ._scope import Scope
from ._syntax import ALONG_AXES, axes_of, call, function_of, indices_of, name_of, read, rebuilt

_JOINS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "logsumexp": np.logaddexp,
    "any": np.logical_or,
    "all": np.logical_and,
}
_JOINED_AT_ONCE = 4  # So many partial blocks are in one task's memory.


def evaluate(statement: Statement, dtype: Dtype, scope: Scope) -> Any:
    """The tensor that the statement makes, or its target as the write leaves it."""
    grid = Grid(statement, scope)
    reductions = _Reductions(statement, grid, scope)
    left = read(statement.name, map(reductions.extract, indices_of(statement.left)))
    right = reductions.extract(statement.right)
    if isinstance(right, ast.Subscript) and not statement.is_write:
        array = reductions.arrays.get(name_of(right.value))
        is_copy = list(map(name_of, indices_of(right))) == list(map(name_of, indices_of(left)))
        if array is not None and is_copy and array.dtype == dtype.numpy:
            return array
    return Blocks(dataclasses.replace(statement, left=left, right=right), grid, scope).array(dtype)


class _Reductions:
    def __init__(self, statement: Statement, grid: Grid, scope: Scope) -> None:
        self._statement, self._grid, self._scope = statement, grid, scope
        self._reads: dict[str, ast.expr] = {}  # By the reduction's text.
        self.arrays: dict[str, Any] = {}

    def extract(self, node: ast.expr) -> ast.expr:
        """The expression, with a read in place of each reduction over an axis that is cut."""
        node = rebuilt(node, self.extract)
        function = function_of(node)
        if not isinstance(node, ast.Call) or function not in ALONG_AXES:
            return node
        cut = [axis for axis in axes_of(node) if self._grid.is_cut(axis)]
        if not cut:
            return node
        if function == "mean":
            return self._mean(node)
        if function not in _JOINS:
            raise self._grid.refusal(cut[0], function)
        text = ast.unparse(node)
        if text not in self._reads:
            self._reads[text] = self._reduce(node, cut)
        return self._reads[text]

    def _mean(self, node: ast.Call) -> ast.expr:
        def total(term: ast.expr) -> ast.expr:
            return self.extract(call("sum", term, *node.args[1:], keywords=node.keywords))

        points = float(math.prod(self._statement.extents[axis] for axis in axes_of(node)))
        count = total(ast.Constant(1)) if node.keywords else ast.Constant(points)
        term = node.args[0]
        if not is_float(self._scope, term):  # A sum of integers would wrap.
            term = ast.BinOp(term, ast.Mult(), ast.Constant(1.0))
        return ast.BinOp(total(term), ast.Div(), count)

    def _reduce(self, node: ast.Call, cut: list[str]) -> ast.expr:
        scope, function = self._scope, function_of(node)
        free = scope.free_axes(node)
        in_order = dict.fromkeys([*scope.free_axes(self._statement.left), *free])
        axes = [ast.Name(axis) for axis in in_order if axis in free]
        name = scope.new_name(function)
        left = read(name, axes)
        part = dataclasses.replace(self._statement, left=left, sign="=", right=node, is_write=False)
        blocks = Blocks(part, self._grid, scope)
        dtype = blocks.natural_dtype()
        if dtype.is_float:
            dtype = BY_NAME["f64" if part.in_f64 else "f32"]
        join = functools.partial(_join, function)
        scope.arrays[name] = self.arrays[name] = da.reduction(
            blocks.array(dtype, partial_along=cut),
            join,
            join,
            axis=tuple(range(len(axes), len(axes) + len(cut))),
            dtype=dtype.numpy,
            split_every=_JOINED_AT_ONCE,
            name=f"tilepool-{function}",
            meta=np.empty([0] * len(axes), dtype.numpy),
        )
        return left


def _join(function: str, partials: NDArray[Any], axis: tuple[int, ...], keepdims: bool) -> Any:
    with np.errstate(all="ignore"):  # NaN and overflow are results like any other.
        return _JOINS[function].reduce(partials, axis, keepdims=keepdims)
