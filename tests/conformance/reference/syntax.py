"""Parsing, and questions about a formula's tree that need no tensor."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import InvalidFormula
from .operations import REDUCTIONS, SCANS, SORTS


def parse(formula: str) -> list[ast.stmt]:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", formula.lstrip("\ufeff"))]
    try:
        tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, MemoryError) as error:
        raise InvalidFormula(str(error)) from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):  # as written: Python would turn a micro sign into a mu
            node.id = (
                lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode()
            )
        elif isinstance(node, ast.keyword) and node.arg:
            rest = lines[node.lineno - 1].encode()[node.col_offset :].decode()
            node.arg = re.split(r"[\s=#\\]", rest)[0]
    return tree.body


def indices_of(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_call(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in names


def options_of(call: ast.Call) -> set[str]:
    """The keywords of `call` that are not axes."""
    return {"where", "at", "descending"} if is_call(call, *SORTS) else {"where"}


def option(call: ast.Call, name: str) -> ast.expr | None:
    given = [keyword.value for keyword in call.keywords if keyword.arg == name]
    if len(given) > 1:
        raise InvalidFormula(f"{name} is given twice")
    return given[0] if given else None


def operands_of(node: ast.AST) -> list[ast.AST]:
    """A node's children, without the name of the tensor it reads or the function it calls."""
    if isinstance(node, ast.Subscript):
        return list(indices_of(node))
    if is_call(node, "size") and len(node.args) == 2:
        return []
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return list(ast.iter_child_nodes(node))


def walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in operands_of(node):
        yield from walk(child)


def take_extents(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The extents written inline, as `y[p:56]` or `sum(e, r=3)`. Bare axes take their place."""
    for part in list(walk(node)):
        if is_call(part, *REDUCTIONS, *SCANS, *SORTS, "softmax"):
            for keyword in [one for one in part.keywords if one.arg not in options_of(part)]:
                part.keywords.remove(keyword)
                part.args.append(ast.Name(keyword.arg or ""))
                yield part.args[-1].id, keyword.value
    if isinstance(node, ast.Subscript):
        indices = indices_of(node)
        for position, index in enumerate(indices):
            match index:
                case ast.Slice(lower=ast.Name() as axis, upper=ast.expr() as extent, step=None):
                    indices[position] = axis
                    yield axis.id, extent
        node.slice = ast.Tuple(indices, ast.Load())


def factors_of(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return factors_of(node.left) + factors_of(node.right)
    return [node]


def negated(node: ast.expr) -> ast.expr:
    """The right side of `+=` that does what `-= node` does."""
    if is_call(node, "where") and len(node.args) == 2:
        return ast.Call(node.func, [node.args[0], negated(node.args[1])], node.keywords)
    return ast.UnaryOp(ast.USub(), node)


def substitute(node: ast.expr, definitions: Mapping[str, ast.expr]) -> ast.expr:
    holder = ast.Expr(copy.deepcopy(node))
    for parent in list(walk(holder)):
        for field, child in ast.iter_fields(parent):
            if field in ("func",) or (field == "value" and isinstance(parent, ast.Subscript)):
                continue
            setattr(parent, field, _replace(child, definitions))
    return holder.value


def _replace(child: Any, definitions: Mapping[str, ast.expr]) -> Any:
    if isinstance(child, list):
        return [_replace(item, definitions) for item in child]
    if isinstance(child, ast.Tuple):
        return ast.Tuple(_replace(child.elts, definitions), ast.Load())
    if isinstance(child, ast.keyword):
        return ast.keyword(child.arg, _replace(child.value, definitions))
    if isinstance(child, ast.Name) and child.id in definitions:
        return copy.deepcopy(definitions[child.id])
    return child
