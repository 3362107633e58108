"""Triton's attention, int4 product and convolution, on one tile, through whichever driver is found.

python -m tests.gpusim.calibration.fused_peers KIND ARCHITECTURE ROWS COLUMNS STEP STEPS WARPS
"""

import sys

import numpy as np
import triton
import triton.language as tl

from .cases import Case, Output
from .generate import build
from .runner import lenient_device, run_case

GROUP = 32
WIDTH = 16  # Of the convolution's image.


@triton.jit
def attention(q, k, v, out, keys, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, d, j = tl.arange(0, M)[:, None], tl.arange(0, N), tl.arange(0, K)
    queries = tl.load(q + rows * N + d[None, :])
    top, weight = tl.full((M,), -float("inf"), tl.float32), tl.zeros((M,), tl.float32)
    total = tl.zeros((M, N), tl.float32)
    k += j[None, :] * N + d[:, None]
    v += j[:, None] * N + d[None, :]
    for _ in range(keys // K):
        scores = tl.dot(queries, tl.load(k)) * (1.44269504 / 64)
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, scale = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        weight = weight * scale + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.bfloat16), tl.load(v), total * scale[:, None])
        top = higher
        k += K * N
        v += K * N
    tl.store(out + rows * N + d[None, :], (total / weight[:, None]).to(tl.bfloat16))


@triton.jit
def int4(x, q, s, out, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, N)[:, None]
    x += rows * depth + tl.arange(0, K)[None, :]
    q += tl.multiple_of(columns * (depth // 2), (16, 16)) + tl.arange(0, K // 2)[None, :]
    s += columns * (depth // 32) + tl.arange(0, K // 32)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for _ in range(depth // K):
        packed = tl.load(q)
        codes = tl.join(packed << 4 >> 4, packed >> 4).reshape(N, K // 32, 32).to(tl.bfloat16)
        weights = (codes * tl.load(s)[:, :, None]).reshape(N, K)
        total = tl.dot(tl.load(x), weights.T, total)
        x += K
        q += K // 2
        s += K // 32
    tl.store(out + rows * N + columns.T, total.to(tl.bfloat16))


@triton.jit
def convolution(x, w, out, channels, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, columns, c = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total, runs = tl.zeros((M, N), tl.float32), channels // K
    w += c[:, None] * N + columns
    for step in range(9 * runs):
        tap = step // runs
        p, q = rows // 16 + tap // 3 - 1, rows % 16 + tap % 3 - 1
        inside = (p >= 0) & (p < M // 16) & (q >= 0) & (q < 16)
        pixels = tl.load(x + (p * 16 + q) * channels + step % runs * K + c[None, :], inside, 0.0)
        total = tl.dot(pixels, tl.load(w), total)
        w += K * N
    tl.store(out + rows * N + columns, total.to(tl.bfloat16))


def case_of(kind, m, n, depth):
    def values(*shape):
        return np.random.default_rng(shape).integers(-3, 4, shape).astype(float)

    if kind == "attention":
        q, k = values(m, n), values(depth, n)
        weights = np.exp(q @ k.T / 64)
        return [q, k, k, Output(weights @ k / weights.sum(1, keepdims=True), 2e-2), depth]
    if kind == "int4":
        x, codes, s = values(m, depth), values(n, depth).astype(np.int8), values(n, depth // GROUP)
        packed = (codes[:, ::2] & 15) | codes[:, 1::2] << 4
        return [x, packed, s, Output(x @ (codes * s.repeat(GROUP, 1)).T), depth]
    x, w = values(m // WIDTH, WIDTH, depth // 9), values(3, 3, depth // 9, n)
    padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    return [x, w, Output(np.einsum("pqcrs,rsco->pqo", windows, w).reshape(m, n)), depth // 9]


def main():
    kind = sys.argv[1]
    architecture, m, n, k, steps, warps = map(int, sys.argv[2:])
    case = Case((1,), case_of(kind, m, n, k * steps))
    types = ["*bf16"] * (len(case.arguments) - 1) + ["i32!"]
    if kind == "int4":
        types[1] = "*i8"
    ptx, kernel = build(architecture, globals()[kind], types, warps, 2, M=m, N=n, K=k)
    sys.exit(run_case(lenient_device(), ptx, kernel, case))


if __name__ == "__main__":
    main()
