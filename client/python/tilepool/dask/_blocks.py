"""A statement as one request for each block of the grid."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._arrays import as_array
from .._dtypes import Dtype
from .._space import Space
from ._grid import Along, Grid
from ._precision import states_f64
from ._program import Statement
from ._scope import Scope
from ._servers import Servers
from ._syntax import ALONG_AXES, call, indices_of, name_of, read, rebuilt, walk

Dimensions = tuple[Along | None, ...]


@dataclass(frozen=True)
class _Task:
    """Takes a block's number on each cut axis, and then its part of each operand."""

    servers: Servers
    formula: str
    numbers: Mapping[str, Any]
    operands: Sequence[str]
    edges: Mapping[str, Sequence[int]]  # Of every axis.
    numbered: Sequence[str]
    origins: Mapping[str, str]  # By axis, the scalar that says where the block starts.
    dynamic: Sequence[str] | None
    tf32: bool
    added_dimensions: int

    def __call__(self, *arguments: Any) -> NDArray[Any]:
        chunks = [_unwrap(argument) for argument in arguments]
        place = dict.fromkeys(self.edges, 0)
        place |= {axis: int(chunk[0]) for axis, chunk in zip(self.numbered, chunks, strict=False)}
        extents = {axis: self.edges[axis][i + 1] - self.edges[axis][i] for axis, i in place.items()}
        inputs = {
            name: as_array(chunk, f"a chunk of input {name}")
            for name, chunk in zip(self.operands, chunks[len(self.numbered) :], strict=True)
        }
        inputs |= self.numbers
        starts = {name: self.edges[axis][place[axis]] for axis, name in self.origins.items()}
        block = self.servers.run(
            self.formula, inputs | starts, Space(extents, self.dynamic), self.tf32
        )
        return block.reshape(block.shape + (1,) * self.added_dimensions)


def _unwrap(argument: Any) -> Any:
    """Dask puts a block in a list for each of its dimensions that the result lacks."""
    return _unwrap(argument[0]) if isinstance(argument, list) else argument


class Blocks:
    """In a block's formula, axes count from the block's corner, and tensors are their parts in it.

    Any reduction over an axis that is cut must be the statement's whole right side.
    """

    def __init__(self, statement: Statement, grid: Grid, scope: Scope) -> None:
        self._statement, self._grid, self._scope = statement, grid, scope
        self._operands: dict[tuple[str, Dimensions], str] = {}  # One for each way of reading.
        self._origins: dict[str, str] = {}
        left = statement.left
        if statement.is_write:
            self._result = grid.dimensions(left, is_written=True)
            self._check_write()
            left = self._read(left, self._result)
        else:
            self._result = tuple(Along(name_of(index), 1) for index in indices_of(left))
        right = self._localise(statement.right)
        if statement.in_f64 and not states_f64(scope, statement.left, statement.right):
            right = _in_f64(right)
        self._left, self._right = ast.unparse(left), ast.unparse(right)
        nodes = list(walk(statement.left, statement.right))
        self._axes = list(dict.fromkeys(axis for node in nodes if (axis := scope.axis(node))))

    def natural_dtype(self) -> Dtype:
        """The result's, if none is stated."""
        inputs = {name: self._part(*key) for key, name in self._operands.items()}
        inputs |= self._scope.numbers | dict.fromkeys(self._origins.values(), 0)
        space = Space({axis: self._statement.extents[axis] for axis in self._axes})
        types = self._scope.servers.describe(f"{self._left} = {self._right}", inputs, space, None)
        return types[self._statement.name].dtype

    def array(self, dtype: Dtype, partial_along: Sequence[str] = ()) -> Any:
        """With a last dimension for each of `partial_along`, with one element for each block."""
        statement, grid, scope = self._statement, self._grid, self._scope
        stated = "" if statement.is_write else f": {dtype.name}"
        numbered = [along.axis for along in self._result if along] + list(partial_along)
        task = _Task(
            scope.servers,
            f"{self._left}{stated} {statement.sign} {self._right}",
            scope.numbers,
            list(self._operands.values()),
            {axis: grid.edges(axis) for axis in self._axes},
            numbered,
            self._origins,
            None if scope.dynamic is None else [a for a in scope.dynamic if a in self._axes],
            scope.tf32,
            len(partial_along),
        )
        arguments: list[Any] = []
        for axis in numbered:
            arguments += da.arange(len(grid.edges(axis)) - 1, chunks=1), (axis,)
        for key, name in self._operands.items():
            arguments += self._part(*key), _labels(name, key[1])
        chunks = {along.axis: grid.chunks(along) for along in self._result if along}
        labels = (*_labels(statement.name, self._result), *partial_along)
        return da.blockwise(
            task,
            labels,
            *arguments,
            adjust_chunks=chunks | dict.fromkeys(partial_along, 1),
            align_arrays=False,
            token="tilepool",
            meta=np.empty([0] * len(labels), dtype.numpy),
        )

    def _check_write(self) -> None:
        for axis in self._scope.free_axes(self._statement.left):
            if self._grid.is_cut(axis) and Along(axis, 1) not in self._result:
                raise self._grid.refusal(axis, f"the write to {ast.unparse(self._statement.left)}")

    def _localise(self, node: ast.expr) -> ast.expr:
        grid, scope = self._grid, self._scope
        match node:
            case ast.Name(name) if scope.axis(node) and grid.is_cut(name):
                if name not in self._origins:
                    self._origins[name] = scope.new_name(name)
                return ast.BinOp(node, ast.Add(), ast.Name(self._origins[name]))
            case ast.Name(name) if name in scope.arrays and scope.is_scalar(name):
                return ast.Name(self._operand(name, ()))
            case ast.Subscript():
                return self._read(node, grid.dimensions(node, is_written=False))
            case ast.BinOp(ast.Name(name) as axis, ast.Mod(), ast.Constant(int(by))) if (
                scope.axis(axis) and 0 < by < 2**63 and grid.is_aligned(Along(name, by))
            ):
                return node  # The server splits an axis only where it sees this form.
            case ast.Call(ast.Name(function), [term, *axes], keywords) if function in ALONG_AXES:
                where = [ast.keyword(each.arg, self._localise(each.value)) for each in keywords]
                return call(function, self._localise(term), *axes, keywords=where)
        return rebuilt(node, self._localise)

    def _read(self, node: ast.Subscript, dimensions: Dimensions) -> ast.Subscript:
        name = name_of(node.value)
        operand = self._operand(name, dimensions)
        indices = []
        for index, along, size in zip(
            indices_of(node), dimensions, self._scope.shape(name), strict=True
        ):
            axis = self._scope.axis(index)
            broadcasts = axis and size == 1 < self._statement.extents[axis]
            if along or broadcasts:
                indices.append(index)
            elif axis and not self._grid.is_cut(axis):  # The dimension must not give its extent.
                indices.append(ast.BinOp(index, ast.Add(), ast.Constant(0)))
            else:
                indices.append(self._localise(index))
        return read(operand, indices)

    def _operand(self, tensor: str, dimensions: Dimensions) -> str:
        if (tensor, dimensions) not in self._operands:
            is_first = tensor not in self._operands.values()
            self._operands[tensor, dimensions] = (
                tensor if is_first else self._scope.new_name(tensor)
            )
        return self._operands[tensor, dimensions]

    def _part(self, tensor: str, dimensions: Dimensions) -> Any:
        """What the statement reads of the tensor, in the grid's chunks."""
        array = self._scope.arrays[tensor]
        chunks = tuple(
            self._grid.chunks(along) if along else (size,)
            for along, size in zip(dimensions, array.shape, strict=True)
        )
        return array[tuple(slice(sum(sizes)) for sizes in chunks)].rechunk(chunks, method="tasks")


def _labels(operand: str, dimensions: Dimensions) -> tuple[str, ...]:
    """Dask matches the blocks of dimensions that have the same label."""
    return tuple(along.axis if along else f"{operand} {i}" for i, along in enumerate(dimensions))


def _in_f64(node: ast.expr) -> ast.expr:
    """The same value, with a cast that makes its statement compute in `f64`."""
    match node:
        case ast.Call(ast.Name("where"), [mask, value]):
            return call("where", mask, _in_f64(value))
    always = ast.Compare(call("f64", ast.Constant(0)), [ast.Eq()], [ast.Constant(0)])
    return call("where", always, node, node)
