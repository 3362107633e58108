"""Times contenders side by side, and checks what they compute."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

ROUNDS = 5
SECONDS_PER_TURN = 0.25
PAUSE_SECONDS = 0.02
MOST_PAUSES = 50


def settle() -> None:
    """Waits until the last contender's threads stop spinning, which takes OpenMP's 0.2 s."""
    for _ in range(MOST_PAUSES):
        before = time.process_time()
        time.sleep(PAUSE_SECONDS)
        if time.process_time() - before < PAUSE_SECONDS / 10:
            return


def race(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int = ROUNDS,
    turn: float = SECONDS_PER_TURN,
    drops: bool = True,
) -> dict[str, float]:
    """Each one's best time. They take turns, so that a slow spell of the machine is shared.

    With `drops`, one that is far behind after a round takes no more turns.
    """
    best = dict.fromkeys(contenders, math.inf)
    for round_number in range(rounds):
        for name, call in contenders.items():
            if drops and round_number > 0 and best[name] > 2 * min(best.values()):
                continue
            settle()
            turn_ends = time.perf_counter() + turn
            while (start := time.perf_counter()) < turn_ends:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def check(name: str, got: ArrayLike, want: ArrayLike, tolerance: float) -> None:
    """Every element must be within `tolerance` of its own size plus the typical size."""
    wide = np.asarray(want, np.float64)
    typical = math.sqrt(np.mean(wide**2))
    if not np.allclose(np.asarray(got, np.float64), wide, tolerance, tolerance * typical):
        raise AssertionError(f"{name} gave a wrong result")
