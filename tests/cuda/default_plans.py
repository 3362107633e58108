"""Requests whose default plans on sm_90 take every way through the wgmma main loops."""

from dataclasses import dataclass, field

import numpy as np

import tilepool as tp
from tests.conformance.reference import DTYPES
from tests.support.basics import MATMUL

LINEAR = "c[m, n] = sum(a[m, k] * b[n, k], k)"
PAGED = """
    key = pad(k[table[b, j // 16], j % 16, h // 4, d])
    value = pad(v[table[b, j // 16], j % 16, h // 4, e])
    score = sum(q[b, h, i, d] * key, d) / 11
    o[b, h, i, e] = sum(softmax(score, j, where=j < length[b]) * value, j)"""


@dataclass(frozen=True)
class Work:
    formula: str
    inputs: dict  # Each one's type, then its shape.
    mark: str = ""  # In the source of a plan that goes the way that this is here for.
    extents: dict = field(default_factory=dict)
    dynamic: tuple = ()

    def wgmma_sources(self, pool):
        arrays = {
            name: np.empty(shape, DTYPES[dtype]) for name, (dtype, *shape) in self.inputs.items()
        }
        space = tp.Space(self.extents, dynamic=list(self.dynamic))
        plan = pool.explain(self.formula, arrays, space=space, tf32=True)
        return [kernel.source for kernel in plan.kernels if kernel.leaf == "wgmma"]


def linear(m, n, k, dtype="bf16", formula=LINEAR, mark="", dynamic=(), **more):
    inputs = dict(a=(dtype, m, k), b=(dtype, n, k), **more)
    return Work(formula, inputs, mark, dynamic=dynamic)


def attention(rows, keys, depth, where=None, score="dot / 11", heads=32, **how):
    mask = f", where={where}" if where else ""
    formula = f"""
        dot = sum(q[h, i, d] * k[h // 4, j, d], d)
        o[h, i, e] = sum(softmax({score}, j{mask}) * v[h // 4, j, e], j)"""
    cache = ("bf16", heads // 4, keys, depth)
    return Work(formula, dict(q=("bf16", heads, rows, depth), k=cache, v=cache), **how)


SPLIT, CARRIED, BOUNDED = "kSplits = true", "kCarries = true", "Span Bounds("
TRIANGLE = "c[m, n] = sum(a[m, k] * b[n, k], k, where=k <= m)"
SEGMENTS = "c[z, m, n] = sum(a[m, k] * b[n, k], k, where=start[z] <= k < start[z + 1])"
RESIDUAL = "c[m, n] = gelu(sum(a[m, k] * b[n, k], k) + bias[n]) + r[m, n]"
SCALED = "c[m, n]: bf16 = sum(a[m, k] * s[m, k // 128] * b[n, k] * t[n // 128, k // 128], k)"
INT4 = "c[m, n] = sum(a[m, k] * b[n, k] * s[n, k // 32], k)"
CONVOLUTION = "y[b, p, q, o] = sum(pad(x[b, p + r - 1, q + s - 1, c]) * w[o, r, s, c], r, s, c)"

PRODUCTS = {
    "square": Work(MATMUL, dict.fromkeys("ab", ("bf16", 4096, 4096))),
    "split, 48 rows": linear(48, 4096, 4096, mark=SPLIT),
    "split, 512 rows": linear(512, 4096, 4096, mark=SPLIT),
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
    "int4": Work(INT4, dict(a=("bf16", 128, 4096), b=("i4", 4096, 4096), s=("bf16", 4096, 128))),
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
MORE_ATTENTIONS = {
    f"{rows}x{keys}x{depth} {where}": attention(rows, keys, depth, where, heads=4)
    for rows, keys in [(12, 300), (197, 197), (640, 1 << 20)]
    for depth in (32, 80, 128, 192)
    for where in (None, "j <= i + 99")
}
