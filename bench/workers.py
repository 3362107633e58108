"""./dev python -m bench.workers [OTHER_SERVER]

What a GPU's worker process costs, on the simulator: small calls, transfers, and the time to serve
again after a fault or a hang. OTHER_SERVER is the program of another build, to take turns with.
"""

from __future__ import annotations

import contextlib
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tilepool as tp
from tests.support.servers import Server, trusting

from .service import MIB, seconds_of
from .timing import check, race

ADD = "y[i] = x[i] + 1"
X = np.arange(8, dtype=np.float32)


def small_calls(pools: dict[str, tp.Pool]) -> None:
    for pool in pools.values():
        check("a small call", pool.run(ADD, {"x": X}), X + 1, 0)
    times: dict[str, list[float]] = {name: [] for name in pools}
    for _ in range(40):
        for name, pool in pools.items():
            call = functools.partial(pool.run, ADD, {"x": X})
            times[name] += [seconds_of(call) for _ in range(200)]
            time.sleep(0.01)  # Its worker stops spinning.
    for name, values in times.items():
        print(f"a small call, {name}: median {statistics.median(values) * 1e6:.0f} us")


def transfers(pools: dict[str, tp.Pool]) -> None:
    array = np.arange(64 * MIB, dtype=np.int32)
    calls: dict[str, Callable[[], object]] = {}
    for name, pool in pools.items():
        tensor = pool.put(array)
        check("a transfer", tensor.numpy()[::999], array[::999], 0)
        calls[f"upload, {name}"] = functools.partial(lambda pool: pool.put(array).free(), pool)
        calls[f"download, {name}"] = tensor.numpy
    for name, seconds in sorted(race(calls, rounds=15).items()):
        print(f"256 MiB {name}: {array.nbytes / seconds / 1e9:.2f} GB/s")


def recoveries(pool: tp.Pool, directory: Path) -> None:
    stored = pool.put(X, name="x")
    for mishap in ("fault", "hang"):
        function = pool.compile("y[i] = x[i] * 2" + " + 1" * len(mishap), {"x": stored})
        (directory / mishap).touch()
        start = time.perf_counter()
        with contextlib.suppress(tp.Error):
            function()
            raise AssertionError(f"there was no {mishap}")
        check("a call after a restart", pool.run(ADD, {"x": stored}), X + 1, 0)
        print(f"from a {mishap} to the next answer: {time.perf_counter() - start:.2f} s")


def run(_: str, other: str | None = None) -> None:
    with contextlib.ExitStack() as stack:
        pools = {}
        for name, program in {"the other build": other, "this build": "tilepool-server"}.items():
            if program:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                gpu = trusting("sm_90", fault_file=folder / "fault", hang_file=folder / "hang")
                server = Server(folder, env=gpu, program=program)
                stack.callback(server.stop)
                pools[name] = server.connect()
        small_calls(pools)
        transfers(pools)
        recoveries(pools["this build"], folder)


if __name__ == "__main__":
    run("", *sys.argv[1:])
