"""What the GPU simulator counts of our kernels, beside Triton's for the same tile."""

from __future__ import annotations

import collections
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close
from tests.support.servers import Server, trusting

Counts = dict[str, Any]


MATMUL = "c[m, n] = sum(a[m, k] * b[k, n], k)"


STEPS = (9, 18)  # A main loop's cost is the difference between two depths.


# A formula, and the shape and type of each input.
STREAMING: dict[str, tuple[str, dict[str, tuple[tuple[int, ...], str]]]] = {
    "copy": ("y[i] = x[i]", {"x": ((1 << 20,), "f32")}),
    "axpy, odd rows": (
        "y[i, j] = 2 * x[i, j] + z[i, j]",
        {"x": ((1001, 1023), "f32"), "z": ((1001, 1023), "f32")},
    ),
    "f32 to bf16": ("y[i] = bf16(x[i])", {"x": ((1 << 20,), "f32")}),
    "bias and relu": (
        "y[i, j] = relu(x[i, j] + b[j])",
        {"x": ((1024, 768), "bf16"), "b": ((768,), "bf16")},
    ),
    "transpose": ("y[j, i] = x[i, j]", {"x": ((1024, 1024), "f32")}),
    "bf16 transpose": ("y[j, i] = x[i, j]", {"x": ((1024, 1024), "bf16")}),
    "sum of all": ("y = sum(x[i], i)", {"x": ((1 << 20,), "f32")}),
    "row sums": ("y[i] = sum(x[i, j], j)", {"x": ((1024, 1024), "f32")}),
    "column sums": ("y[j] = sum(x[i, j], i)", {"x": ((1024, 1024), "f32")}),
    "row argmax": ("y[i] = argmax(x[i, j], j)", {"x": ((1024, 1024), "bf16")}),
    "matrix times vector": (
        "y[n] = sum(w[n, k] * x[k], k)",
        {"w": ((1024, 1024), "bf16"), "x": ((1024,), "bf16")},
    ),
}


@dataclass(frozen=True)
class MainLoop:
    """Of one step."""

    instructions: float
    mmas: float
    conflicts: float

    @staticmethod
    def of(counts_at: Callable[[int], Counts], tiles: int = 1) -> MainLoop:
        few, many = (counts_at(steps) for steps in STEPS)
        keys = ("instructions", "mma", "bank_conflicts")
        return MainLoop(*((many[key] - few[key]) / (STEPS[1] - STEPS[0]) / tiles for key in keys))

    @property
    def per_mma(self) -> float:
        return self.instructions / self.mmas


class Counter:
    """A server on a simulated GPU, which counts."""

    def __init__(self, architecture: str, directory: Path) -> None:
        self.architecture = architecture
        self._file = directory / "counts"
        self._settings = trusting(architecture, counts=self._file)
        self.server = Server(directory, env=self._settings)
        self.pool = self.server.connect()

    def count(
        self, formula: str, inputs: dict[str, Any], tolerance: float | None = None, **options: Any
    ) -> list[Counts]:
        """Runs a formula, checks its result, and returns each launch's counts."""
        self._file.write_text("")
        got = self.pool.run(formula, inputs, space=tp.Space({}, dynamic=[]), **options)
        assert_close(got, reference.run(formula, inputs), tolerance)
        return [json.loads(line) for line in self._file.read_text().splitlines()]

    def count_peer(self, module: str, name: str, *size: int) -> Counts:
        self._file.write_text("")
        command = [sys.executable, "-m", module, name, *map(str, size)]
        subprocess.run(command, env=os.environ | self._settings, check=True, capture_output=True)
        counts: Counts = json.loads(self._file.read_text())
        return counts


@contextmanager
def counting(architecture: str) -> Iterator[Counter]:
    with tempfile.TemporaryDirectory(prefix="tilepool-counts-") as directory:
        counter = Counter(architecture, Path(directory))
        try:
            yield counter
        finally:
            counter.server.stop()


def values(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    numbers = np.random.default_rng(shape).integers(-4, 5, shape)
    return numbers.astype(reference.DTYPES[dtype])


def tile_of(partitioning: tp.Partitioning, axes: str) -> list[int]:
    cubes, walk = partitioning.levels[:2]
    return [{**cubes.edges, **walk.edges}[axis] for axis in axes]


def main_loops(counter: Counter) -> tuple[MainLoop, MainLoop]:
    """Ours and Triton's, with the levels that a 4096-cubed bf16 matmul gets by default."""
    large = counter.pool.zeros((4096, 4096), "bf16")
    kernel = counter.pool.explain(MATMUL, {"a": large, "b": large}).kernels[0]
    m, n, k = tile_of(kernel.partitioning, "mnk")

    def ours(steps: int) -> Counts:
        inputs = {"a": values((m, k * steps), "bf16"), "b": values((k * steps, n), "bf16")}
        return counter.count(MATMUL, inputs, partitioning=kernel.partitioning)[0]

    peer = f"{kernel.leaf}_peer"
    return MainLoop.of(ours), MainLoop.of(
        lambda steps: counter.count_peer("tests.gpusim.calibration", peer, m, n, k * steps)
    )


@dataclass(frozen=True)
class Fused:
    formula: str
    # The inputs' shapes, given the rows, the columns and the depth, and how many tiles they make.
    shapes: Callable[[int, int, int], dict[str, tuple[int, ...]]]
    large: tuple[int, int, int]
    axes: str  # Those of the rows, the columns and a step.
    tiles: int = 1


FUSED = {
    "attention": Fused(
        "y[i, e] = sum(softmax(sum(x[i, d] * k[j, d], d) / 64, j) * k[j, e], j)",
        lambda m, n, depth: dict(x=(m, n), k=(depth, n)),
        (1 << 17, 128, 4096),
        "iej",
    ),
    "int4": Fused(
        "y[m, n] = sum(x[m, k] * q[n, k] * s[n, k // 32], k)",
        lambda m, n, depth: dict(x=(m, depth), q=(n, depth), s=(n, depth // 32)),
        (4096, 4096, 4096),
        "mnk",
    ),
    "convolution": Fused(
        "y[b, i:2, j:2, o] = sum(pad(x[b, i + r - 1, j + t - 1, c]) * w[r, t, c, o], r, t, c)",
        lambda m, n, depth: dict(x=(m, 2, 2, depth // 9), w=(3, 3, depth // 9, n)),
        (1 << 14, 256, 9 * 256),
        "boc",
        tiles=4,
    ),
}


def fused_loops(counter: Counter, name: str) -> tuple[MainLoop, MainLoop]:
    """Ours and Triton's, in bf16, with the tile that a large problem gets by default."""
    about, types = FUSED[name], collections.defaultdict(lambda: "bf16", q="i4")
    large = {
        x: counter.pool.zeros(shape, types[x]) for x, shape in about.shapes(*about.large).items()
    }
    kernel = counter.pool.explain(about.formula, large, space=tp.Space({}, dynamic=[])).kernels[0]
    m, n, k = tile_of(kernel.partitioning, about.axes)

    def ours(steps: int) -> Counts:
        inputs = {x: values(shape, types[x]) for x, shape in about.shapes(m, n, k * steps).items()}
        return counter.count(about.formula, inputs, 2e-2, partitioning=kernel.partitioning)[0]

    def theirs(steps: int) -> Counts:
        architecture, warps = int(counter.architecture[3:]), 8 if kernel.leaf == "wgmma" else 4
        sizes = architecture, m, n, k, steps, warps
        return counter.count_peer("tests.gpusim.calibration.fused_peers", name, *sizes)

    return MainLoop.of(ours, about.tiles), MainLoop.of(theirs)


def bytes_used(counter: Counter, name: str) -> tuple[float, float]:
    """The fraction of the sectors that a streaming kernel's loads use, and its stores."""
    formula, shapes = STREAMING[name]
    launches = counter.count(formula, {key: values(*about) for key, about in shapes.items()})
    loads, stores = (
        sum(launch[kind]["bytes"] for launch in launches)
        / (32 * sum(launch[kind]["sectors"] for launch in launches))
        for kind in ("loads", "stores")
    )
    return loads, stores
