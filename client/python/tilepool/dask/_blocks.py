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
from .._dtypes import BY_NAME, Dtype
from .._space import Space
from ._grid import Along, Grid
from ._precision import computes_in_f64, states_f64
from ._program import Statement
from ._scope import Scope
from ._servers import Servers
from ._syntax import (
    ALONG_AXES,
    ENDS_BLOCK,
    STARTS_BLOCK,
    axes_of,
    call,
    filled,
    indices_of,
    name_of,
    read,
    rebuilt,
    terms_of,
    walk,
)

Dimensions = tuple[Along | None, ...]


@dataclass(frozen=True)
class _Task:
    """Takes a block's number on each cut axis, and then its part of each operand."""

    servers: Servers
    formula: str
    outputs: Sequence[str]
    dtype: np.dtype[Any]  # The block's. If it is a record, each output is one of its fields.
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
        space = Space(extents, self.dynamic)
        results = self.servers.run(self.formula, inputs | starts, space, self.outputs, self.tf32)
        block = results[self.outputs[0]]
        if self.dtype.names:
            block = np.empty(block.shape, self.dtype)
            for field, output in zip(self.dtype.names or (), self.outputs, strict=True):
                block[field] = results[output]
        return block.reshape(block.shape + (1,) * self.added_dimensions)


def _unwrap(argument: Any) -> Any:
    """Dask puts a block in a list for each of its dimensions that the result lacks."""
    return _unwrap(argument[0]) if isinstance(argument, list) else argument


class Blocks:
    """In a block's formula, axes count from the block's corner, and tensors are their parts in it.

    A reduction, a scan or a sort therefore sees only the block's own terms. The statement's right
    side may be a tuple, whose members `partials` computes in one request.
    """

    def __init__(self, statement: Statement, grid: Grid, scope: Scope) -> None:
        self._statement, self._grid, self._scope = statement, grid, scope
        self._operands: dict[tuple[str, Dimensions], str] = {}  # One for each way of reading.
        self._origins: dict[str, str] = {}
        self._left = statement.left
        if statement.is_write:
            self._result = grid.dimensions(self._left, is_written=True)
            self._left = self._read(self._left, self._result)
        else:
            self._result = tuple(Along(name_of(index), 1) for index in indices_of(self._left))
        right = statement.right
        rights = right.elts if isinstance(right, ast.Tuple) else [right]
        self._rights = [ast.unparse(self._localise(self._as_precise(each))) for each in rights]
        nodes = list(walk(statement.left, right))
        self._axes = list(dict.fromkeys(axis for node in nodes if (axis := scope.axis(node))))

    def array(self, dtype: Dtype) -> Any:
        """The statement's result."""
        statement = self._statement
        stated = "" if statement.is_write else f": {dtype.name}"
        formula = f"{ast.unparse(self._left)}{stated} {statement.sign} {self._rights[0]}"
        return self._blockwise(formula, [statement.name], np.dtype(dtype.numpy), ())

    def partials(self, fields: Sequence[str], along: Sequence[str]) -> Any:
        """Each block's results as records, with a field for each member of the right side.

        The array has a last dimension for each axis in `along`, with one element for each block.
        Floats keep the type that they compute in.
        """
        scope = self._scope
        names = [scope.new_name(field) for field in fields]
        lefts = [ast.unparse(read(name, indices_of(self._left))) for name in names]
        lines = list(zip(lefts, self._rights, strict=True))
        inputs = {name: self._part(*key) for key, name in self._operands.items()}
        inputs |= scope.numbers | dict.fromkeys(self._origins.values(), 0)
        space = Space({axis: self._grid.extent(axis) for axis in self._axes})
        untyped = "\n".join(f"{left} = {right}" for left, right in lines)
        natural = scope.servers.describe(untyped, inputs, space, names)
        floats = BY_NAME["f64" if self._statement.in_f64 else "f32"]
        dtypes = [floats if natural[name].dtype.is_float else natural[name].dtype for name in names]
        formula = "\n".join(
            f"{left}: {dtype.name} = {right}"
            for (left, right), dtype in zip(lines, dtypes, strict=True)
        )
        record = np.dtype(
            [(field, dtype.numpy) for field, dtype in zip(fields, dtypes, strict=True)]
        )
        return self._blockwise(formula, names, record, along)

    def _blockwise(
        self,
        formula: str,
        outputs: Sequence[str],
        dtype: np.dtype[Any],
        partial_along: Sequence[str],
    ) -> Any:
        statement, grid, scope = self._statement, self._grid, self._scope
        numbered = [along.axis for along in self._result if along] + list(partial_along)
        task = _Task(
            scope.servers,
            formula,
            outputs,
            dtype,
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
            meta=np.empty([0] * len(labels), dtype),
        )

    def _as_precise(self, right: ast.expr) -> ast.expr:
        """The same value, computed in the type that the user's whole statement computes in.

        That type depends on what a statement reads, so a condition that always holds can set it.
        """
        statement, scope = self._statement, self._scope
        if statement.in_f64 and not states_f64(scope, statement.left, right):
            always = filled("f64(0) == 0")
        elif not statement.in_f64 and computes_in_f64(scope, statement.left, right):
            zero = scope.add("zero", da.zeros((), dtype=np.float32))
            always = filled("zero == 0", zero=ast.Name(zero))
        else:
            return right
        match right:
            case ast.Call(ast.Name("where"), [mask, value]):
                return call("where", ast.BoolOp(ast.And(), [always, mask]), value)
        # A write takes it as a mask, so that the server still sees `y[g[i]] = maximum(y[g[i]], e)`.
        return call("where", always, right, *([] if statement.is_write else [right]))

    def _localise(self, node: ast.expr) -> ast.expr:
        grid, scope = self._grid, self._scope
        match node:
            case ast.Name(name) if scope.axis(node) and grid.is_cut(name):
                if name not in self._origins:
                    self._origins[name] = scope.new_name(name)
                return ast.BinOp(node, ast.Add(), ast.Name(self._origins[name]))
            case ast.Name(name) if name in scope.arrays and scope.is_scalar(name):
                return ast.Name(self._operand(name, ()))
            case ast.Subscript() if self._is_target(node):
                return self._read(node, self._result)
            case ast.Subscript():
                return self._read(node, grid.dimensions(node, is_written=False))
            case ast.BinOp(ast.Name(name) as axis, ast.Mod(), ast.Constant(int(by))) if (
                scope.axis(axis) and 0 < by < 2**63 and grid.is_aligned(Along(name, by))
            ):
                return node  # The server splits an axis only where it sees this form.
            case ast.Call(ast.Name(function), [coordinate]) if function == STARTS_BLOCK:
                return filled("j == 0", j=coordinate)
            case ast.Call(ast.Name(function), [coordinate]) if function == ENDS_BLOCK:
                return filled("j == size(j) - 1", j=coordinate)
            case ast.Call(ast.Name(function), _, keywords) if function in ALONG_AXES:
                terms = map(self._localise, terms_of(node))
                options = [ast.keyword(each.arg, self._localise(each.value)) for each in keywords]
                return call(function, *terms, *map(ast.Name, axes_of(node)), keywords=options)
        return rebuilt(node, self._localise)

    def _is_target(self, node: ast.Subscript) -> bool:
        """Whether it reads what the statement writes. The server must see one tensor in both."""
        statement = self._statement
        is_same_tensor = statement.is_write and name_of(node.value) == statement.name
        return is_same_tensor and ast.unparse(node) == ast.unparse(statement.left)

    def _read(self, node: ast.Subscript, dimensions: Dimensions) -> ast.Subscript:
        name = name_of(node.value)
        operand = self._operand(name, dimensions)
        indices: list[ast.expr] = []
        for index, along, size in zip(
            indices_of(node), dimensions, self._scope.shape(name), strict=True
        ):
            axis = self._scope.axis(index)
            broadcasts = axis and size == 1 < self._grid.extent(axis)
            if along and along.per_block:
                indices.append(ast.Constant(0))
            elif along or broadcasts:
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
