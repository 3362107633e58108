"""What each block contributes to a reduction, a scan or a sort that crosses chunks."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Sequence
from typing import Any

from ._blocks import Blocks
from ._grid import Grid
from ._program import Statement
from ._scope import Scope
from ._syntax import (
    BLOCK_NUMBER,
    axes_of,
    call,
    filled,
    function_of,
    like,
    operands_of,
    read,
    walk,
)

JOINED_AT_ONCE = 4  # So many blocks' partial results are in one task's memory.


@dataclasses.dataclass(frozen=True)
class Partials:
    """Computes parts of one statement in every block of its grid."""

    statement: Statement
    grid: Grid
    scope: Scope

    def cut_axes(self, node: ast.Call) -> list[str]:
        """The axes that the call runs along and that are cut."""
        return [axis for axis in axes_of(node) if self.grid.is_cut(axis)]

    def row_axes(self, node: ast.Call) -> list[str]:
        """The call's other axes, in the order of the statement's result where it has them."""
        free = [axis for operand in operands_of(node) for axis in self.scope.free_axes(operand)]
        in_order = dict.fromkeys([*self.scope.free_axes(self.statement.left), *free])
        return [axis for axis in in_order if axis in free and axis not in axes_of(node)]

    def compute(self, axes: Sequence[str], cut: Sequence[str], **fields: ast.expr) -> Any:
        """An array of records over `axes`, and then over the blocks along each axis in `cut`."""
        part = dataclasses.replace(
            self.statement,
            left=read("partial", map(ast.Name, axes)),
            sign="=",
            right=ast.Tuple(list(fields.values())),
            is_write=False,
        )
        return Blocks(part, self.grid, self.scope).partials(list(fields), cut)

    def read(self, stem: str, array: Any, axes: Sequence[str], cut: Sequence[str] = ()) -> ast.expr:
        """A read of an array over `axes`. Along `cut`, each block reads its own element."""
        blocks = [call(BLOCK_NUMBER, ast.Name(axis)) for axis in cut]
        return read(self.scope.add(stem, array), [*map(ast.Name, axes), *blocks])

    def reduction(self, node: ast.Call, function: str, term: ast.expr) -> ast.Call:
        """A reduction of `term` that has the node's axes, and leaves out just the same terms."""
        if function in ("max", "min"):  # The server refuses these unless the term reads the axes.
            for axis in axes_of(node):
                if axis not in self.scope.free_axes(term):
                    term = filled("where(j >= 0, term, term)", j=ast.Name(axis), term=term)
        elif function == "sum" and any(function_of(each) == "softmax" for each in walk(term)):
            term = filled("term + 0", term=term)  # A softmax that is a factor would add its mask.
        return like(node, function, term)
