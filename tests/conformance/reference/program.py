"""The statements of a formula, run in order."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import InvalidFormula
from .statement import Statement
from .syntax import indices_of, negated, parse, substitute, walk
from .values import DTYPES


def reads(node: ast.expr, name: str, tensors: Mapping[str, Any]) -> bool:
    return any(
        getattr(part.value, "id", None) == name
        if isinstance(part, ast.Subscript)
        else getattr(part, "id", None) == name and np.ndim(tensors[name]) == 0
        for part in walk(node)
    )


def run(
    formula: str,
    inputs: Mapping[str, Any] | None = None,
    space: Mapping[str, int] | None = None,
    outputs: Sequence[str] | None = None,
) -> np.ndarray | dict[str, np.ndarray]:
    """The last statement's tensor or, given `outputs`, the tensors of those names."""
    tensors, stated = dict(inputs or {}), space or {}
    definitions: dict[str, ast.expr] = {}
    outdated: set[str] = set()  # definitions that read a tensor which has since been written
    axes: set[str] = set()

    def statement(target: Any, expression: ast.expr, dtype: str | None = None) -> Statement:
        made = Statement(target, expression, tensors, stated, dtype)
        axes.update(made.axes)
        return made

    def expand(node: ast.expr) -> ast.expr:
        if used := outdated & {part.id for part in walk(node) if isinstance(part, ast.Name)}:
            raise InvalidFormula(f"{min(used)} reads a tensor that was written after it")
        return substitute(node, definitions)

    def execute(line: ast.stmt) -> str:
        match line:
            case ast.Assign(targets=[target], value=expression):
                dtype, add = None, False
            case ast.AnnAssign(target, ast.Name(id=dtype), ast.expr() as expression) if (
                dtype in DTYPES
            ):
                add = False
            case ast.AugAssign(target, ast.Add(), expression):
                dtype, add = None, True
            case ast.AugAssign(target, ast.Sub(), expression):
                dtype, add, expression = None, True, negated(expand(expression))
            case _:
                raise InvalidFormula(f"{ast.unparse(line)} is not a statement")
        expression = expand(expression)
        match target:
            case ast.Name(id=name) if not add and name not in tensors and name not in definitions:
                cast = dtype and ast.Call(ast.Name(dtype), [expression], [])
                definitions[name] = cast or expression
            case ast.Subscript(value=ast.Name(id=name)) if name in tensors and not dtype:
                target = expand(target)
                tensors[name] = statement(target, expression).write(target, expression, add)
                outdated.update(n for n, body in definitions.items() if reads(body, name, tensors))
            case ast.Subscript(value=ast.Name(id=name)) if (
                name not in {*tensors, *definitions} and not add
            ):
                target = expand(target)
                made = statement(target, expression, dtype)
                tensors[name] = made.create(indices_of(target), expression, dtype)
            case _:
                raise InvalidFormula(f"cannot assign to {ast.unparse(target)}")
        return name

    def result(name: str) -> np.ndarray:
        if name in definitions:
            expression = expand(ast.Name(name))
            return statement(None, expression).create([], expression, None)
        if name not in tensors:
            raise InvalidFormula(f"no tensor is named {name}")
        tensor = np.asarray(tensors[name])
        return tensor.astype(tensor.dtype.newbyteorder("="), copy=False)

    try:
        with np.errstate(all="ignore"):
            written = [execute(line) for line in parse(formula)]
            if not written:
                raise InvalidFormula("the formula is empty")
            results = {
                name: result(name) for name in (written[-1:] if outputs is None else outputs)
            }
            if unknown := set(stated) - axes:
                raise InvalidFormula(f"the space names {min(unknown)}, which is no axis here")
            return results[written[-1]] if outputs is None else results
    except RecursionError as error:
        raise InvalidFormula("the formula is nested too deeply") from error
