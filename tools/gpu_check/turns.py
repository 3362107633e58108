"""Times contenders under like conditions."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping

Timed = Callable[[], float]  # Makes one call, and gives the seconds that it took.

CALLS_PER_TURN = 3
REST_SECONDS = 0.003  # More than a request and its bookkeeping take besides their kernels.


def _rested(timed: Timed) -> float:
    """A GPU's clock follows its load, so all contenders leave it idle for as long."""
    start = time.perf_counter()
    seconds = timed()
    time.sleep(max(start + seconds + REST_SECONDS - time.perf_counter(), 0))
    return seconds


def take_turns(
    contenders: Mapping[str, Timed], rounds: int, calls: int = CALLS_PER_TURN
) -> dict[str, float]:
    """Each one's median time. The order rotates, so that warming up or throttling favours none.

    A turn starts with one more call, which is not counted: it finds another's data in the caches.
    """
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            times[name] += [_rested(contenders[name]) for _ in range(1 + calls)][1:]
        names = names[1:] + names[:1]
    return {name: statistics.median(seconds) for name, seconds in times.items()}
