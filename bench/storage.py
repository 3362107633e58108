"""What storing named tensors costs: a put, a save, a first use, and a start with many names."""

from __future__ import annotations

import os
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.servers import Server

from .service import MIB, seconds_of
from .timing import race

NAMES = 10_000


def puts(server: Server, directory: Path) -> None:
    pool = server.connect()
    for size in (16 * MIB, 256 * MIB, 1024 * MIB):
        array = np.random.default_rng(size).integers(0, 1 << 31, size // 4, np.int32)

        def write(array: np.ndarray = array) -> None:
            """It too replaces the last one's file."""
            with (directory / "aside").open("wb") as file:
                file.write(array.data)
                os.fsync(file.fileno())
            (directory / "aside").replace(directory / "plain")

        seconds = race(
            {
                "a put": lambda array=array: pool.put(array).free(),  # type: ignore[misc]
                "a synced write": write,
                "a named put": lambda array=array: pool.put(array, name="x"),  # type: ignore[misc]
            }
        )
        rates = ", ".join(f"{name} {size / taken / 1e9:.2f}" for name, taken in seconds.items())
        ratio = max(seconds["a put"], seconds["a synced write"]) / seconds["a named put"]
        print(f"{size // MIB} MiB, in GB/s: {rates}; {ratio:.2f}x the slower")

    x = pool.get("x")
    pool.run("x[i] += 1", {"x": x})
    print(f"a save of 1 GiB: {seconds_of(lambda: pool.save('x')):.2f} s")
    server.restart()
    print(f"its first use after a start: {seconds_of(lambda: int(x[0])):.2f} s")
    if not np.array_equal(x.numpy(), array + 1):
        raise AssertionError("a stored tensor has changed")


def start_with_many_names(server: Server, _: Path) -> None:
    pool = server.connect()
    start = time.perf_counter()
    for number in range(NAMES):
        pool.put(np.full(256, number, np.int32), name=f"layer.{number}")
    print(f"a named put of 1 KiB: {(time.perf_counter() - start) / NAMES * 1e3:.2f} ms")
    pool.close()
    server.process.send_signal(signal.SIGKILL)
    server.process.wait()
    start = time.perf_counter()
    server.start()
    pool = server.connect()
    if int(pool.get("layer.777")[0]) != 777:
        raise AssertionError("a stored tensor has changed")
    print(
        f"with {NAMES:,} names, from the start to a first read: {time.perf_counter() - start:.2f} s"
    )
    print(f"their first listing: {seconds_of(pool.names):.2f} s")


def run(only: str) -> None:
    for part in (puts, start_with_many_names):
        if only in part.__name__:
            with tempfile.TemporaryDirectory() as directory:
                server = Server(Path(directory))
                try:
                    part(server, Path(directory))
                finally:
                    server.stop()
