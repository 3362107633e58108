"""Where the arrays' chunks cut a statement's axes."""

from __future__ import annotations

import ast
import copy
import itertools
from dataclasses import dataclass

from .._errors import ArgumentError
from ._program import Statement
from ._scope import Scope
from ._syntax import BLOCK_NUMBER, indices_of, name_of, walk


@dataclass(frozen=True)
class Along:
    """A dimension that is indexed by `axis // divisor`, and so can be cut where the axis is."""

    axis: str
    divisor: int
    per_block: bool = False  # Whether it instead has one element for each block along the axis.


class Grid:
    """An axis is cut wherever a dimension that lies along it is."""

    def __init__(self, statement: Statement, scope: Scope) -> None:
        self._extents, self._scope = statement.extents, scope
        self._cuts: dict[str, set[int]] = {axis: set() for axis in statement.extents}
        self._causes: dict[str, set[str]] = {axis: set() for axis in statement.extents}
        for node in walk(statement.left, statement.right):
            if isinstance(node, ast.Subscript) and name_of(node.value) in scope.arrays:
                self._add(node)

    def with_axis(self, axis: str, extent: int) -> Grid:
        """The same grid with one more axis, which is not cut."""
        grid = copy.copy(self)
        grid._extents = {**self._extents, axis: extent}
        grid._cuts = {**self._cuts, axis: set()}
        return grid

    def check(self, statement: Statement) -> None:
        """Refuses reads and writes that the blocks cannot share out, in the user's own words."""
        if statement.is_write:
            written = self.dimensions(statement.left, is_written=True)
            for axis in self._scope.free_axes(statement.left):
                if self.is_cut(axis) and Along(axis, 1) not in written:
                    raise self.refusal(axis, f"the write to {ast.unparse(statement.left)}")
        for node in walk(*indices_of(statement.left), statement.right):
            if isinstance(node, ast.Subscript):
                self.dimensions(node, is_written=False)

    def extent(self, axis: str) -> int:
        return self._extents[axis]

    def longest_chunk(self, axis: str) -> int:
        return max(self.chunks(Along(axis, 1)))

    def edges(self, axis: str) -> tuple[int, ...]:
        """Where each block starts, and then the extent."""
        return (0, *sorted(self._cuts[axis]), self._extents[axis])

    def is_cut(self, axis: str) -> bool:
        return bool(self._cuts[axis])

    def is_aligned(self, along: Along) -> bool:
        return all(cut % along.divisor == 0 for cut in self._cuts[along.axis])

    def chunks(self, along: Along) -> tuple[int, ...]:
        if along.per_block:
            return (1,) * (len(self._cuts[along.axis]) + 1)
        edges = [-(-edge // along.divisor) for edge in self.edges(along.axis)]
        return tuple(end - start for start, end in itertools.pairwise(edges))

    def dimensions(self, node: ast.Subscript, is_written: bool) -> tuple[Along | None, ...]:
        """How the blocks share out each of the tensor's dimensions. None gives each all of it."""
        name = name_of(node.value)
        array = self._scope.arrays[name]
        found: list[Along | None] = []
        for dimension, index in enumerate(indices_of(node)):
            size = array.shape[dimension]
            along = self._along(index, size)
            if along and is_written:  # Each element must come back in just one block.
                fits = along.divisor == 1 and size == self._extents[along.axis]
                along = along if fits and along not in found else None
            is_shared_out = along is not None and self.is_aligned(along)
            if not is_shared_out and max(array.chunks[dimension]) < size:
                raise ArgumentError(self._misfit(node, dimension, None if is_written else along))
            found.append(along if is_shared_out else None)
        return tuple(found)

    def refusal(self, axis: str, what: str, alternative: str = "") -> ArgumentError:
        causes = " and ".join(sorted(self._causes[axis]))
        return ArgumentError(
            f"{what} needs all of axis {axis} in one chunk, but it is cut by {causes}: "
            f"rechunk axis {axis} to -1{alternative and ', or '}{alternative}"
        )

    def _add(self, node: ast.Subscript) -> None:
        name = name_of(node.value)
        array = self._scope.arrays[name]
        for dimension, index in enumerate(indices_of(node)):
            if along := self._along(index, array.shape[dimension]):
                ends = (
                    end * along.divisor for end in itertools.accumulate(array.chunks[dimension])
                )
                if cuts := {end for end in ends if 0 < end < self._extents[along.axis]}:
                    self._cuts[along.axis] |= cuts
                    self._causes[along.axis].add(f"dimension {dimension} of {name}")

    def _along(self, index: ast.expr, size: int) -> Along | None:
        divisor = 1
        match index:
            case ast.Call(ast.Name(function), [ast.Name(axis)]) if function == BLOCK_NUMBER:
                return Along(axis, 1, per_block=True)
            case ast.BinOp(dividend, ast.FloorDiv(), ast.Constant(int(by))) if 0 < by < 2**63:
                index, divisor = dividend, by
        axis = self._scope.axis(index)
        return Along(axis, divisor) if axis and size * divisor >= self._extents[axis] else None

    def _misfit(self, node: ast.Subscript, dimension: int, along: Along | None) -> str:
        name, index = name_of(node.value), indices_of(node)[dimension]
        axes = " and ".join(f"axis {axis}" for axis in self._scope.free_axes(index))
        problem = f"dimension {dimension} of {name} is in several chunks"
        problem += f", and its index {ast.unparse(index)} reaches across them"
        if along:
            return f"{problem}: rechunk {axes} to multiples of {along.divisor}"
        place = f", along {axes}," if axes else ""
        return f"{problem}: rechunk that dimension{place} to -1"
