"""NumPy's einsum and matmul."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import ArgumentError
from .formula import Formula, Operand, annotation, element, numbered, operand
from .subscripts import Labels, Term, in_order, read_subscripts


def matmul(a: Any, b: Any) -> Formula:
    a, b = operand(a, "a"), operand(b, "b")
    shapes = f"matmul of shapes {a.shape} and {b.shape}"
    if not a.shape or not b.shape:
        raise ArgumentError(f"{shapes}: an operand needs at least one dimension")
    rows, columns = ["m"] * (len(a.shape) > 1), ["n"] * (len(b.shape) > 1)
    # The language would broadcast a 1 here.
    if a.shape[-1] != (depth := b.shape[-1 - len(columns)]):
        raise ArgumentError(f"{shapes}: the inner dimensions {a.shape[-1]} and {depth} differ")
    try:
        batch = numbered("b", len(np.broadcast_shapes(a.shape[:-2], b.shape[:-2])))
    except ValueError:
        raise ArgumentError(f"{shapes}: the batch dimensions do not broadcast") from None
    left = element("a", [*batch, *rows, "k"][-len(a.shape) :])
    right = element("b", [*batch, "k", *columns][-len(b.shape) :])
    result = element("c", [*batch, *rows, *columns]) + annotation([a, b])
    return Formula(f"{result} = sum({left} * {right}, k)", {"a": a, "b": b})


def einsum(first: Any, rest: Sequence[Any]) -> Formula:
    spec, terms, target, values, labels = read_subscripts(first, rest)
    operands = {f"x{i}": operand(value, f"operand {i}") for i, value in enumerate(values)}

    hidden = [_ellipsis_rank(*pair) for pair in zip(terms, operands.values(), strict=True)]
    batch = numbered("b", max(hidden))
    indices = [
        term.axes(batch[len(batch) - rank :]) for term, rank in zip(terms, hidden, strict=True)
    ]
    _check_extents(spec, indices, list(operands.values()), labels)

    used = [axis for axes in indices for axis in axes]
    if target:
        kept = target.axes(batch)
        _check_output(spec, kept, used, batch, labels)
    else:
        kept = batch + in_order([axis for axis in labels if used.count(axis) == 1], labels)

    value = " * ".join(map(element, operands, indices))
    if summed := [axis for axis in dict.fromkeys(used) if axis not in kept]:
        value = f"sum({value}, {', '.join(summed)})"
    return Formula(f"{element('out', kept)}{annotation(operands.values())} = {value}", operands)


def _ellipsis_rank(term: Term, value: Operand) -> int:
    rank = len(value.shape) - len(term.before + term.after)
    if rank < 0 or (rank > 0 and not term.has_ellipsis):
        raise ArgumentError(f"einsum's term {term.text} does not fit the shape {value.shape}")
    return rank


def _check_extents(
    spec: str, indices: list[list[str]], operands: list[Operand], labels: Labels
) -> None:
    """An extent of 1 broadcasts between operands, but not along one operand's diagonal."""
    shared: dict[str, int] = {}
    for axes, value in zip(indices, operands, strict=True):
        own: dict[str, int] = {}
        for axis, extent in zip(axes, value.shape, strict=True):
            known = own.setdefault(axis, extent)
            if known == extent and extent != 1:
                known = shared.setdefault(axis, extent)
            if known != extent:
                label = labels.get(axis, "a dimension of '...'")
                raise ArgumentError(f"einsum {spec}: {label} is both {known} and {extent}")


def _check_output(
    spec: str, kept: list[str], used: list[str], batch: list[str], labels: Labels
) -> None:
    for axis in kept:
        if kept.count(axis) > 1:
            raise ArgumentError(f"einsum {spec}: the output repeats {labels[axis]}")
        if axis not in used:
            raise ArgumentError(f"einsum {spec}: the output's {labels[axis]} is in no operand")
    if batch and batch[0] not in kept:
        raise ArgumentError(f"einsum {spec}: the output needs '...' for the extra dimensions")
