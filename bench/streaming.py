"""Element-wise and reduce kernels through RPC, beside what the machine's memory can do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

import tilepool as tp

from .arrays import Array
from .bandwidth import BandwidthTable
from .timing import check

SHAPE = (16384, 8192)  # 512 MiB of f32, far more than the caches hold.

# Each formula's inputs are those of x, y and h that it reads.
ROWS: list[tuple[str, str, Callable[[Array, Array, Array], ArrayLike]]] = [
    ("copy", "z[i, j] = x[i, j]", lambda x, y, h: x),
    ("axpy", "z[i, j] = 2 * x[i, j] + y[i, j]", lambda x, y, h: 2 * x + y),
    ("silu times", "z[i, j] = silu(x[i, j]) * y[i, j]", lambda x, y, h: x / (1 + np.exp(-x)) * y),
    ("f32 to bf16", "z[i, j] = bf16(x[i, j])", lambda x, y, h: h),
    ("bf16 relu", "z[i, j] = relu(h[i, j])", lambda x, y, h: np.maximum(h, 0)),
    ("sum of all", "z = sum(x[i, j] ** 2, i, j)", lambda x, y, h: np.sum(x**2, dtype=np.float64)),
    ("row sums", "z[i] = sum(x[i, j], j)", lambda x, y, h: x.sum(1, np.float64)),
    ("column sums", "z[j] = sum(x[i, j], i)", lambda x, y, h: x.sum(0, np.float64)),
    ("row maxima", "z[i] = max(x[i, j], j)", lambda x, y, h: x.max(1)),
    ("row argmax", "z[i] = argmax(x[i, j], j)", lambda x, y, h: x.argmax(1)),
    ("row dots", "z[i] = sum(x[i, j] * y[i, j], j)", lambda x, y, h: (x * y).sum(1, np.float64)),
    ("bf16 row sums", "z[i]: f32 = sum(h[i, j], j)", lambda x, y, h: h.astype(np.float64).sum(1)),
]


def run(only: str) -> None:
    random = np.random.default_rng(0)
    x, y = (random.standard_normal(SHAPE, np.float32) for _ in range(2))
    arrays = {"x": x, "y": y, "h": x.astype(ml_dtypes.bfloat16)}
    table = BandwidthTable("streaming")
    with tp.connect() as pool:
        resident = {name: pool.put(array) for name, array in arrays.items()}
        for name, formula, expected in ROWS:
            if only not in name:
                continue
            result = pool.run(formula, resident)
            check(name, result, expected(*arrays.values()), 3e-5)
            moved = result.nbytes + sum(a.nbytes for n, a in arrays.items() if f"{n}[" in formula)
            table.add(name, moved, partial(pool.run, formula, resident, keep=True))
