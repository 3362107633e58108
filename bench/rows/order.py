"""Top-k, stable sorts, a median and a compaction, all along the last axis."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import DTYPES, Array, Description
from .row import FEW_ROUNDS, Results, Row, shrunk

TOP_K = [(4096, 4096, 10), (256, 50257, 50), (262144, 64, 4), (64, 262144, 1000)]
SORTS = [
    ("sort", "f32", (4_000_000,)),
    ("argsort", "f32", (4096, 1024)),
    ("sort", "f32", (65536, 64)),
    ("argsort", "f32", (4_000_000,)),
    ("sort", "i32", (4_000_000,)),
    ("argsort", "i32", (4_000_000,)),
    ("sort", "i64", (4_000_000,)),
]


def count_repeats(chosen: Tensor) -> Tensor:
    """In each row of coordinates."""
    return (chosen.sort().values.diff() == 0).sum(-1)


def top_k(height: int, width: int, k: int) -> Row:
    def score(values: Tensor, chosen: Tensor, x: Tensor) -> Results:
        """PyTorch may choose any of several values that are equal."""
        return values, x.gather(1, chosen), count_repeats(chosen)

    order = "x[i, j], j, at=r, descending=True"
    return Row(
        f"top-{k} f32 {height}x{width}",
        f"values[i, r:{k}] = sort({order})\nchosen[i, r:{k}] = argsort({order})",
        dict(x=Description((height, width))),
        lambda x: x.topk(k),
        0,
        outputs=["values", "chosen"],
        score=score,
    )


def stable_sort(name: str, dtype: str, *shape: int) -> Row:
    """`name` is "sort" or "argsort". Integer keys have all their bits random."""

    def integers() -> Array:
        limits = np.iinfo(DTYPES[dtype])
        return np.random.default_rng(0).integers(limits.min, limits.max, shape)

    element = "[i, j]" if len(shape) > 1 else "[j]"
    return Row(
        f"{name} {dtype} {'x'.join(map(str, shape))}",
        f"y{element} = {name}(x{element}, j)",
        dict(x=Description(shape, dtype, integers if dtype[0] == "i" else None)),
        lambda x: x.sort(stable=True).values if name == "sort" else x.argsort(stable=True),
        0,
        allocating_libraries={"NumPy": lambda x: partial(getattr(np, name), x, stable=True)},
        rounds=FEW_ROUNDS,
    )


def median(length: int) -> Row:
    middle = (length - 1) // 2  # The lower of two, as in PyTorch.
    return Row(
        f"median f32 {length}",
        "y = sort(x[j], j, at=(size(x, 0) - 1) // 2)",
        dict(x=Description((length,))),
        torch.median,
        0,
        allocating_libraries={"NumPy": lambda x: lambda: np.partition(x, middle)[middle, None]},
    )


def compaction(length: int) -> Row:
    """The peers give only the coordinates that they find, where tilepool fills the rest with -1."""
    return Row(
        f"compaction f32 {length}",
        "y[r:size(x, 0)] = argsort(j, j, where=x[j] > 0, at=r)",
        dict(x=Description((length,))),
        lambda x: (x > 0).nonzero().flatten(),
        0,
        allocating_libraries={"NumPy": lambda x: lambda: np.flatnonzero(x > 0)},
        score=lambda y, x: functional.pad(y, (0, len(x) - len(y)), value=-1),
    )


def rows(divisor: int) -> Iterator[Row]:
    for height, width, k in TOP_K:
        fewer, shorter = shrunk(divisor, height, width)
        yield top_k(fewer, shorter, min(k, shorter))
    for name, dtype, shape in SORTS:
        yield stable_sort(name, dtype, *shrunk(divisor, *shape))
    yield median(*shrunk(divisor, 8_000_000))
    yield compaction(*shrunk(divisor, 16_000_000))
