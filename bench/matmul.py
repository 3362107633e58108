"""Matrix products through RPC, on resident tensors, beside the fastest peer in process."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable

import ml_dtypes
import numpy as np

import tilepool as tp

from .peers import PEERS, Matrix
from .timing import check, race

DTYPES = {"f32": np.dtype(np.float32), "bf16": np.dtype(ml_dtypes.bfloat16)}
TOLERANCES = {"f32": 3e-5, "bf16": 1e-2}

# m, n, k, and whether a and b are stored as written (N) or transposed (T).
SHAPES = [
    (1024, 1024, 1024, "NN"),
    (2048, 2048, 2048, "NN"),
    (2048, 2048, 2048, "NT"),
    (2048, 2048, 2048, "TN"),
    (2048, 2048, 2048, "TT"),
    (4096, 4096, 4096, "NN"),
    (1023, 1025, 1027, "NN"),
    (3001, 1999, 2503, "NT"),
    (1, 8192, 8192, "NN"),
    (1, 8192, 8192, "NT"),
    (4, 8192, 8192, "NT"),
    (16, 4096, 4096, "NN"),
    (16, 4096, 4096, "NT"),
    (64, 4096, 4096, "NN"),
    (64, 4096, 4096, "NT"),
    (4096, 32, 4096, "NN"),
    (4096, 4096, 64, "NN"),
]


def aligned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Matrix:
    """On a cache line's boundary, as the peers like it."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def measure(pool: tp.Pool, dtype: str, m: int, n: int, k: int, order: str) -> dict[str, float]:
    random = np.random.default_rng(0)
    stored_a = aligned((m, k) if order[0] == "N" else (k, m), DTYPES[dtype])
    stored_b = aligned((k, n) if order[1] == "N" else (n, k), DTYPES[dtype])
    for stored in (stored_a, stored_b):
        stored[...] = random.standard_normal(stored.shape, np.float32)
    a = stored_a if order[0] == "N" else stored_a.T
    b = stored_b if order[1] == "N" else stored_b.T
    want = a.astype(np.float64) @ b.astype(np.float64)

    left = "a[m, k]" if order[0] == "N" else "a[k, m]"
    right = "b[k, n]" if order[1] == "N" else "b[n, k]"
    inputs = {"a": pool.put(stored_a), "b": pool.put(stored_b)}
    formula = f"c[m, n] = sum({left} * {right}, k)"
    check("tilepool", pool.run(formula, inputs), want, TOLERANCES[dtype])
    contenders: dict[str, Callable[[], object]] = {
        "tilepool": lambda: pool.run(formula, inputs, keep=True)
    }
    c = aligned((m, n), DTYPES[dtype])
    for name, peer in PEERS[dtype].items():
        c[...] = 0
        contenders[name] = peer(a, b, c)
        contenders[name]()
        check(name, c, want, TOLERANCES[dtype])
    return race(contenders)


def run(only: str) -> None:
    ratios = []
    print(f"{'matmul (m x n x k)':28}{'ms':>9}{'GFLOP/s':>9}{'peer ms':>9}{'ratio':>7}  best peer")
    with tp.connect() as pool:
        for dtype in DTYPES:
            for m, n, k, order in SHAPES:
                name = f"{dtype} {m}x{n}x{k} {order}"
                if only not in name:
                    continue
                seconds = measure(pool, dtype, m, n, k, order)
                ours = seconds.pop("tilepool")
                peer = min(seconds, key=seconds.__getitem__)
                ratios.append(seconds[peer] / ours)
                print(
                    f"{name:28}{ours * 1e3:9.2f}{2e-9 * m * n * k / ours:9.0f}"
                    f"{seconds[peer] * 1e3:9.2f}{ratios[-1]:7.2f}  {peer}",
                    flush=True,
                )
    if ratios:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
