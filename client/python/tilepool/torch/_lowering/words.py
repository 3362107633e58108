"""Numbers, reductions and other small pieces of a statement."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

import torch

from .._lazy.forms import Scalar
from .._types import name_of
from .draft import current
from .indices import Axis, Index, position, size


class Number:
    """An argument that may change from call to call, and so is an input of the formula.

    A lowering asks for one by a parameter's annotation. It reads like a tensor of rank 0.
    """

    shape: tuple[int, ...] = ()
    ndim = 0

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __getitem__(self, _: object) -> str:
        return self._text


def number(value: Scalar) -> Number:
    """What is not finite is a literal, since the server knows masks by their `-inf`."""
    return Number(current().constant(value) if math.isfinite(value) else f"({value})")


def cast(text: object, dtype: torch.dtype) -> str:
    return f"{name_of(dtype)}({text})"


def lowest(dtype: torch.dtype) -> str:
    """What no element is below."""
    return "-inf" if dtype.is_floating_point else "-9223372036854775807 - 1"


def over(*along: Axis | Iterable[Axis]) -> str:
    """The axes of a reduction, with their extents."""
    every = (axis for each in along for axis in ([each] if isinstance(each, Axis) else each))
    parts = [part for axis in every for part in axis.parts] or Axis(1, whole=True).parts
    return ", ".join(f"{part.name}={part.extent_text}" for part in parts)


def reduced(function: str, text: str, *along: Axis | Iterable[Axis], where: str = "") -> str:
    """Any function that takes axes: a reduction, `softmax`, a scan."""
    listed = over(*along)
    if function in ("max", "min"):  # These refuse an axis that they do not read.
        for name in sorted(set(re.findall(r"(\w+)=", listed)) - set(re.findall(r"\w+", text))):
            text = f"where({name} >= 0, {text}, 0)"
    return f"{function}({text}, {listed}{f', where={where}' if where else ''})"


def total(text: str, *along: Axis | Iterable[Axis], where: str = "") -> str:
    return reduced("sum", text, *along, where=where)


def wrapped(index: str, extent: int) -> Index:
    """An index that counts from the end if it is negative."""
    return Index(f"where({index} < 0, {index} + {size(extent)}, {index})")


def seed() -> Number:
    """Drawn anew for each call."""
    return Number(current().constant(0, is_seed=True))


def random(point: Index | Sequence[Axis], seeded: Number | str | None = None) -> str:
    """Uniform in [0, 1), with 24 bits."""
    return f"random({seeded or seed()}, {point if isinstance(point, Index) else position(point)})"
