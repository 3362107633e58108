"""Times rows beside PyTorch, whose matmuls are cuBLAS's, and checks what each computes."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch

import tilepool as tp
from bench.contest import Contest, WrongResultError
from bench.rows.row import Row

from .serving import Service
from .workloads import Targeted

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SECONDS_PER_RUN = 30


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


def best_peer(contest: Contest, runs: int) -> tuple[float, list[str]]:
    """Its time, and notes: its name, and what failed. Not every version or card has every way."""
    times, failures = {}, []
    for name, set_up in contest.in_pytorch():
        try:
            times[name] = time_peer(set_up(), runs)
        except Exception as error:
            failures.append(f"{name}: {str(error).partition(chr(10))[0][:60]}")
    names = sorted(times, key=times.__getitem__)[:1]
    return min(times.values(), default=math.nan), names + failures


def measure(pool: tp.Pool, row: Row, target: float | None, copy_rate: float, runs: int) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = row.tf32
    contest = Contest(pool, row, DEVICE, SECONDS_PER_RUN)
    ours, waited = time_ours(pool, contest.ours(), runs)
    peer, notes = best_peer(contest, runs)
    if row.operations:
        rate, ratio = f"{row.operations / ours / 1e12:.1f} Top/s", peer / ours
    else:
        rate, ratio = f"{contest.bytes / ours / 1e9:.0f} GB/s", contest.bytes / ours / copy_rate
    if target and DEVICE == "cuda":
        notes.insert(0, f"{'meets' if ratio >= target else 'MISSES'} {target}")
    times = (f"{seconds * 1e6:.0f}" for seconds in (ours, waited, peer))
    leaf = contest.explain().kernels[-1].leaf
    print_row(row.name, leaf, *times, rate, f"{ratio:.2f}", "; ".join(notes))


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<44}{''.join(f'{cell:>13}' for cell in cells[:-1])}  {cells[-1]}")


def run(rows: Iterable[Targeted], quick: bool) -> bool:
    """Says whether all of tilepool's results were right."""
    if DEVICE == "cpu":
        print("This PyTorch has no CUDA, so sizes are tiny, and the ratios mean nothing.")
    side, runs = (256, 1) if quick or DEVICE == "cpu" else (8192, 21)
    source = torch.randn(side, side, device=DEVICE)
    copy = torch.empty_like(source)
    copy_rate = 2 * 4 * source.numel() / time_peer(lambda: copy.copy_(source), runs)
    print(
        f"PyTorch copies {copy_rate / 1e9:.0f} GB/s, read and written. Times are medians of {runs}."
    )
    print("A rate in Top/s has its ratio to PyTorch's speed, and one in GB/s to that bandwidth.")
    print_row("", "leaf", "device us", "call us", "PyTorch us", "rate", "ratio", "")

    service = Service()
    all_right = True
    for row, target in rows:
        try:
            measure(service.pool, row, target, copy_rate, runs)
        except (tp.Error, RuntimeError, WrongResultError) as error:
            all_right = False
            print(f"{row.name:<44}FAILED: {error}"[:600])
            service.recover()
    service.stop()
    return all_right
