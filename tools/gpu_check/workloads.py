"""The rows that only a GPU runs: larger sizes, and its own types. Some have a target."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from bench.arrays import Description
from bench.rows.attention import Attention
from bench.rows.row import Row

MATMUL_TARGET = 0.9  # Of cuBLAS's speed.
STREAMING_TARGET = 0.85  # Of a copy's bandwidth.

Targeted = tuple[Row, float | None]


def _scaled_mm(a: torch.Tensor, b: torch.Tensor) -> Callable[[], torch.Tensor]:
    one = torch.ones((), device=a.device)
    return lambda: torch._scaled_mm(a, b.T, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)


def matmuls(small: int, large: int) -> Iterator[Targeted]:
    def square(dtype: str, n: int, tolerance: float) -> Row:
        return Row(
            f"{dtype} {n}^3",
            "c[m, n] = sum(a[m, k] * b[k, n], k)",
            dict.fromkeys("ab", Description((n, n), dtype)),
            torch.matmul,
            tolerance,
            operations=2 * n**3,
        )

    yield square("bf16", small, 1e-2), MATMUL_TARGET
    yield square("bf16", large, 1e-2), MATMUL_TARGET
    yield square("f16", small, 2e-3), None
    yield replace(square("f32", small, 1e-2), name=f"tf32 {small}^3", tf32=True), None
    fp8 = replace(
        square("f8e4m3", small, 2e-2),
        formula="c[m, n]: bf16 = sum(a[m, k] * b[n, k], k)",
        pytorch=lambda a, b: a @ b.T,
        others={"PyTorch": _scaled_mm},
    )
    yield fp8, None


def attentions(length: int) -> Iterator[Targeted]:
    """Four query heads share each head's keys, and the dimension is 128."""
    heads = max(length // 512, 1)
    for causal in (False, True):
        yield Attention(1, 4 * heads, heads, length, length, 128, causal, "bf16").row(), None


def streams(n: int) -> Iterator[Targeted]:
    def stream(
        name: str,
        formula: str,
        function: Callable[..., torch.Tensor],
        tolerance: float,
        **inputs: Description,
    ) -> Targeted:
        return Row(name, formula, inputs, function, tolerance), STREAMING_TARGET

    x, wide = Description((n, n)), Description((n, 2 * n), "bf16")
    yield stream("copy", "y[i, j] = x[i, j]", torch.clone, 0, x=x)
    yield stream("add", "z[i, j] = x[i, j] + y[i, j]", torch.add, 1e-6, x=x, y=x)
    yield stream("cast", "y[i, j]: bf16 = x[i, j]", lambda x: x.bfloat16(), 1e-2, x=x)
    yield stream("silu bf16", "y[i, j] = silu(x[i, j])", torch.nn.functional.silu, 1e-2, x=wide)
    yield stream("transpose", "y[j, i] = x[i, j]", lambda x: x.T.contiguous(), 0, x=x)
    yield stream("sum of rows", "y[i] = sum(x[i, j], j)", lambda x: x.sum(1), 1e-4, x=x)
    yield stream("sum of columns", "y[j] = sum(x[i, j], i)", lambda x: x.sum(0), 1e-4, x=x)
    yield stream("max of all", "y = max(x[i, j], i, j)", torch.amax, 0, x=x)
    vector = Description((2 * n,), "bf16")
    yield stream(
        "matrix-vector bf16", "y[i] = sum(w[i, k] * x[k], k)", torch.mv, 1e-2, w=wide, x=vector
    )
