"""Reads and builds a formula's trees. Nodes are shared, and so never changed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator

REDUCTIONS = {"sum", "prod", "max", "min", "mean", "logsumexp", "argmax", "argmin", "any", "all"}
SCANS = {"cumsum", "cumprod", "cummax", "cummin", "logcumsumexp", "recurrence"}
SORTS = {"sort", "argsort"}
ALONG_AXES = {*REDUCTIONS, *SCANS, *SORTS, "softmax"}  # Functions whose later arguments name axes.

# These functions of an axis are not in the language. This package writes them where it merges
# blocks, and replaces them before it sends a block's formula.
BLOCK_NUMBER = "block_number"  # The index of a dimension that has one element for each block.
STARTS_BLOCK = "starts_block"  # Whether the coordinate is its block's first.
ENDS_BLOCK = "ends_block"  # Whether it is its block's last.


def name_of(node: ast.AST | None) -> str:
    """A bare name's text, and else nothing."""
    return node.id if isinstance(node, ast.Name) else ""


def function_of(node: ast.AST) -> str:
    return name_of(node.func) if isinstance(node, ast.Call) else ""


def indices_of(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def terms_of(node: ast.Call) -> list[ast.expr]:
    """The arguments that come before the axes, in a call of one of `ALONG_AXES`."""
    return node.args[: 2 if function_of(node) == "recurrence" else 1]


def axes_of(node: ast.Call) -> list[str]:
    """The axes that a call of one of `ALONG_AXES` runs along."""
    return list(map(name_of, node.args[len(terms_of(node)) :]))


def is_option(node: ast.Call, keyword: ast.keyword) -> bool:
    """Any keyword that is not an option names an axis, and gives its extent."""
    is_sort = function_of(node) in SORTS
    return keyword.arg == "where" or (is_sort and keyword.arg in ("at", "descending"))


def option(node: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in node.keywords if each.arg == name), None)


def dropped_axes(node: ast.expr) -> list[str]:
    """The axes that the node's operands vary along, but its value does not."""
    if not isinstance(node, ast.Call):
        return []
    function = function_of(node)
    drops = function in REDUCTIONS or (function in SORTS and option(node, "at"))
    return axes_of(node) if drops else []


def read(tensor: str, indices: Iterable[ast.expr]) -> ast.Subscript:
    listed = list(indices)
    return ast.Subscript(ast.Name(tensor), listed[0] if len(listed) == 1 else ast.Tuple(listed))


def call(function: str, *arguments: ast.expr, keywords: Iterable[ast.keyword] = ()) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), list(keywords))


def like(node: ast.Call, function: str, *terms: ast.expr) -> ast.Call:
    """A call of another function on other terms, with the node's axes and its `where=`."""
    kept = [each for each in node.keywords if each.arg == "where"]
    return call(function, *terms, *map(ast.Name, axes_of(node)), keywords=kept)


def filled(template: str, **parts: ast.expr) -> ast.expr:
    """The expression that `template` spells, with these parts in place of their names."""

    def fill(node: ast.expr) -> ast.expr:
        return parts[node.id] if isinstance(node, ast.Name) else rebuilt(node, fill)

    return fill(ast.parse(template, mode="eval").body)


def rebuilt(node: ast.expr, change: Callable[[ast.expr], ast.expr]) -> ast.expr:
    """The node, with `change` applied to each operand. A tensor's or a function's name is none."""
    match node:
        case ast.Subscript():
            return read(name_of(node.value), map(change, indices_of(node)))
        case ast.Slice(ast.expr() as axis, ast.expr() as extent):
            return ast.Slice(change(axis), change(extent))
        case ast.Call(ast.Name("size"), [tensor, dimension]):
            return call("size", tensor, change(dimension))
        case ast.Call(ast.Name(function), arguments, keywords):
            changed = (ast.keyword(each.arg, change(each.value)) for each in keywords)
            return call(function, *map(change, arguments), keywords=changed)
        case ast.UnaryOp(operator, operand):
            return ast.UnaryOp(operator, change(operand))
        case ast.BinOp(left, operator, right):
            return ast.BinOp(change(left), operator, change(right))
        case ast.BoolOp(operator, parts):
            return ast.BoolOp(operator, list(map(change, parts)))
        case ast.Compare(left, operators, others):
            return ast.Compare(change(left), operators, list(map(change, others)))
        case ast.Tuple(parts):
            return ast.Tuple(list(map(change, parts)))
    return node


def operands_of(node: ast.expr) -> list[ast.expr]:
    operands: list[ast.expr] = []

    def note(operand: ast.expr) -> ast.expr:
        operands.append(operand)
        return operand

    rebuilt(node, note)
    return operands


def walk(*nodes: ast.expr) -> Iterator[ast.expr]:
    """From left to right, each node before its operands."""
    unvisited = list(reversed(nodes))
    while unvisited:
        yield (node := unvisited.pop())
        unvisited += reversed(operands_of(node))
