"""Tensors that are made from nothing but their coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _dtypes
from .._errors import ArgumentError, integers
from .._space import Space
from .formula import Formula, element, numbered


def zeros(shape: int | Sequence[int], dtype: Any) -> Formula:
    return recipe(shape, dtype, "0", {})


def arange(shape: int | Sequence[int], dtype: Any) -> Formula:
    return recipe(shape, dtype, "{position}", {})


def recipe(shape: int | Sequence[int], dtype: Any, value: str, inputs: dict[str, Any]) -> Formula:
    """In `value`, {position} stands for an element's number in row-major order."""
    extents = integers(shape, "an extent")
    if any(extent < 0 for extent in extents):
        raise ArgumentError(f"the shape {extents} has a negative extent")
    axes = numbered("i", len(extents))
    position = axes[0] if axes else "0"
    for axis in axes[1:]:
        position = f"({position} * size({axis}) + {axis})"
    text = f"{element('y', axes)}: {_dtypes.lookup(dtype).name} = {value.format(position=position)}"
    # With every axis dynamic, one kernel serves all shapes of a rank.
    return Formula(text, inputs, Space(dict(zip(axes, extents, strict=True)), dynamic=axes))
