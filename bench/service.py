"""What the service itself costs: compiling, a small call, and memory during transfers."""

from __future__ import annotations

import contextlib
import ctypes
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import ml_dtypes
import numpy as np

import tilepool as tp

from .timing import check, race, repeat

MATMUL = "c[m, n] = sum(a[m, k] * b[k, n], k)"
MIB = 1 << 20


@contextlib.contextmanager
def serve(directory: Path, *more: str) -> Iterator[tuple[tp.Pool, grpc.Channel, int]]:
    """A server with its cache in `directory`: a pool, a bare channel, and its process id."""
    address = f"unix:{directory}/socket"
    flags = [f"--listen={address}", f"--cache_dir={directory}/cache"]
    flags += [f"--data_dir={directory}/data", *more]
    with subprocess.Popen(["tilepool-server", *flags], stderr=subprocess.DEVNULL) as process:
        try:
            with grpc.insecure_channel(address) as channel:
                grpc.channel_ready_future(channel).result(30)
                with tp.connect(address) as pool:
                    yield pool, channel, process.pid
        finally:
            process.terminate()


def memory_of(pid: int, field: str) -> int:
    """In bytes: what a process has resident for "VmRSS", or its peak for "VmHWM"."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10


def processor_seconds_of(pid: int) -> float:
    """What all threads of a process have used so far."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no clock")
    return time.clock_gettime(clock.value)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def first_calls(pool: tp.Pool) -> dict[str, float]:
    x = np.ones((200, 200), np.float32)
    h = x.astype(ml_dtypes.bfloat16)
    image, filters = np.ones((1, 28, 28, 32), np.float32), np.ones((64, 3, 3, 32), np.float32)
    convolution = """
        pixel = pad(x[b, p + r - 1, q + s - 1, c])
        y[b, p:28, q:28, o] = relu(sum(pixel * w[o, r, s, c], r, s, c))"""
    calls: dict[str, Callable[[], object]] = {
        "map": lambda: pool.run("y[i, j] = gelu(x[i, j]) + 1", {"x": x}),
        "reduce": lambda: pool.run("y[i] = argmax(x[i, j], j)", {"x": x}),
        "f32 matmul": lambda: pool.run(MATMUL, {"a": x, "b": x}),
        "skinny matmul": lambda: pool.run(
            "c[m, n] = sum(a[m, k] * b[n, k], k)", {"a": x[:4], "b": x}
        ),
        "bf16 matmul, gelu": lambda: pool.run(
            "c[m, n] = gelu(sum(a[m, k] * b[n, k], k))", {"a": h, "b": h}
        ),
        "convolution": lambda: pool.run(convolution, {"x": image, "w": filters}),
    }
    return {name: seconds_of(call) for name, call in calls.items()}


def many_kernels(directory: Path) -> None:
    """One request of 13 layers, each with five statements that differ from the other layers'."""
    random = np.random.default_rng(0)
    inputs = {"x0": random.standard_normal((96, 64), np.float32)}
    statements, expected = [], inputs["x0"].astype(np.float64)
    for n in range(13):
        w = inputs[f"w{n}"] = random.standard_normal((80 + 16 * n, 64 + 16 * n), np.float32)
        statements += [
            f"h{n}[i, j] = tanh(sum(x{n}[i, k] * w{n}[j, k], k) / {n + 2})",
            f"m{n}[j] = max(h{n}[i, j] * {n + 2}, i)",
            f"p{n}[i, j] = softmax(h{n}[i, j] * m{n}[j] + {n}, j)",
            f"t{n}[j, i] = sqrt(p{n}[i, j] + {n + 1})",
            f"x{n + 1}[i, j] = h{n}[i, j] + p{n}[i, j] * {n + 2}",
        ]
        h = np.tanh(expected @ w.T / (n + 2))
        e = np.exp(h * h.max(0) * (n + 2))
        expected = h + e / e.sum(1, keepdims=True) * (n + 2)
    outputs = [statement.partition("[")[0] for statement in statements]
    with serve(directory, "--cache_dir=") as (pool, _, _):
        start = time.perf_counter()
        results = pool.run("\n".join(statements), inputs, outputs=outputs)
        seconds = time.perf_counter() - start
        check("the layers", results["x13"], expected, 1e-2)
        print(f"a request with {pool.status().compilations} new kernels: {seconds:.2f} s")
        again = seconds_of(lambda: pool.run("\n".join(statements), inputs, outputs=outputs))
        print(f"the same again: {again:.3f} s")


def compiling(directory: Path) -> None:
    with serve(directory) as (pool, _, _):
        for name, seconds in first_calls(pool).items():
            print(f"cold call, {name}: {seconds:.2f} s")
    with serve(directory) as (pool, _, _):
        slowest = max(first_calls(pool).values())
        compiled = pool.status().compilations
        print(f"after a restart: {compiled} compilations, slowest call {slowest * 1e3:.1f} ms")
        b = np.ones((256, 256), np.float32)
        for m in range(1, 301):
            product = pool.run(
                "y[m, n] = sum(a[m, k] * b[k, n], k)", {"a": np.ones((m, 256), np.float32), "b": b}
            )
            check("matmul", product, np.full((m, 256), 256), 0)
        print(f"300 values of m: {pool.status().compilations} compilations")


def small_calls(directory: Path) -> None:
    with serve(directory) as (pool, channel, _):
        # The least that this server can be asked: a health check with no bytes in it.
        empty = channel.unary_unary("/grpc.health.v1.Health/Check")
        x = np.arange(64, dtype=np.float32)
        formula = "y[i] = 2 * x[i] + 1"
        sent, resident = {"x": x}, {"x": pool.put(x)}
        check("a small call", pool.run(formula, sent), 2 * x + 1, 0)
        function = pool.compile(formula, sent)
        long = pool.compile(
            "".join(f"unused{n}[i] = x[i] + {n}\n" for n in range(5000)) + formula, sent
        )
        check("a compiled call", long(x=x + 1), function(x=x) + 2, 0)
        calls: dict[str, Callable[[], object]] = {
            "empty gRPC call": lambda: empty(b""),
            "small call, array in and out": lambda: pool.run(formula, sent),
            "small call, resident in and out": lambda: pool.run(formula, resident, keep=True),
            "compiled call, array in and out": lambda: function(x=x),
            "the same, of 5,000 statements": lambda: long(x=x),
        }
        times: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(20):
            for name, call in calls.items():
                times[name] += [seconds_of(call) for _ in range(250)]
        medians = {name: statistics.median(values) for name, values in times.items()}
        for name, median in medians.items():
            print(
                f"{name}: median {median * 1e6:.0f} us, {median / medians['empty gRPC call']:.2f}x"
            )


def beside_a_kernel(directory: Path) -> None:
    """Where the time of a call goes, when its kernel takes about a millisecond."""
    with serve(directory) as (pool, channel, _):
        empty = channel.unary_unary("/grpc.health.v1.Health/Check")
        square = np.ones((512, 512), np.float32)
        inputs = {name: pool.put(square) for name in "ab"}
        small = {"x": pool.put(square[0])}
        calls: dict[str, Callable[[], object]] = {
            "product": lambda: pool.run(MATMUL, inputs, keep=True),
            "small": lambda: pool.run("y[i] = 2 * x[i]", small, keep=True),
            "empty": lambda: empty(b""),
        }
        check("the product", pool.run(MATMUL, inputs), 512 * square, 0)
        calls["small"]()
        rounds, count = [], 50
        for _ in range(20):
            busy = pool.status().device_seconds
            means = [seconds_of(partial(repeat, call, count)) / count for call in calls.values()]
            kernel = (pool.status().device_seconds - busy) / count
            product, small_call, empty_call = means
            rounds.append(
                (kernel, empty_call, small_call - empty_call, product - kernel - small_call)
            )
        parts = "its kernel", "an empty gRPC call", "a small call's own work", "the rest"
        for part, times in zip(parts, zip(*rounds, strict=True), strict=True):
            print(
                f"of a call with a 512^3 product, {part}: {statistics.median(times) * 1e6:.0f} us"
            )


def submitted_calls(directory: Path) -> None:
    count = 2000
    with serve(directory) as (pool, _, _):
        x = np.arange(64, dtype=np.float32)
        formula, inputs = "y[i] = 2 * x[i] + 1", {"x": x}
        function = pool.compile(formula, inputs)

        def results_of(submit: Callable[[], tp.Future]) -> list[object]:
            futures = [submit() for _ in range(count)]
            return [future.result() for future in futures]

        calls: dict[str, Callable[[], Any]] = {
            "run": lambda: [pool.run(formula, inputs) for _ in range(count)],
            "pool.submit": lambda: results_of(lambda: pool.submit(formula, inputs)),
            "a function's submit": lambda: results_of(lambda: function.submit(x=x)),
        }
        for name, call in calls.items():
            check(name, call(), [2 * x + 1] * count, 0)
        seconds = race(calls)
        for name, taken in seconds.items():
            print(f"{name}: {count / taken:,.0f} calls a second, {seconds['run'] / taken:.2f}x")


def transfers(directory: Path) -> None:
    array = np.arange(1 << 28, dtype=np.int32)
    with serve(directory) as (pool, _, pid):

        def report(what: str, start: float) -> None:
            rate = array.nbytes / (time.perf_counter() - start) / 1e9
            extra = (memory_of(pid, "VmHWM") - array.nbytes) / MIB
            print(f"1 GiB {what}: {rate:.1f} GB/s, server's peak is the tensor + {extra:.0f} MiB")

        start = time.perf_counter()
        tensor = pool.put(array)
        report("upload", start)
        start = time.perf_counter()
        back = tensor.numpy()
        report("download", start)
        if not np.array_equal(back, array):
            raise AssertionError("a transfer changed the tensor")


def run(only: str) -> None:
    for part in (compiling, many_kernels, small_calls, beside_a_kernel, submitted_calls, transfers):
        if only in part.__name__:
            with tempfile.TemporaryDirectory() as directory:
                part(Path(directory))
