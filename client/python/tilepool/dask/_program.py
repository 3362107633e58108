"""A formula's statements, each made to stand alone: with no definition, `size` or inline extent."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._errors import ArgumentError
from .._formulas.parsing import parse
from ._precision import computes_in_f64
from ._scope import Scope
from ._syntax import (
    ALONG_AXES,
    call,
    function_of,
    indices_of,
    is_option,
    name_of,
    read,
    rebuilt,
    walk,
)

_MOST_NODES = 100_000  # With definitions in place, a formula's size can double with each line.


@dataclass(frozen=True)
class Statement:
    left: ast.Subscript
    sign: str  # "=", "+=" or "-=".
    right: ast.expr
    is_write: bool  # Into a tensor that exists.
    extents: Mapping[str, int]
    in_f64: bool

    @property
    def name(self) -> str:
        return name_of(self.left.value)


@dataclass(frozen=True)
class _Line:
    left: ast.expr
    sign: str
    right: ast.expr
    dtype: str


class Program:
    def __init__(self, formula: str, stated: Mapping[str, int]) -> None:
        self._lines = [_line(statement) for statement in parse(formula)]
        self._stated = stated
        self._definitions: dict[str, ast.expr] = {}

    @property
    def tensors(self) -> list[str]:
        """Those that the statements make or write."""
        lefts = [line.left for line in self._lines]
        return [name_of(left.value) for left in lefts if isinstance(left, ast.Subscript)]

    def statements(self, scope: Scope, results: Iterable[str]) -> Iterator[Statement]:
        """The caller puts each one's result into the scope before it takes the next."""
        for line in self._lines:
            right = self._expand(line.right)
            if isinstance(line.left, ast.Subscript):
                left = read(name_of(line.left.value), map(self._expand, indices_of(line.left)))
                yield self._settle(_Line(left, line.sign, right, line.dtype), scope)
            else:
                cast = call(line.dtype, right) if line.dtype else right
                self._definitions[name_of(line.left)] = cast
        for name in results:
            if name not in scope.arrays:
                yield self._settle(
                    _Line(read(name, []), "=", self._expand(ast.Name(name)), ""), scope
                )

    def _expand(self, node: ast.expr) -> ast.expr:
        return self._definitions.get(name_of(node)) or rebuilt(node, self._expand)

    def _settle(self, line: _Line, scope: Scope) -> Statement:
        assert isinstance(line.left, ast.Subscript)
        name = name_of(line.left.value)
        if next(itertools.islice(walk(line.left, line.right), _MOST_NODES, None), None):
            raise ArgumentError(
                f"{name} has over {_MOST_NODES} operations with its definitions in place, which is "
                "too many for Dask: make some of them tensors"
            )
        is_write = name in scope.arrays
        nodes = list(walk(line.left, line.right))
        inline = {axis: _measure(extent, scope) for axis, extent in _inline_extents(nodes)}
        extents = {axis: 1 for node in nodes if (axis := scope.axis(node))}
        for node in nodes:
            if isinstance(node, ast.Subscript) and (is_write or node is not line.left):
                sizes = zip(indices_of(node), scope.shape(name_of(node.value)), strict=True)
                extents |= {
                    scope.axis(at): size for at, size in sizes if scope.axis(at) and size != 1
                }
        extents |= {axis: size for axis, size in self._stated.items() if axis in extents} | inline

        def unbroadcast(index: ast.expr, size: int) -> ast.expr:
            is_short = size < inline.get(name_of(index), 0)
            return ast.BinOp(index, ast.Add(), ast.Constant(0)) if is_short else index

        def settle(node: ast.expr) -> ast.expr:
            match node:
                case ast.Call(ast.Name("size"), [ast.Name(axis)]):
                    return ast.Constant(extents[axis])
                case ast.Call(ast.Name("size"), [ast.Name(tensor), ast.Constant(int(dimension))]):
                    return ast.Constant(scope.shape(tensor)[dimension])
                case ast.Slice(ast.Name() as bare):
                    return bare
                case ast.Call(ast.Name(function), arguments, keywords) if function in ALONG_AXES:
                    axes = [
                        ast.Name(str(each.arg)) for each in keywords if not is_option(node, each)
                    ]
                    kept = [each for each in keywords if is_option(node, each)]
                    node = call(function, *arguments, *axes, keywords=kept)
                case ast.Subscript(ast.Name(tensor)) if tensor in scope.arrays:
                    indices = map(settle, indices_of(node))
                    return read(tensor, map(unbroadcast, indices, scope.shape(tensor)))
            return rebuilt(node, settle)

        left, right = settle(line.left), settle(line.right)
        assert isinstance(left, ast.Subscript)
        in_f64 = line.dtype == "f64" or computes_in_f64(scope, left, right)
        return Statement(left, line.sign, right, is_write, extents, in_f64)


def _line(statement: ast.stmt) -> _Line:
    match statement:
        case ast.Assign([left], right):
            return _Line(left, "=", right, "")
        case ast.AnnAssign(left, dtype, ast.expr() as right):
            return _Line(left, "=", right, name_of(dtype))
        case ast.AugAssign(left, operator, right):
            return _Line(left, "-=" if isinstance(operator, ast.Sub) else "+=", right, "")
    raise ArgumentError(f"line {statement.lineno} is not a statement")


def _inline_extents(nodes: Iterable[ast.expr]) -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        if isinstance(node, ast.Slice) and node.upper:
            yield name_of(node.lower), node.upper
        elif isinstance(node, ast.Call) and function_of(node) in ALONG_AXES:
            yield from (
                (str(each.arg), each.value) for each in node.keywords if not is_option(node, each)
            )


def _measure(extent: ast.expr, scope: Scope) -> int:
    """A server does the arithmetic, since the language's is not Python's."""
    if isinstance(extent, ast.Constant):
        return int(ast.literal_eval(extent))
    result, axis = scope.new_name("extent"), scope.new_name("axis")
    formula = f"{result}[{axis}:{ast.unparse(extent)}] = 0"
    types = scope.servers.describe(formula, scope.numbers | scope.arrays, None, None)
    return types[result].shape[0]
