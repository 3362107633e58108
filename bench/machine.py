"""Probes of what this machine can do. They take turns with each row, as its pace varies."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

CORES = len(os.sched_getaffinity(0))
PROBED_ELEMENTS = 1 << 27  # 512 MiB of f32, far more than the caches hold.
TURNS = 1 << 18  # Under 1 ms.
PIECES = 24 * CORES  # Dealt out as cores come free, so that a slow one holds no other back.


@dataclass(frozen=True)
class Probe:
    call: Callable[[], object]
    work: float  # Of a call, in operations or bytes.


def _load_peaks() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        source, library = Path(__file__).with_name("peaks.cc"), f"{folder}/peaks.so"
        subprocess.run(["clang++", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)


class _Machine:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(CORES, initializer=self._pin)
        self._free_cores = list(os.sched_getaffinity(0))
        peaks = _load_peaks()
        self.arithmetic = {
            dtype: self._on_all_cores(getattr(peaks, f"Peak{dtype.capitalize()}"))
            for dtype in ("f32", "bf16", "i8")
        }

        # Some cores copy much faster than they read.
        x, y = (np.ones(PROBED_ELEMENTS, np.float32) for _ in range(2))
        parts = np.array_split(y, CORES), np.array_split(x, CORES)
        first, second = torch.from_numpy(x), torch.from_numpy(y)
        self.reading = Probe(lambda: first.dot(second), 2 * x.nbytes)
        self.copying = Probe(lambda: list(self._threads.map(np.copyto, *parts)), 2 * x.nbytes)

    def _pin(self) -> None:
        os.sched_setaffinity(0, [self._free_cores.pop()])

    def _on_all_cores(self, loop: Callable[[int], float]) -> Probe:
        loop.restype, loop.argtypes = ctypes.c_double, [ctypes.c_int64]  # type: ignore[attr-defined]
        return Probe(lambda: list(self._threads.map(loop, [TURNS] * PIECES)), PIECES * loop(TURNS))


machine = functools.cache(_Machine)
