"""Softmax along axes given by number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._errors import ArgumentError, integers
from .formula import Formula, annotation, element, numbered, operand


def softmax(x: Any, axis: int | Sequence[int] | None) -> Formula:
    x = operand(x, "x")
    axes = numbered("i", len(x.shape))
    along = []
    for number in range(len(axes)) if axis is None else integers(axis, "axis"):
        if not -len(axes) <= number < len(axes):
            raise ArgumentError(f"softmax: axis {number} is out of bounds for the shape {x.shape}")
        along.append(axes[number])
    if not along or len(set(along)) < len(along):
        raise ArgumentError(f"softmax needs distinct axes of the shape {x.shape}, not {axis}")
    result = element("y", axes) + annotation([x], floating=True)
    return Formula(f"{result} = softmax({element('x', axes)}, {', '.join(along)})", {"x": x})
