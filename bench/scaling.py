"""How time follows threads and work, what slices cost, and what an idle server uses."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

import tilepool as tp
from tests.support.servers import Server

from .contest import Contest
from .rows import attention, matmul, order, pairwise, rowwise, scan
from .rows.row import Row
from .service import MIB, memory_of, processor_seconds_of
from .timing import best_time, check

IDLE_SECONDS = 10


@contextlib.contextmanager
def serving(flags: Sequence[str] = (), env: Mapping[str, str] | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as directory:
        server = Server(Path(directory), flags, env)
        try:
            yield server
        finally:
            server.stop()


def checked(pool: tp.Pool, row: Row) -> Callable[[], object]:
    return Contest(pool, row).ours()


def ratio(first: Callable[[], object], second: Callable[[], object], pairs: int) -> float:
    """The median, over pairs of turns, of the first's time over the second's."""
    return statistics.median(best_time(first) / best_time(second) for _ in range(pairs))


def square(side: int) -> Row:
    return matmul.product("f32", 1, side, side, side, "NN")


def threads() -> None:
    with serving(["--threads=1"]) as one, serving(["--threads=2"]) as two:
        calls = [checked(server.connect(), square(2048)) for server in (one, two)]
        print(f"two threads are {ratio(calls[0], calls[1], 15):.2f} times as fast as one")


def work() -> None:
    kinds: dict[str, Callable[[int], Row]] = {
        "matmul": lambda n: matmul.product("f32", 1, 512 * n, 2048, 2048, "NN"),
        "softmax": lambda n: rowwise.operation("softmax", "f32", 8192 * n, 1000),
        "attention": lambda n: attention.Attention(n, 8, 8, 1024, 1024, 64).row(),
    }
    with tp.connect() as pool:
        for name, make in kinds.items():
            times = ratio(checked(pool, make(10)), checked(pool, make(1)), 9)
            print(f"ten times the {name} takes {times:.1f} times as long")


def lengths() -> None:
    """Both lengths of each kind lie beyond the caches."""
    kinds: dict[str, tuple[Callable[[int], Row], int]] = {
        "scan": (lambda length: scan.running("cumsum", 0, length), 8_000_000),
        "sort": (lambda length: order.stable_sort("sort", "f32", length), 4_000_000),
    }
    for name, (make, length) in kinds.items():
        with tp.connect() as pool:
            times = ratio(checked(pool, make(10 * length)), checked(pool, make(length)), 9)
        print(f"a {name} of {10 * length} takes {times:.1f} times as long as one of {length}")


def slices() -> None:
    with serving() as sliced, serving(env={"TILEPOOL_INTERNAL_SLICE_MS": "60000"}) as whole:
        calls = [checked(server.connect(), square(1536)) for server in (sliced, whole)]
        print(f"in slices, a matmul takes {ratio(calls[0], calls[1], 100):.3f} times as long")


def idle() -> None:
    with serving() as server:
        checked(server.connect(), square(512))
        time.sleep(1)
        before = processor_seconds_of(server.process.pid)
        time.sleep(IDLE_SECONDS)
        share = (processor_seconds_of(server.process.pid) - before) / IDLE_SECONDS
        print(f"with a client connected, an idle server uses {share:.3%} of a core")


def causal() -> None:
    with tp.connect() as pool:
        for length in (1024, 4096):
            shape = attention.Attention(1, 16384 // length, 16384 // length, length, length, 64)
            share = ratio(
                checked(pool, shape._replace(causal=True).row()), checked(pool, shape.row()), 9
            )
            print(f"with {length} keys, causal attention takes {share:.2f} of the time")


def memory() -> None:
    with serving() as server:
        pool, process = server.connect(), server.process.pid
        q, k, v = [pool.uniform((2, 16384, 64), seed, -1, 1) for seed in range(3)]
        before = memory_of(process, "VmRSS")
        result = np.asarray(pool.attention(q, k, v, keep=True))
        peak = memory_of(process, "VmHWM") - before - result.nbytes
        want = scaled_dot_product_attention(*(torch.from_dlpack(x)[None] for x in (q, k, v)))[0]
        check("tilepool", result, want, attention.TOLERANCES["f32"])
        print(f"attention on 16384 rows and keys needs {peak / MIB:.0f} MiB beside its tensors")


def gradient_memory(tokens: int = 32768) -> None:
    row = pairwise.attention_gradient(1, tokens, 64)
    arrays = row.arrays()
    with serving() as server:
        pool, process = server.connect(), server.process.pid
        inputs = {name: pool.put(array) for name, array in arrays.items()}
        planned = pool.explain(row.formula, inputs, outputs=row.outputs).workspace_bytes
        before = memory_of(process, "VmRSS")
        kept = pool.run(row.formula, inputs, outputs=row.outputs, keep=True)
        peak = memory_of(process, "VmHWM") - before
        results = [np.asarray(tensor) for tensor in kept.values()]
    peak -= sum(result.nbytes for result in results)
    wanted = row.pytorch(*(torch.from_numpy(array).double() for array in arrays.values()))
    for result, want in zip(results, wanted, strict=True):
        check("tilepool", result, want, row.tolerance)
    print(
        f"attention's gradient at {tokens} tokens plans {planned / MIB:.1f} MiB of workspace,"
        f" and the server grows by {peak / MIB:.0f} MiB beside its tensors"
    )


def run(only: str) -> None:
    for part in (threads, work, lengths, slices, idle, causal, memory, gradient_memory):
        if only in part.__name__:
            part()
