"""Times rows beside PyTorch, whose matmuls are cuBLAS's, and checks what each computes.

Both sides are timed alike. The GPU spins while the host queues an event, the kernels and another
event, so neither side's time includes launching.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import tilepool as tp
from bench.contest import Contest, WrongResultError
from bench.rows.row import Row

from .serving import Service
from .task import Task
from .turns import CALLS_PER_TURN, Timed, take_turns

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SECONDS_PER_RUN = 30
SPIN_CYCLES = 1_000_000  # About half a millisecond.
ROUNDS = 7


def is_tiny(task: Task) -> bool:
    return task.quick or DEVICE == "cpu"


def race(task: Task, contenders: dict[str, Timed]) -> dict[str, float]:
    return take_turns(contenders, 1, 1) if is_tiny(task) else take_turns(contenders, ROUNDS)


def time_caller(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_peer(call: Callable[[], object]) -> float:
    if DEVICE == "cpu":
        return time_caller(call)
    began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(SPIN_CYCLES)
    began.record()
    call()
    ended.record()
    ended.synchronize()
    return float(began.elapsed_time(ended)) / 1000


def time_ours(pool: tp.Pool, call: Callable[[], Any]) -> float:
    """The server spins and records the events."""
    before = pool.status().device_seconds
    results = call()
    for result in results.values() if isinstance(results, dict) else [results]:
        result.free()
    return pool.status().device_seconds - before


def fastest_peer(contest: Contest) -> tuple[dict[str, Timed], list[str]]:
    """PyTorch's fastest way, if any works, and what failed. Not every card has every way."""
    ways: dict[str, Timed] = {}
    failures = []
    for name, set_up in contest.in_pytorch():
        try:
            ways[name] = partial(time_peer, set_up())
        except Exception as error:
            failures.append(f"{name}: {str(error).partition(chr(10))[0][:60]}")
    times = take_turns(ways, 1)
    return {name: ways[name] for name in sorted(times, key=times.__getitem__)[:1]}, failures


def print_row(name: str, *cells: str) -> None:
    print(f"{name:<44}{''.join(f'{cell:>13}' for cell in cells[:-1])}  {cells[-1]}".rstrip())


class Timer:
    """Prints a table with a line for each row, and notes whether tilepool's result is right."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._source = torch.randn((256, 256) if is_tiny(task) else (8192, 8192), device=DEVICE)
        self._copy = partial(time_peer, partial(torch.empty_like(self._source).copy_, self._source))

    def __enter__(self) -> Timer:
        if DEVICE == "cpu":
            print("This PyTorch has no CUDA, so sizes are tiny, and the ratios mean nothing.")
        if not is_tiny(self._task):
            print(f"Times are medians of {ROUNDS * CALLS_PER_TURN} calls, by the GPU's clock.")
        print("A rate in Top/s has its ratio to PyTorch's speed, and one in GB/s to a copy's rate.")
        print_row("", "leaf", "us", "PyTorch us", "rate", "ratio", "")
        self._service = Service(TILEPOOL_INTERNAL_SPIN_CYCLES=str(SPIN_CYCLES))
        return self

    def __exit__(self, *_: object) -> None:
        self._service.stop()

    def measure(self, row: Row, target: float | None = None, group: str = "") -> float | None:
        """Gives tilepool's speed over PyTorch's, if both ran."""
        try:
            speed = self._measure(row, target)
        except (tp.Error, RuntimeError, WrongResultError) as error:
            print(f"{row.name:<44}FAILED: {error}"[:600])
            self._task.note(f"{group}/{row.name}", False)
            self._service.recover()
            return None
        self._task.note(f"{group}/{row.name}", True)
        return speed

    def _measure(self, row: Row, target: float | None) -> float | None:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = row.tf32
        pool = self._service.pool
        contest = Contest(pool, row, DEVICE, SECONDS_PER_RUN)
        peers, notes = fastest_peer(contest)
        contenders: dict[str, Timed] = {
            "tilepool": partial(time_ours, pool, contest.ours()),
            **peers,
        }
        if not row.operations:
            contenders["copy"] = self._copy
        times = race(self._task, contenders)

        ours, peer = times["tilepool"], min((times[name] for name in peers), default=float("nan"))
        if row.operations:
            rate, ratio = f"{row.operations / ours / 1e12:.1f} Top/s", peer / ours
        else:
            copy_rate = 2 * self._source.nbytes / times["copy"]
            rate, ratio = f"{contest.bytes / ours / 1e9:.0f} GB/s", contest.bytes / ours / copy_rate
        notes = [*peers, *notes]
        if target and not is_tiny(self._task):
            notes.insert(0, f"{'meets' if ratio >= target else 'MISSES'} {target}")
        leaf = contest.explain().kernels[-1].leaf
        cells = f"{ours * 1e6:.1f}", f"{peer * 1e6:.1f}", rate, f"{ratio:.2f}"
        print_row(row.name, leaf, *cells, "; ".join(notes))
        return peer / ours if peers else None
