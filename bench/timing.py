"""Times contenders side by side, and checks what they compute."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

ROUNDS = 7
SECONDS_PER_TURN = 0.04
LEAST_CALLS = 2  # In a turn. The first finds the caches cold, which a call of a second hides.
PAUSE_SECONDS = 0.01
MOST_PAUSES = 50


@dataclass(frozen=True)
class Preceded:
    """A call, and what must be done before each one without being timed."""

    call: Callable[[], object]
    before: Callable[[], object]

    def __call__(self) -> object:
        return self.call()


def repeat(call: Callable[[], object], count: int) -> None:
    for _ in range(count):
        call()


def settle() -> None:
    """Waits until the last contender's threads stop spinning."""
    for _ in range(MOST_PAUSES):
        before = time.process_time()
        time.sleep(PAUSE_SECONDS)
        if time.process_time() - before < PAUSE_SECONDS / 10:
            return


def best_time(call: Callable[[], object], seconds: float = 0) -> float:
    """Of the calls that start within `seconds`."""
    settle()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or (len(times) < LEAST_CALLS and sum(times) < 1):
        if isinstance(call, Preceded):
            call.before()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def race(
    contenders: Mapping[str, Callable[[], object]],
    peers: Collection[str] = (),
    *,
    rounds: int = ROUNDS,
    turn: float = SECONDS_PER_TURN,
) -> dict[str, float]:
    """The median, over the rounds, of each one's best call in its turn.

    Taking turns shares out the machine's slow spells. One of `peers` that takes twice as long as
    another takes no more turns.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    hopeless: set[str] = set()
    for _ in range(rounds):
        for name, call in contenders.items():
            if name not in hopeless:
                times[name].append(best_time(call, turn))
        best = {name: min(times[name]) for name in peers}
        hopeless = {name for name in best if best[name] > 2 * min(best.values())}
    return {name: statistics.median(turns) for name, turns in times.items()}


def check(name: str, got: ArrayLike, want: ArrayLike, tolerance: float) -> None:
    """Every element must be within `tolerance` of its own size plus the typical size."""
    wide = np.asarray(want, np.float64)
    typical = math.sqrt(np.mean(wide**2))
    if not np.allclose(np.asarray(got, np.float64), wide, tolerance, tolerance * typical):
        raise AssertionError(f"{name} gave a wrong result")
