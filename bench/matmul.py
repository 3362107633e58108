"""Matrix products through RPC, on resident tensors, beside the fastest peer in process."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import tilepool as tp

from .arrays import DTYPES, aligned, normal
from .matmul_peers import PEERS
from .table import Table
from .timing import check, race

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


def measure(pool: tp.Pool, dtype: str, m: int, n: int, k: int, order: str) -> dict[str, float]:
    stored_a = normal(0, (m, k) if order[0] == "N" else (k, m), dtype)
    stored_b = normal(1, (k, n) if order[1] == "N" else (n, k), dtype)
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
    c = aligned((m, n), dtype)
    for name, peer in PEERS[dtype].items():
        c[...] = 0
        contenders[name] = peer(a, b, c)
        contenders[name]()
        check(name, c, want, TOLERANCES[dtype])
    return race(contenders)


def run(only: str) -> None:
    table = Table("matmul (m x n x k)", "GFLOP/s")
    with tp.connect() as pool:
        for dtype in DTYPES:
            for m, n, k, order in SHAPES:
                if only in (name := f"{dtype} {m}x{n}x{k} {order}"):
                    table.add(name, 2 * m * n * k, measure(pool, dtype, m, n, k, order))
    table.finish()
