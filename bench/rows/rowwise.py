"""Softmax and norms."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from torch import Tensor
from torch.nn import functional

from ..arrays import Description
from ..peers import onednn
from .row import Library, Row, shrunk

TOLERANCES = {"f32": 3e-5, "bf16": 2e-2}
CENTRED = "(x[r, c] - mean(x[r, c], c))"

# The formula, PyTorch's call and oneDNN's set-up.
OPERATIONS: dict[str, tuple[str, Callable[..., Tensor], Library]] = {
    "softmax": (
        "softmax(x[r, c], c)",
        lambda x: x.softmax(1),
        lambda x, y: onednn.softmax(x, y, axis=1),
    ),
    "softmax of columns": (
        "softmax(x[r, c], r)",
        lambda x: x.softmax(0),
        lambda x, y: onednn.softmax(x, y, axis=0),
    ),
    "log-softmax": (
        "x[r, c] - logsumexp(x[r, c], c)",
        lambda x: x.log_softmax(1),
        lambda x, y: onednn.softmax(x, y, axis=1, log=True),
    ),
    "layer norm": (
        f"{CENTRED} * rsqrt(mean({CENTRED} ** 2, c) + 1e-5) * w[c] + b[c]",
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b, 1e-5),
        onednn.norm,
    ),
    "RMS norm": (
        "x[r, c] * rsqrt(mean(x[r, c] ** 2, c) + 1e-5) * w[c]",
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5),
        lambda x, w, y: onednn.norm(x, w, None, y),
    ),
}
SHAPES = [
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


def operation(name: str, dtype: str, height: int, width: int) -> Row:
    expression, pytorch, library = OPERATIONS[name]
    inputs = {"x": Description((height, width), dtype)}
    inputs |= {each: Description((width,), dtype) for each in "wb" if f"{each}[" in expression}
    return Row(
        f"{name} {dtype} {height}x{width}",
        f"y[r, c] = {expression}",
        inputs,
        pytorch,
        TOLERANCES[dtype],
        compiles=True,
        libraries={"oneDNN": library},
    )


def rows(divisor: int) -> Iterator[Row]:
    for name, dtype, *sizes in SHAPES:
        yield operation(name, dtype, *shrunk(divisor, *sizes))
