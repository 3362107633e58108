"""Requests whose default plans on sm_90 take every way through the tensor cores' loops."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import tilepool as tp
from tests.conformance.reference import DTYPES
from tests.support.assembly import Assembly
from tests.support.counts import MATMUL

LINEAR = "c[m, n] = sum(a[m, k] * b[n, k], k)"
PAGED = """
    key = pad(k[table[b, j // 16], j % 16, h // 4, d])
    value = pad(v[table[b, j // 16], j % 16, h // 4, e])
    score = sum(q[b, h, i, d] * key, d) / 11
    o[b, h, i, e] = sum(softmax(score, j, where=j < length[b]) * value, j)"""


@dataclass(frozen=True)
class Work:
    formula: str
    inputs: dict[str, tuple[Any, ...]]  # Each one's type, then its shape.
    mark: str = ""  # In the source of a plan that goes the way that this is here for.
    extents: dict[str, int] = field(default_factory=dict)
    dynamic: tuple[str, ...] = ()
    outputs: list[str] | None = None
    spills: int = 0  # Bytes.

    def sources(self, pool: tp.Pool) -> list[str]:
        """Of its kernels that use tensor cores."""
        arrays = {
            name: np.empty(shape, DTYPES[dtype]) for name, (dtype, *shape) in self.inputs.items()
        }
        space = tp.Space(self.extents, dynamic=list(self.dynamic))
        plan = pool.explain(self.formula, arrays, space=space, outputs=self.outputs, tf32=True)
        return [kernel.source for kernel in plan.kernels if kernel.leaf in ("mma", "wgmma")]


def linear(
    m: int,
    n: int,
    k: int,
    dtype: str = "bf16",
    formula: str = LINEAR,
    mark: str = "",
    dynamic: tuple[str, ...] = (),
    **more: Any,
) -> Work:
    inputs = dict(a=(dtype, m, k), b=(dtype, n, k), **more)
    return Work(formula, inputs, mark, dynamic=dynamic)


def attention(
    rows: int,
    keys: int,
    depth: int,
    where: str | None = None,
    score: str = "dot / 11",
    heads: int = 32,
    **how: Any,
) -> Work:
    mask = f", where={where}" if where else ""
    formula = f"""
        dot = sum(q[h, i, d] * k[h // 4, j, d], d)
        o[h, i, e] = sum(softmax({score}, j{mask}) * v[h // 4, j, e], j)"""
    cache = ("bf16", heads // 4, keys, depth)
    return Work(formula, dict(q=("bf16", heads, rows, depth), k=cache, v=cache), **how)


def int4(rows: int, group: int) -> Work:
    formula = f"c[m, n] = sum(a[m, k] * b[n, k] * s[n, k // {group}], k)"
    return Work(
        formula,
        dict(a=("bf16", rows, 4096), b=("i4", 14336, 4096), s=("bf16", 14336, 4096 // group)),
    )


SPLIT, CARRIED, BOUNDED = "kSplits = true", "kCarries = true", "Span Bounds("
TRIANGLE = "c[m, n] = sum(a[m, k] * b[n, k], k, where=k <= m)"
SEGMENTS = "c[z, m, n] = sum(a[m, k] * b[n, k], k, where=start[z] <= k < start[z + 1])"
RESIDUAL = "c[m, n] = gelu(sum(a[m, k] * b[n, k], k) + bias[n]) + r[m, n]"
SCALED = "c[m, n]: bf16 = sum(a[m, k] * s[m, k // 128] * b[n, k] * t[n // 128, k // 128], k)"
CONVOLUTION = "y[b, p, q, o] = sum(pad(x[b, p + r - 1, q + s - 1, c]) * w[o, r, s, c], r, s, c)"

PRODUCTS = {
    "square": Work(MATMUL, dict.fromkeys("ab", ("bf16", 4096, 4096))),
    "split, 48 rows": linear(48, 4096, 4096, mark=SPLIT),
    "512 rows": linear(512, 4096, 4096),
    "fp8": linear(4096, 4096, 4096, "f8e4m3"),
    "long epilogue": linear(
        4096,
        4096,
        1024,
        formula=RESIDUAL,
        mark="kAlternates = true",
        bias=("bf16", 4096),
        r=("bf16", 4096, 4096),
    ),
    "split i8": linear(128, 1024, 8192, "i8", mark=SPLIT),
    "split fp8": linear(128, 1024, 8192, "f8e4m3", mark=SPLIT),
    "carried": linear(4096, 4096, 1 << 18, mark=CARRIED),
    "carried and split": linear(256, 256, 1 << 24, "f16", mark=CARRIED),
    "triangle": linear(4096, 4096, 4096, formula=TRIANGLE, mark=BOUNDED),
    "segments": linear(512, 512, 1 << 14, formula=SEGMENTS, mark=BOUNDED, start=("i32", 9)),
    "dynamic": linear(1000, 1000, 1000, dynamic=("m", "n", "k")),
    "ragged tf32": linear(777, 1001, 3003, "f32"),
    "epilogue": linear(
        256, 4096, 4096, formula=RESIDUAL, bias=("bf16", 4096), r=("bf16", 256, 4096)
    ),
    "int4": int4(128, 32),
    "block scales": linear(
        256, 4096, 4096, "f8e4m3", SCALED, s=("f32", 256, 32), t=("f32", 32, 32)
    ),
    "convolution": Work(
        CONVOLUTION,
        dict(x=("f16", 1, 14, 14, 512), w=("f16", 512, 3, 3, 512)),
        extents=dict(p=14, q=14),
    ),
}

ATTENTIONS = {
    "causal": attention(4096, 4096, 128, "j <= i", mark=BOUNDED),
    "full, heads of 64": attention(1024, 1024, 64),
    "heads of 256": attention(2048, 2048, 256, "j <= i"),
    "soft cap and window": attention(2048, 2048, 128, "i - 512 < j <= i", "30 * tanh(dot / 330)"),
    "split": attention(16, 8192, 128, heads=8, mark=SPLIT),
    "carried": attention(4096, 1 << 19, 64, heads=8, mark=CARRIED),
    "dynamic": attention(1000, 1000, 128, "j <= i", dynamic=("i", "j")),
    "paged": Work(
        PAGED,
        dict(
            q=("f16", 4, 32, 512, 128),
            **dict.fromkeys("kv", ("f16", 1024, 16, 8, 128)),
            table=("i32", 4, 256),
            length=("i32", 4),
        ),
        extents=dict(j=4096, d=128, e=128),
    ),
}

GRADIENT = """
    score = sum(q[h, i, d] * k[h, j, d], d) / 11
    o[h, i, e] = sum(softmax(score, j, where=j <= i) * v[h, j, e], j)
    lse[h, i]: f32 = logsumexp(score, j, where=j <= i)
    p = exp(score - lse[h, i])
    delta[h, i]: f32 = sum(do[h, i, e] * o[h, i, e], e)
    ds = bf16(p * (sum(do[h, i, e] * v[h, j, e], e) - delta[h, i]) / 11)
    dq[h, i, d] = sum(ds * k[h, j, d], j, where=j <= i)
    dk[h, j, d] = sum(ds * q[h, i, d], i, where=j <= i)
    dv[h, j, e] = sum(bf16(p) * do[h, i, e], i, where=j <= i)"""
GRADIENTS = {
    f"gradient, heads of {depth}": Work(
        GRADIENT,
        dict.fromkeys(["q", "k", "v", "do"], ("bf16", 16, 4096, depth)),
        outputs=["dq", "dk", "dv"],
    )
    for depth in (64, 128)
}

# Each has the instruction that takes eight of a thread's decoded weights.
DECODINGS = {
    "1 row, groups of 128": (int4(1, 128), "HMMA"),
    "1 row, groups of 32": (int4(1, 32), "HMMA"),
    "4096 rows, groups of 128": (int4(4096, 128), "STS.128"),
}


def instructions_per_weight(pool: tp.Pool, name: str) -> float:
    """All those of the loop that decodes int4, with its loads and products."""
    work, taker = DECODINGS[name]
    (source,) = work.sources(pool)
    return Assembly.of(source, "sm_90a").instructions_per(taker) / 8


# These are the same ways, with other tiles.
MORE_PRODUCTS = {
    **{
        f"{dtype} {m}x{n}x{k}": linear(m, n, k, dtype)
        for dtype in ("bf16", "i8", "f8e4m3", "f32")
        for m, n, k in [(64, 64, 64), (100, 11008, 4096), (256, 4096, 4096), (8192, 48, 1 << 15)]
    },
    **{
        f"{name} {dtype} {m}x{n}x{k}": linear(m, n, k, dtype, formula, **more)
        for name, formula, more in [
            ("triangle", TRIANGLE, {}),
            ("segments", SEGMENTS, dict(start=("i32", 4))),
            ("dynamic", LINEAR, dict(dynamic=("m", "k"))),
            ("transposed", "c[n, m]: f32 = sum(a[m, k] * b[n, k], k)", {}),
        ]
        for dtype, longest in [("f16", 1 << 19), ("f8e5m2", 1 << 20), ("i8", 1 << 16)]
        for m, n, k in [(130, 200, 9000), (2048, 2048, longest)]
    },
}
_SPILLING = "transposed f16 2048x2048x524288"  # Outside its main loop.
MORE_PRODUCTS[_SPILLING] = replace(MORE_PRODUCTS[_SPILLING], spills=12)
MORE_ATTENTIONS = {
    f"{rows}x{keys}x{depth} {where}": attention(rows, keys, depth, where, heads=4)
    for rows, keys in [(12, 300), (197, 197), (640, 1 << 20)]
    for depth in (32, 80, 128, 192)
    for where in (None, "j <= i + 99")
}
