"""Rows of our rate beside the memory's, which is measured in turn with each."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from .timing import race

PROBED_ELEMENTS = 1 << 27  # 512 MiB of f32, far more than the caches hold.


class BandwidthTable:
    """Some cores copy much faster than they read, so each row has a ratio to both."""

    def __init__(self, title: str) -> None:
        x, y, z = (np.ones(PROBED_ELEMENTS, np.float32) for _ in range(3))
        cores = len(os.sched_getaffinity(0))
        threads = ThreadPoolExecutor(cores)
        parts = np.array_split(z, cores), np.array_split(x, cores)
        first, second = torch.from_numpy(x), torch.from_numpy(y)
        self._bytes = x.nbytes
        self._probes: dict[str, Callable[[], object]] = {
            "copy": lambda: list(threads.map(np.copyto, *parts)),
            "sum": first.sum,
            "dot": lambda: first.dot(second),
        }
        print(f"{title:28}{'ms':>9}{'GB/s':>9}{'reading':>9}{'ratio':>7}{'fastest':>9}{'ratio':>7}")

    def add(self, name: str, moved: int, ours: Callable[[], object]) -> None:
        """`moved` counts the bytes that a call reads and writes."""
        seconds = race({"tilepool": ours} | self._probes, drops=False, turn=0.1)
        rate = moved / seconds["tilepool"]
        reading = self._bytes * max(1 / seconds["sum"], 2 / seconds["dot"])
        fastest = max(reading, 2 * self._bytes / seconds["copy"])
        print(
            f"{name:28}{seconds['tilepool'] * 1e3:9.2f}{rate / 1e9:9.1f}"
            + "".join(f"{probe / 1e9:9.1f}{rate / probe:7.2f}" for probe in (reading, fastest)),
            flush=True,
        )
