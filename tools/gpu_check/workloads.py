"""The rows that only a GPU runs: larger sizes, and its own types. Some have a target.

Each function takes a divisor for its sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.arrays import Description
from bench.rows import rowwise, scan, transpose
from bench.rows.attention import Attention
from bench.rows.conv import Convolution
from bench.rows.fused import int4_product, swiglu
from bench.rows.pairwise import attention_gradient
from bench.rows.row import Results, Row, shrunk

from . import coded_rows

TOLERANCES = {"bf16": 1e-2, "f16": 2e-3, "f32": 1e-2, "f8e4m3": 2e-2}


@dataclass(frozen=True)
class Workload:
    """The target is a ratio to PyTorch's speed or, for a row with no operations, to a copy's."""

    row: Row
    target: float | None = None


def product(dtype: str, m: int, n: int, k: int, order: str = "NT") -> Row:
    """`f32` is multiplied as TF32, and 8-bit floats give `bf16`."""

    def right(b: Tensor) -> Tensor:
        return b if order == "NN" else b.T

    def scaled_mm(a: Tensor, b: Tensor) -> Callable[[], Tensor]:
        """It takes only NT, so it gets the weights transposed beforehand."""
        one, columns = torch.ones((), device=a.device), right(b).T.contiguous().T
        return partial(torch._scaled_mm, a, columns, one, one, out_dtype=torch.bfloat16)

    is_fp8 = dtype == "f8e4m3"
    return Row(
        f"{'tf32' if dtype == 'f32' else dtype} {m}x{n}x{k} {order}",
        f"c[m, n]{': bf16' * is_fp8} = sum(a[m, k] * b[{'k, n' if order == 'NN' else 'n, k'}], k)",
        dict(
            a=Description((m, k), dtype), b=Description((k, n) if order == "NN" else (n, k), dtype)
        ),
        lambda a, b: a @ right(b),
        TOLERANCES[dtype],
        operations=2 * m * n * k,
        others={"PyTorch": scaled_mm} if is_fp8 else {},
        tf32=dtype == "f32",
    )


def with_epilogue(name: str, m: int, n: int, k: int) -> Row:
    linear = "sum(a[m, k] * b[n, k], k) + bias[n]"
    epilogues: dict[str, tuple[str, Callable[..., Tensor]]] = {
        "bias": (linear, lambda a, b, bias: torch.addmm(bias, a, b.T)),
        "bias, residual": (
            f"{linear} + r[m, n]",
            lambda a, b, bias, r: functional.linear(a, b, bias) + r,
        ),
        "bias, GELU, residual": (
            f"gelu({linear}) + r[m, n]",
            lambda a, b, bias, r: functional.gelu(functional.linear(a, b, bias)) + r,
        ),
    }
    expression, pytorch = epilogues[name]
    plain = product("bf16", m, n, k)
    inputs = {**plain.inputs, "bias": Description((n,), "bf16")}
    inputs |= {"r": Description((m, n), "bf16")} if "residual" in name else {}
    return replace(
        plain,
        name=f"bf16 {m}x{n}x{k}, {name}",
        formula=f"c[m, n] = {expression}",
        inputs=inputs,
        pytorch=pytorch,
        tolerance=2e-2,
        compiles=len(inputs) > 3,
    )


def products(divisor: int) -> Iterator[Workload]:
    sized = partial(shrunk, divisor)
    for size in sized(4096, 8192):
        yield Workload(product("bf16", size, size, size, "NN"), 1)
        yield Workload(product("bf16", size, size, size), 1)
        yield Workload(product("f8e4m3", size, size, size), 1)
    m, n, k = sized(4096, 4096, 4096)
    yield Workload(product("f8e4m3", m, n, k, "NN"))
    yield Workload(product("f16", m, n, k, "NN"))
    yield Workload(product("f32", m, n, k, "NN"))
    yield Workload(product("f32", m, n, k))
    for rows in sized(128, 256, 512):
        yield Workload(product("bf16", rows, n, k), 0.9)
    others = {(256, 14336, 4096): 0.9, (16, 14336, 4096): None}
    for sizes, target in (others | {(2048, 2048, 2048): None, (8192, 3072, 768): None}).items():
        m, n, k = sized(*sizes)
        yield Workload(product("bf16", m, n, k), target)


def epilogues(divisor: int) -> Iterator[Workload]:
    sized = partial(shrunk, divisor)
    for name in ("bias", "bias, residual", "bias, GELU, residual"):
        yield Workload(with_epilogue(name, *sized(4096, 4096, 4096)), 1)
    yield Workload(with_epilogue("bias, GELU, residual", *sized(8192, 3072, 768)))
    yield Workload(swiglu("bf16", *sized(2048, 14336, 4096)))


def quantised(divisor: int) -> Iterator[Workload]:
    """With few rows the weights' bytes are the work, and they are too many for the L2 cache."""
    n, k = shrunk(divisor, 28672, 8192)
    for rows, group in [(1, 128), (1, 32), (4, 128), (16, 128)]:
        row = int4_product("bf16", rows, n, k // group, group)
        name = f"int4 {rows}x{n}x{k}, groups of {group}"
        yield Workload(replace(row, name=name, operations=0, compiles=False), 0.8)
    for form, rows in [("zero points", 16), ("MXFP4", 1), ("GGUF", 1)]:
        yield Workload(coded_rows.weights(form, rows, n, k))
    for form in ("MXFP4", "NVFP4"):
        yield Workload(coded_rows.both_sides(form, *shrunk(divisor, 4096)))
    m, n, k = shrunk(divisor, 4096, 8192, 8192)
    row = int4_product("bf16", m, n, k // 128, 128)
    yield Workload(replace(row, name=f"int4 {m}x{n}x{k}, groups of 128"))


def _on_every_back_end(row: Row) -> Row:
    def way(back_end: SDPBackend, *tensors: Tensor) -> Callable[[], Results]:
        def call() -> Results:
            with sdpa_kernel(back_end):
                return row.pytorch(*tensors)

        return call

    back_ends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
    ways = {f"PyTorch, {name}": partial(way, back_end) for name, back_end in back_ends.items()}
    return replace(row, others={**row.others, **ways})


def attentions(divisor: int) -> Iterator[Workload]:
    def forward(*sizes: int, depth: int, causal: bool, target: float | None = None) -> Workload:
        batch, heads, key_heads, rows, keys = sizes
        batch, rows, keys = shrunk(divisor, batch, rows, keys)
        shape = Attention(batch, heads, key_heads, rows, keys, depth, causal, "bf16")
        return Workload(_on_every_back_end(shape.row()), target)

    yield forward(1, 32, 8, 4096, 4096, depth=128, causal=True, target=0.9)
    yield forward(8, 16, 16, 2048, 2048, depth=64, causal=True, target=0.9)
    yield forward(1, 32, 8, 4096, 4096, depth=128, causal=False)
    yield forward(32, 12, 12, 512, 512, depth=64, causal=False)
    yield forward(16, 32, 8, 1, 4096, depth=128, causal=False)
    for heads, tokens, depth in [(16, 4096, 128), (64, 2048, 64)]:
        row = attention_gradient(max(heads // divisor, 1), tokens // divisor, depth, "bf16")
        yield Workload(_on_every_back_end(row), 0.9)


def convolutions(divisor: int) -> Iterator[Workload]:
    for inputs, outputs, size, taps in [(64, 64, 56, 3), (256, 256, 14, 3), (512, 128, 28, 1)]:
        batch, side = shrunk(divisor, 128, size)
        layer = Convolution(inputs, outputs, side, taps, batch=batch, last=True, dtype="bf16")
        yield Workload(replace(layer.row(), name=f"bf16 {batch} of {layer}"))


def streams(divisor: int) -> Iterator[Workload]:
    def stream(
        name: str,
        formula: str,
        function: Callable[..., Tensor],
        tolerance: float,
        **inputs: Description,
    ) -> Workload:
        return Workload(Row(name, formula, inputs, function, tolerance), 0.9)

    (n,) = shrunk(divisor, 8192)
    x, wide = Description((n, n)), Description((n, 2 * n), "bf16")
    yield stream("copy", "y[i, j] = x[i, j]", torch.clone, 0, x=x)
    yield stream("add", "z[i, j] = x[i, j] + y[i, j]", torch.add, 1e-6, x=x, y=x)
    yield stream("cast", "y[i, j]: bf16 = x[i, j]", lambda x: x.bfloat16(), 1e-2, x=x)
    yield stream("silu bf16", "y[i, j] = silu(x[i, j])", functional.silu, 1e-2, x=wide)
    yield stream("sum of rows", "y[i] = sum(x[i, j], j)", lambda x: x.sum(1), 1e-4, x=x)
    yield stream("sum of columns", "y[j] = sum(x[i, j], i)", lambda x: x.sum(0), 1e-4, x=x)
    yield stream("max of all", "y = max(x[i, j], i, j)", torch.amax, 0, x=x)
    vector = Description((2 * n,), "bf16")
    yield stream(
        "matrix-vector bf16", "y[i] = sum(w[i, k] * x[k], k)", torch.mv, 1e-2, w=wide, x=vector
    )
    for row in [
        rowwise.operation("softmax", "f32", n, n),
        rowwise.operation("softmax", "bf16", 4 * n, n // 2),
        rowwise.operation("layer norm", "bf16", 4 * n, n // 2),
        rowwise.operation("RMS norm", "bf16", 4 * n, n // 2),
        transpose.permutation("f32", (n, n), (1, 0)),
        transpose.permutation("bf16", (n, 2 * n), (1, 0)),
        scan.running("cumsum", 1, n, n),
        scan.running("cumsum", 0, n, n),
        scan.running("cumsum", 0, n * n),
    ]:
        yield Workload(replace(row, compiles=False), 0.9)


GROUPS: dict[str, Callable[[int], Iterator[Workload]]] = {
    "products": products,
    "epilogues": epilogues,
    "quantised": quantised,
    "attentions": attentions,
    "convolutions": convolutions,
    "streams": streams,
}
