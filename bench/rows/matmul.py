"""Matrix products. N and T say whether each operand is stored as written or transposed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ..arrays import Array, Description
from ..peers import blas, onednn
from .row import Call, Library, Row, shrunk

TOLERANCES = {"f32": 3e-5, "bf16": 1e-2, "i8": 0}

# The batch, m, n and k, and the layout.
SHAPES = [
    (1, 1024, 1024, 1024, "NN"),
    (1, 2048, 2048, 2048, "NN"),
    (1, 2048, 2048, 2048, "NT"),
    (1, 2048, 2048, 2048, "TN"),
    (1, 2048, 2048, 2048, "TT"),
    (1, 4096, 4096, 4096, "NN"),
    (1, 1023, 1025, 1027, "NN"),
    (1, 3001, 1999, 2503, "NT"),
    (1, 1, 8192, 8192, "NN"),
    (1, 1, 8192, 8192, "NT"),
    (1, 4, 8192, 8192, "NT"),
    (1, 16, 4096, 4096, "NN"),
    (1, 16, 4096, 4096, "NT"),
    (1, 64, 4096, 4096, "NN"),
    (1, 64, 4096, 4096, "NT"),
    (1, 4096, 32, 4096, "NN"),
    (1, 4096, 4096, 64, "NN"),
    (64, 256, 256, 256, "NN"),
    (1024, 64, 64, 64, "NT"),
]
INT8_SHAPES = [SHAPES[i] for i in (1, 2, 5, 7, 9, 14, 17)]


def product(dtype: str, batch: int, m: int, n: int, k: int, order: str) -> Row:
    def written(*operands: Any) -> list[Any]:
        return [x.swapaxes(-1, -2) if o == "T" else x for x, o in zip(operands, order, strict=True)]

    def pytorch(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        a, b = written(a, b)
        if a.dtype != torch.int8:
            return a @ b
        return torch.stack(list(map(torch._int_mm, a, b))) if batch > 1 else torch._int_mm(a, b)

    def adapted(library: Library) -> Library:
        def set_up(a: Array, b: Array, c: Array) -> Call:
            return library(*written(a, b), c)

        return set_up

    libraries: dict[str, Library] = {"oneDNN": onednn.matmul}
    if batch == 1:
        libraries["oneDNN, packed"] = partial(onednn.matmul, packs=True)
    if batch == 1 and dtype == "f32":
        libraries |= {"oneDNN sgemm": blas.onednn_gemm, "OpenBLAS": blas.openblas}
    z, many = ("z, ", (batch,)) if batch > 1 else ("", ())
    left, right = "m, k" if order[0] == "N" else "k, m", "k, n" if order[1] == "N" else "n, k"
    return Row(
        f"{dtype} {f'{batch} of ' * (batch > 1)}{m}x{n}x{k} {order}",
        f"c[{z}m, n]{': i32' * (dtype == 'i8')} = sum(a[{z}{left}] * b[{z}{right}], k)",
        dict(
            a=Description(many + ((m, k) if order[0] == "N" else (k, m)), dtype),
            b=Description(many + ((k, n) if order[1] == "N" else (n, k)), dtype),
        ),
        pytorch,
        TOLERANCES[dtype],
        operations=2 * batch * m * n * k,
        arithmetic=dtype,
        constants=["b"] * (batch == 1),
        libraries={name: adapted(library) for name, library in libraries.items()},
        reference=lambda a, b: pytorch(a.double(), b.double()),
    )


def rows(divisor: int) -> Iterator[Row]:
    for dtype in TOLERANCES:
        for *sizes, order in INT8_SHAPES if dtype == "i8" else SHAPES:
            batch, m, n, k = shrunk(divisor, *sizes)
            yield product(dtype, batch, m, n, k, order)
