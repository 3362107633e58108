"""Times tilepool beside PyTorch, whose matmuls are cuBLAS's, and checks what it computes."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

import tilepool as tp

from .serving import Service
from .workloads import Workload, attentions, matmuls, streams

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SECONDS_PER_RUN = 30
NUMPY_TYPES = {"bfloat16": ml_dtypes.bfloat16, "float8_e4m3fn": ml_dtypes.float8_e4m3fn}


def random_tensor(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    if dtype == torch.int8:
        return torch.randint(-128, 128, shape, dtype=dtype, device=DEVICE)
    return torch.randn(shape, device=DEVICE).to(dtype)


def to_numpy(tensor: torch.Tensor) -> Any:
    name = str(tensor.dtype).removeprefix("torch.")
    return tensor.view(torch.uint8).cpu().numpy().view(NUMPY_TYPES.get(name, name))


def count_wrong(got: Any, want: torch.Tensor, tolerance: float) -> int:
    """An element may be off by `tolerance` of its size plus the typical size. NaN is wrong."""
    if got.shape != tuple(want.shape):
        return int(want.numel())
    exact = np.array(got, np.int32 if got.dtype.kind == "i" else np.float32)
    want = want.double()
    error = (torch.from_numpy(exact).to(DEVICE).double() - want).abs()
    return int((~(error <= tolerance * (want.abs() + want.square().mean().sqrt()))).sum())


def time_peer(call: Callable[[], object], runs: int) -> float:
    """The median of single calls, as for tilepool, but with no time lost to launching them."""
    times = []
    for _ in range(runs + 2):
        if DEVICE == "cpu":
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
            continue
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(500_000)  # The GPU spins while the host queues the call.
        began.record()
        call()
        ended.record()
        ended.synchronize()
        times.append(began.elapsed_time(ended) / 1000)
    return statistics.median(times[2:])


def time_ours(pool: tp.Pool, call: Callable[[], Any], runs: int) -> tuple[float, float]:
    """The medians of the device's time, and of the time that the caller waits."""
    on_device, waited = [], []
    for _ in range(runs):
        before = pool.status().device_seconds
        start = time.perf_counter()
        result = call()
        waited.append(time.perf_counter() - start)
        result.free()
        on_device.append(pool.status().device_seconds - before)
    return statistics.median(on_device), statistics.median(waited)


def measure(pool: tp.Pool, workload: Workload, copy_rate: float, runs: int) -> bool:
    """Prints a row of the table, and says whether the result was right."""
    tensors = [random_tensor(*description) for description in workload.inputs.values()]
    inputs = {name: pool.put(to_numpy(x)) for name, x in zip(workload.inputs, tensors, strict=True)}
    options: dict[str, Any] = dict(tf32=workload.tf32, space=tp.Space({}, dynamic=[]))

    def call() -> Any:
        return pool.run(workload.formula, inputs, keep=True, timeout=SECONDS_PER_RUN, **options)

    got = call().numpy()
    want = workload.reference(*(x.double() for x in tensors))
    wrong = count_wrong(got, want, workload.tolerance)
    ours, waited = time_ours(pool, call, runs)
    leaf = pool.explain(workload.formula, inputs, **options).kernels[-1].leaf

    torch.backends.cuda.matmul.allow_tf32 = workload.tf32
    notes = [f"WRONG in {wrong} elements"] if wrong else []
    try:
        peer = time_peer(lambda: workload.peer(*tensors), runs)
    except (RuntimeError, AttributeError, TypeError) as error:
        peer = math.nan
        notes.append(f"PyTorch: {str(error).splitlines()[0][:80]}")

    if workload.operations:
        rate, ratio = f"{workload.operations / ours / 1e12:.1f} Top/s", peer / ours
    else:
        moved = got.nbytes + sum(x.numel() * x.element_size() for x in tensors)
        rate, ratio = f"{moved / ours / 1e9:.0f} GB/s", moved / ours / copy_rate
    if workload.target and DEVICE == "cuda":
        notes.append(f"{'meets' if ratio >= workload.target else 'MISSES'} {workload.target}")
    times = (f"{seconds * 1e6:.0f}" for seconds in (ours, waited, peer))
    print_row(workload.name, leaf, *times, rate, f"{ratio:.2f}", "; ".join(notes))
    return wrong == 0


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<24}{''.join(f'{cell:>13}' for cell in cells[:-1])}  {cells[-1]}")


def run(quick: bool) -> bool:
    torch.manual_seed(0)
    if DEVICE == "cpu":
        print("This PyTorch has no CUDA, so sizes are tiny, and the ratios mean nothing.")
    small, large, runs = (128, 256, 1) if quick or DEVICE == "cpu" else (4096, 8192, 21)
    source = torch.randn(large, large, device=DEVICE)
    target = torch.empty_like(source)
    copy_rate = 2 * 4 * source.numel() / time_peer(lambda: target.copy_(source), runs)
    print(
        f"PyTorch copies {copy_rate / 1e9:.0f} GB/s, read and written. Times are medians of {runs}."
    )
    print("A rate in Top/s has its ratio to PyTorch's speed, and one in GB/s to that bandwidth.")
    print_row("", "leaf", "device us", "call us", "PyTorch us", "rate", "ratio", "")

    service = Service()
    all_right = True
    for workload in [*matmuls(small, large, DEVICE), *attentions(small), *streams(large)]:
        try:
            all_right &= measure(service.pool, workload, copy_rate, runs)
        except (tp.Error, RuntimeError) as error:
            all_right = False
            print(f"{workload.name:<24}FAILED: {error}"[:600])
            service.recover()
    service.stop()
    return all_right
