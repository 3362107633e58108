"""Runs a few formulas, and prints each one's plan, its speed, and its error against NumPy."""

from __future__ import annotations

import math
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

import tilepool as tp

TIMING_SECONDS = 0.5


@dataclass
class Example:
    title: str
    formula: str
    inputs: dict[str, NDArray[Any]]
    numpy: Callable[..., NDArray[Any]]  # Takes the inputs by name, as float64.
    work: float
    unit: str  # Of billions of `work` a second.
    tolerance: float = 1e-5


def gelu(x: NDArray[Any]) -> NDArray[Any]:
    result: NDArray[Any] = x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2
    return result


def convolve(x: NDArray[Any], w: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    return np.tensordot(windows, w, axes=([4, 5, 3], [1, 2, 3]))


def examples() -> Iterator[Example]:
    random = np.random.default_rng(0)

    def normal(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        return random.standard_normal(shape).astype(dtype)

    for name, dtype, tolerance in [("f32", np.float32, 1e-5), ("bf16", ml_dtypes.bfloat16, 1e-2)]:
        yield Example(
            f"A linear layer in {name}: product, bias and activation in one kernel",
            f"y[m, n]: {name} = gelu(sum(x[m, k] * w[n, k], k) + bias[n])",
            dict(
                x=normal(1024, 1024, dtype=dtype),
                w=normal(1024, 1024, dtype=dtype),
                bias=normal(1024),
            ),
            lambda x, w, bias: gelu(x @ w.T + bias),
            2 * 1024**3,
            "GFLOP/s",
            tolerance,
        )
    yield Example(
        "A padded convolution: the same contraction, with a window for an index",
        "y[b, p:56, q:56, o] = sum(pad(x[b, p + r - 1, q + s - 1, c]) * w[o, r, s, c], r, s, c)",
        dict(x=normal(4, 56, 56, 64), w=normal(64, 3, 3, 64)),
        convolve,
        2 * 4 * 56 * 56 * 64 * 3 * 3 * 64,
        "GFLOP/s",
    )
    yield Example(
        "A step of all-pairs shortest paths: a contraction over (min, +)",
        "shorter[i, j] = min(d[i, k] + d[k, j], k)",
        dict(d=np.abs(normal(512, 512))),
        lambda d: np.array([(row[:, None] + d).min(axis=0) for row in d]),
        2 * 512**3,
        "Gop/s",
    )
    yield Example(
        "4-bit weights with a scale for every 32, decoded inside the product",
        "y[m, n] = sum(x[m, k] * q[n, k] * s[n, k // 32], k)",
        dict(
            x=normal(64, 2048),
            q=random.integers(-8, 8, (2048, 2048)).astype(ml_dtypes.int4),
            s=normal(2048, 64),
        ),
        lambda x, q, s: x @ (q * s.repeat(32, axis=1)).T,
        2 * 64 * 2048**2,
        "GFLOP/s",
    )
    yield Example(
        "The length of each row, in one pass over memory",
        "length[r] = sqrt(sum(x[r, c] * x[r, c], c))",
        dict(x=normal(4096, 4096)),
        lambda x: np.linalg.norm(x, axis=1),
        4 * 4096**2,
        "GB/s",
    )


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def show(pool: tp.Pool, example: Example) -> bool:
    """Returns whether the result was right."""
    tensors = {name: pool.put(array) for name, array in example.inputs.items()}
    print(f"{example.title}\n\n    {example.formula}\n")
    print(textwrap.indent(str(pool.explain(example.formula, tensors)), "    "), end="\n\n")

    first = seconds_of(lambda: pool.run(example.formula, tensors, keep=True))
    times: list[float] = []
    while sum(times) < TIMING_SECONDS:
        times.append(seconds_of(lambda: pool.run(example.formula, tensors, keep=True)))
    best = min(times)
    print(
        f"    speed  {example.work / best / 1e9:.0f} {example.unit}: {best * 1e3:.2f} ms through"
        f" RPC at best, and {first * 1e3:.0f} ms for the first call"
    )

    got = pool.run(example.formula, tensors).astype(np.float64)
    want = example.numpy(**{name: x.astype(np.float64) for name, x in example.inputs.items()})
    error = np.abs(got - want).max() / np.abs(want).max()
    right = bool(error <= example.tolerance)
    verdict = "" if right else ": WRONG"
    print(f"    error  {error:.1e} of the largest value, against NumPy in f64{verdict}\n")
    return right


def main() -> int:
    with tp.connect() as pool:
        for device in pool.status().devices:
            print(f"{device}: {device.description}\n")
        right = [show(pool, example) for example in examples()]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
