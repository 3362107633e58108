"""Softmax and norms through RPC, beside PyTorch and oneDNN."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

import tilepool as tp

from . import onednn
from .arrays import DTYPES, aligned, as_torch, normal
from .table import Table
from .timing import check, race

TOLERANCES = {"f32": 3e-5, "bf16": 2e-2}
CENTRED = "(x[r, c] - mean(x[r, c], c))"

# The formula, then PyTorch's call on x, w and b, then oneDNN's set-up for those and the result.
OPERATIONS: dict[str, tuple[str, Callable[..., Tensor], Callable[..., Callable[[], None]]]] = {
    "softmax": (
        "softmax(x[r, c], c)",
        lambda x, w, b: x.softmax(1),
        lambda x, w, b, y: onednn.softmax(x, y, axis=1),
    ),
    "softmax of columns": (
        "softmax(x[r, c], r)",
        lambda x, w, b: x.softmax(0),
        lambda x, w, b, y: onednn.softmax(x, y, axis=0),
    ),
    "log-softmax": (
        "x[r, c] - logsumexp(x[r, c], c)",
        lambda x, w, b: x.log_softmax(1),
        lambda x, w, b, y: onednn.softmax(x, y, axis=1, log=True),
    ),
    "layer norm": (
        f"{CENTRED} * rsqrt(mean({CENTRED} ** 2, c) + 1e-5) * w[c] + b[c]",
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b, 1e-5),
        onednn.norm,
    ),
    "RMS norm": (
        "x[r, c] * rsqrt(mean(x[r, c] ** 2, c) + 1e-5) * w[c]",
        lambda x, w, b: functional.rms_norm(x, w.shape, w, 1e-5),
        lambda x, w, b, y: onednn.norm(x, w, None, y),
    ),
}
ROWS = [
    ("softmax", "f32", 131072, 128),
    ("softmax", "f32", 16384, 1000),
    ("softmax", "f32", 256, 49152),
    ("softmax", "bf16", 8192, 2048),
    ("softmax of columns", "f32", 1000, 16384),
    ("log-softmax", "f32", 512, 32000),
    ("layer norm", "f32", 32768, 768),
    ("layer norm", "f32", 4096, 4096),
    ("layer norm", "bf16", 8192, 4096),
    ("RMS norm", "f32", 32768, 576),
    ("RMS norm", "bf16", 8192, 4096),
]


def contenders(
    pool: tp.Pool, operation: str, dtype: str, rows: int, columns: int
) -> dict[str, Callable[[], object]]:
    expression, pytorch, set_up = OPERATIONS[operation]
    x, y = normal(0, (rows, columns), dtype), aligned((rows, columns), dtype)
    w, b = normal(1, (2, columns), dtype)
    tensors = [as_torch(array) for array in (x, w, b)]
    want = pytorch(*(tensor.double() for tensor in tensors))

    formula = f"y[r, c] = {expression}"
    inputs = {"x": pool.put(x), "w": pool.put(w), "b": pool.put(b)}
    peer = set_up(x, w, b, y)
    peer()
    check("tilepool", pool.run(formula, inputs), want, TOLERANCES[dtype])
    check("PyTorch", pytorch(*tensors).float(), want, TOLERANCES[dtype])
    check("oneDNN", y, want, TOLERANCES[dtype])
    return {
        "tilepool": lambda: pool.run(formula, inputs, keep=True),
        "PyTorch": lambda: pytorch(*tensors),
        "oneDNN": peer,
    }


def run(only: str) -> None:
    table = Table("rowwise", "GB/s")
    with tp.connect() as pool:
        for operation, dtype, rows, columns in ROWS:
            if only in (name := f"{operation} {dtype} {rows}x{columns}"):
                moved = 2 * rows * columns * DTYPES[dtype].itemsize
                table.add(name, moved, race(contenders(pool, operation, dtype, rows, columns)))
    table.finish()
