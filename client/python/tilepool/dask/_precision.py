"""Whether a statement computes in `f64`. Once it is cut up, each of its parts must be told to."""

from __future__ import annotations

import ast
import enum

import numpy as np

from .. import _dtypes
from ._scope import CONSTANTS, Scope
from ._syntax import (
    ALONG_AXES,
    BLOCK_NUMBER,
    ENDS_BLOCK,
    STARTS_BLOCK,
    function_of,
    name_of,
    operands_of,
    terms_of,
    walk,
)

_WIDE_INTEGERS = {"i32", "u32", "i64"}
_KEEP_THE_KIND = {
    *("abs", "relu", "minimum", "maximum", "clamp", "floor", "ceil", "round", "trunc"),
    *("sign", "popcount", "sum", "prod", "max", "min", "sort"),
    *("cumsum", "cumprod", "cummax", "cummin", "recurrence"),
}
_ALWAYS_NARROW = {
    *("any", "all", "bool", "size", "isnan", "isinf", "isfinite"),
    *(BLOCK_NUMBER, STARTS_BLOCK, ENDS_BLOCK),
}


class _Kind(enum.IntEnum):
    """Arithmetic gives the greatest of its operands' kinds."""

    NARROW = 0  # A condition, or any integer but the next.
    WIDE = 1  # An integer that comes from a tensor of 32 bits or more.
    FLOAT = 2


def states_f64(scope: Scope, *nodes: ast.expr) -> bool:
    """Whether these read or cast to `f64`."""
    return any("f64" in (function_of(node), _type_read(scope, node)) for node in walk(*nodes))


def computes_in_f64(scope: Scope, *nodes: ast.expr) -> bool:
    """It also does if it reads no float tensor, and makes floats from wide integers."""
    if states_f64(scope, *nodes):
        return True
    read = {_type_read(scope, node) for node in walk(*nodes)} - {""}
    if any(_dtypes.BY_NAME[name].is_float for name in read):
        return False
    kinds = _Kinds(scope)
    for node in nodes:
        kinds.of(node)
    return kinds.converts_wide


def reads_a_tensor(scope: Scope, node: ast.expr) -> bool:
    return any(_type_read(scope, part) for part in walk(node))


def is_float(scope: Scope, node: ast.expr) -> bool:
    return _Kinds(scope).of(node) == _Kind.FLOAT


def as_float(scope: Scope, node: ast.expr) -> ast.expr:
    return node if is_float(scope, node) else ast.BinOp(node, ast.Mult(), ast.Constant(1.0))


def _type_read(scope: Scope, node: ast.expr) -> str:
    is_read = isinstance(node, ast.Subscript)
    name = name_of(node.value if isinstance(node, ast.Subscript) else node)
    if name in scope.arrays and (is_read or scope.is_scalar(name)):
        return _dtypes.lookup(scope.arrays[name].dtype).name
    return ""


class _Kinds:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.converts_wide = False  # Whether a node so far has made a float of a wide integer.

    def of(self, node: ast.expr) -> _Kind:
        operands = operands_of(node)
        kinds = list(map(self.of, operands))
        if stored := _type_read(self._scope, node):
            wide_or_not = _Kind.WIDE if stored in _WIDE_INTEGERS else _Kind.NARROW
            return _Kind.FLOAT if _dtypes.BY_NAME[stored].is_float else wide_or_not
        match node:
            case ast.Constant() | ast.Name():
                return _Kind.FLOAT if self._is_given_float(node) else _Kind.NARROW
            case ast.Compare():  # With a number as it was given, the comparison is exact.
                pairs = zip(operands, kinds, strict=True)
                self._join([kind for side, kind in pairs if not self._is_given_float(side)])
            case ast.BinOp(_, ast.Div() | ast.Pow()):
                return self._join([*kinds, _Kind.FLOAT])
            case ast.BinOp() | ast.UnaryOp():
                return self._join(kinds)
            case ast.Call(ast.Name(function)):
                count = len(terms_of(node)) if function in ALONG_AXES else len(kinds)
                return self._of_call(function, kinds[:count])
        return _Kind.NARROW

    def _of_call(self, function: str, kinds: list[_Kind]) -> _Kind:
        cast = _dtypes.BY_NAME.get(function)
        if function in _ALWAYS_NARROW:
            return _Kind.NARROW
        if function in ("argmax", "argmin", "argsort") or (cast and not cast.is_float):
            return _Kind.WIDE if kinds[0] == _Kind.WIDE else _Kind.NARROW
        if function in ("pad", "random"):
            return kinds[0] if function == "pad" else _Kind.FLOAT
        if function == "where":
            return self._join(kinds[1:])
        return self._join(kinds if function in _KEEP_THE_KIND else [*kinds, _Kind.FLOAT])

    def _join(self, kinds: list[_Kind]) -> _Kind:
        self.converts_wide |= _Kind.WIDE in kinds and _Kind.FLOAT in kinds
        return max(kinds, default=_Kind.NARROW)

    def _is_given_float(self, node: ast.expr) -> bool:
        match node:
            case ast.UnaryOp(ast.USub(), operand):
                return self._is_given_float(operand)
            case ast.Name(name) if name in self._scope.numbers:
                dtype = np.result_type(self._scope.numbers[name])
                return dtype.kind not in "biu" and _dtypes.lookup(dtype).is_float
            case ast.Name(name):
                return name in CONSTANTS and name not in self._scope.arrays
        return isinstance(node, ast.Constant) and isinstance(node.value, float)
