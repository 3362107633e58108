"""A statement as Dask arrays. Whatever runs along an axis that is cut is merged from its blocks."""

from __future__ import annotations

import ast
import dataclasses
from typing import Any

from .._dtypes import Dtype
from . import _orders, _reductions, _scans
from ._blocks import Blocks
from ._grid import Grid
from ._partials import Partials
from ._program import Statement
from ._scope import Scope
from ._syntax import (
    ALONG_AXES,
    SCANS,
    SORTS,
    call,
    function_of,
    indices_of,
    name_of,
    option,
    read,
    rebuilt,
)

_MERGES = {
    "mean": _reductions.mean,
    "softmax": _reductions.softmax,
    "argmax": _orders.extreme,
    "argmin": _orders.extreme,
    **dict.fromkeys(_reductions.JOINS, _reductions.reduce),
    **dict.fromkeys(SCANS, _scans.scan),
    **dict.fromkeys(SORTS, _orders.ranked),
}


def evaluate(statement: Statement, dtype: Dtype, scope: Scope) -> Any:
    """The tensor that the statement makes, or its target as the write leaves it."""
    grid = Grid(statement, scope)
    grid.check(statement)
    earlier = set(scope.arrays)
    merger = _Merger(Partials(statement, grid, scope))
    left = read(statement.name, map(merger.rewrite, indices_of(statement.left)))
    right = merger.rewrite(statement.right)
    if isinstance(right, ast.Subscript) and not statement.is_write:
        name = name_of(right.value)
        is_copy = list(map(name_of, indices_of(right))) == list(map(name_of, indices_of(left)))
        if name not in earlier and is_copy and scope.arrays[name].dtype == dtype.numpy:
            return scope.arrays[name]
    return Blocks(dataclasses.replace(statement, left=left, right=right), grid, scope).array(dtype)


class _Merger:
    def __init__(self, partials: Partials) -> None:
        self._partials = partials
        self._merged: dict[str, ast.expr] = {}  # By the call's text.

    def rewrite(self, node: ast.expr, is_factor: bool = False) -> ast.expr:
        """An expression that has the same value when each block evaluates it by itself.

        `is_factor` says that the node is a sum's term, or a factor of one.
        """
        match node:
            case ast.BinOp(_, ast.Mult()):
                return rebuilt(node, lambda operand: self.rewrite(operand, is_factor))
            case ast.Call(ast.Name("sum"), [term, *_]):
                node = rebuilt(node, lambda operand: self.rewrite(operand, operand is term))
            case _:
                node = rebuilt(node, self.rewrite)
        function = function_of(node)
        if not isinstance(node, ast.Call) or function not in ALONG_AXES:
            return node
        if not self._partials.cut_axes(node):
            return node
        text = ast.unparse(node)
        if text not in self._merged:
            self._merged[text] = _MERGES[function](self._partials, node)
        # A softmax is 0 where it is left out, even in a row of NaNs. A sum leaves out those terms
        # itself, but only for as long as the softmax stays one of its factors.
        if function == "softmax" and not is_factor and (kept := option(node, "where")):
            return call("where", kept, self._merged[text], ast.Constant(0))
        return self._merged[text]
