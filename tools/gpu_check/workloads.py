"""What the benchmark times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

MATMUL_TARGET = 0.9  # Of cuBLAS's speed.
STREAMING_TARGET = 0.85  # Of a copy's bandwidth.


@dataclass(frozen=True)
class Workload:
    name: str
    formula: str
    inputs: dict[str, tuple[tuple[int, ...], torch.dtype]]
    peer: Callable[..., torch.Tensor]  # Takes the inputs, in order, and is timed.
    reference: Callable[..., torch.Tensor]  # Takes them as f64.
    tolerance: float
    operations: int = 0  # With none, it is measured in bytes moved.
    target: float | None = None
    tf32: bool = False


def _scaled_mm(a: torch.Tensor, b: torch.Tensor, one: torch.Tensor) -> torch.Tensor:
    return torch._scaled_mm(a, b.T, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)


def matmuls(small: int, large: int, device: str) -> Iterator[Workload]:
    def square(
        name: str,
        n: int,
        dtype: torch.dtype,
        tolerance: float,
        peer: Callable[..., torch.Tensor] = torch.matmul,
        transposed: bool = False,
        target: float | None = None,
    ) -> Workload:
        result = {"int8": ": i32", "fp8": ": bf16"}.get(name, "")
        return Workload(
            f"{name} {n}^3" + ", b[n, k]" * transposed,
            f"c[m, n]{result} = sum(a[m, k] * b[{'n, k' if transposed else 'k, n'}], k)",
            dict(a=((n, n), dtype), b=((n, n), dtype)),
            peer,
            lambda a, b: a @ (b.T if transposed else b),
            tolerance,
            operations=2 * n**3,
            target=target,
            tf32=name == "tf32",
        )

    yield square("bf16", small, torch.bfloat16, 1e-2, target=MATMUL_TARGET)
    yield square("bf16", large, torch.bfloat16, 1e-2, target=MATMUL_TARGET)
    yield square("bf16", small, torch.bfloat16, 1e-2, lambda a, b: a @ b.T, transposed=True)
    yield square("f16", small, torch.float16, 2e-3)
    yield square("tf32", small, torch.float32, 1e-2)
    yield square("f32", small, torch.float32, 1e-4)
    yield square("int8", small, torch.int8, 0, lambda a, b: torch._int_mm(a, b.T), transposed=True)
    if fp8 := getattr(torch, "float8_e4m3fn", None):
        one = torch.ones((), device=device)
        yield square("fp8", small, fp8, 2e-2, lambda a, b: _scaled_mm(a, b, one), transposed=True)


def attentions(length: int) -> Iterator[Workload]:
    """Four query heads share each head's keys, and the dimension is 128."""

    def attention(name: str, batch: int, rows: int, causal: bool) -> Workload:
        def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=True
            )

        def by_head(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
            """In f64 PyTorch stores the scores, which would not fit for all heads at once."""
            groups = zip(q.split(4, 1), k.split(1, 1), v.split(1, 1), strict=True)
            return torch.cat([attend(*group) for group in groups], 1)

        heads = max(length // 512, 1)
        keys = ((batch, heads, length, 128), torch.bfloat16)
        return Workload(
            f"{name} {length}",
            "score = sum(q[b, h, i, d] * k[b, h // 4, j, d], d) / sqrt(128)\n"
            f"o[b, h, i, e] = sum(softmax(score, j, where={'j <= i' if causal else True})"
            " * v[b, h // 4, j, e], j)",
            dict(q=((batch, 4 * heads, rows, 128), torch.bfloat16), k=keys, v=keys),
            attend,
            by_head,
            3e-2,
            operations=(2 if causal else 4) * batch * 4 * heads * rows * length * 128,
        )

    yield attention("attention", 1, length, causal=False)
    yield attention("causal attention", 1, length, causal=True)
    yield attention("decoding", 8, 1, causal=False)


def streams(n: int) -> Iterator[Workload]:
    def stream(
        name: str,
        formula: str,
        function: Callable[..., torch.Tensor],
        tolerance: float,
        **inputs: tuple[tuple[int, ...], torch.dtype],
    ) -> Workload:
        return Workload(name, formula, inputs, function, function, tolerance, 0, STREAMING_TARGET)

    x, wide = ((n, n), torch.float32), ((n, 2 * n), torch.bfloat16)
    yield stream("copy", "y[i, j] = x[i, j]", torch.clone, 0, x=x)
    yield stream("add", "z[i, j] = x[i, j] + y[i, j]", torch.add, 1e-6, x=x, y=x)
    yield stream("cast", "y[i, j]: bf16 = x[i, j]", lambda x: x.bfloat16(), 1e-2, x=x)
    yield stream("silu bf16", "y[i, j] = silu(x[i, j])", torch.nn.functional.silu, 1e-2, x=wide)
    yield stream("transpose", "y[j, i] = x[i, j]", lambda x: x.T.contiguous(), 0, x=x)
    yield stream("sum of rows", "y[i] = sum(x[i, j], j)", lambda x: x.sum(1), 1e-4, x=x)
    yield stream("sum of columns", "y[j] = sum(x[i, j], i)", lambda x: x.sum(0), 1e-4, x=x)
    yield stream("max of all", "y = max(x[i, j], i, j)", torch.amax, 0, x=x)
    vector = ((2 * n,), torch.bfloat16)
    yield stream(
        "matrix-vector bf16", "y[i] = sum(w[i, k] * x[k], k)", torch.mv, 1e-2, w=wide, x=vector
    )
