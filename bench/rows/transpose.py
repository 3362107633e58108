"""Copies that permute the dimensions."""

from __future__ import annotations

from collections.abc import Iterator

from ..arrays import Description
from ..peers import onednn
from .row import Row, shrunk

# The type, the shape, and the source of each of the result's dimensions.
SHAPES = [
    ("f32", (4096, 4096), (1, 0)),
    ("f32", (3001, 5003), (1, 0)),
    ("bf16", (8192, 4096), (1, 0)),
    ("u8", (8192, 8192), (1, 0)),
    ("f32", (64, 64, 56, 56), (0, 2, 3, 1)),
    ("f32", (64, 56, 56, 64), (0, 3, 1, 2)),
    ("f32", (16, 1024, 16, 64), (0, 2, 1, 3)),
]


def permutation(dtype: str, shape: tuple[int, ...], order: tuple[int, ...]) -> Row:
    axes = "ijkl"[: len(shape)]
    moved = [axes[i] for i in order]
    return Row(
        f"{dtype} {'x'.join(map(str, shape))} {axes} to {''.join(moved)}",
        f"y[{', '.join(moved)}] = x[{', '.join(axes)}]",
        dict(x=Description(shape, dtype)),
        lambda x: x.permute(order).contiguous(),
        0,
        compiles=True,
        libraries={"oneDNN": lambda x, y: onednn.reorder(x.transpose(order), y)},
    )


def rows(divisor: int) -> Iterator[Row]:
    for dtype, shape, order in SHAPES:
        yield permutation(dtype, tuple(shrunk(divisor, *shape)), order)
