"""Scans, and powers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array, Description
from .row import Row, shrunk

# PyTorch's call, NumPy's operation, and the tolerance.
SCANS: dict[str, tuple[Callable[[Tensor, int], Tensor], np.ufunc, float]] = {
    "cumsum": (torch.cumsum, np.add, 0),
    "cummax": (lambda x, axis: x.cummax(axis).values, np.maximum, 0),
    "logcumsumexp": (torch.logcumsumexp, np.logaddexp, 1e-5),
}
SHAPES = [
    ("cumsum", 1, (4096, 4096)),
    ("cumsum", 0, (4096, 4096)),
    ("cumsum", 0, (16_000_000,)),
    ("cumsum", 1, (262144, 64)),
    ("cumsum", 0, (262144, 64)),
    ("cummax", 1, (4096, 4096)),
    ("logcumsumexp", 1, (1024, 4096)),
]


def running(name: str, axis: int, *shape: int) -> Row:
    pytorch, operation, tolerance = SCANS[name]
    axes = "ij"[: len(shape)]
    element = f"[{', '.join(axes)}]"

    def whole_numbers() -> Array:
        """Their sums are exact in any order, so one lost term shows even in the longest row."""
        return np.random.default_rng(0).integers(-8, 9, shape, np.int8)

    along = f", {'last' if axis else 'first'} axis" if len(shape) > 1 else ""
    return Row(
        f"{name} f32 {'x'.join(map(str, shape))}{along}",
        f"y{element} = {name}(x{element}, {axes[axis]})",
        dict(x=Description(shape, values=whole_numbers if operation is np.add else None)),
        lambda x: pytorch(x, axis),
        tolerance,
        libraries={"NumPy": lambda x, y: partial(operation.accumulate, x, axis, out=y)},
    )


def powers(length: int) -> Iterator[Row]:
    x = Description((length,), values=lambda: np.random.default_rng(0).uniform(0.5, 2, length))
    inputs = dict(x=x, y=Description((length,)))
    yield Row(f"x ** y f32 {length}", "z[i] = x[i] ** y[i]", inputs, torch.pow, 1e-6)
    yield Row(f"x ** 2.5 f32 {length}", "z[i] = x[i] ** 2.5", dict(x=x), lambda x: x**2.5, 1e-6)


def rows(divisor: int) -> Iterator[Row]:
    for name, axis, shape in SHAPES:
        yield running(name, axis, *shrunk(divisor, *shape))
    yield from powers(*shrunk(divisor, 8_000_000))
