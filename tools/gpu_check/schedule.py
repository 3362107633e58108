"""Shares the check's time among its parts, and holds each to its share."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

Write = Callable[[str], None]

SECONDS_TO_DIE = 1  # A process that is stuck in the driver may never end, even when killed.


def deadlines(weights: Mapping[str, float], end: float) -> Iterator[tuple[str, float]]:
    """Gives each name, in order, its share of the time that is left when its turn comes."""
    waiting = dict(weights)
    for name in weights:
        now, total = time.monotonic(), sum(waiting.values())
        yield name, now + max(end - now, 0) * waiting.pop(name) / total


def supervise(
    command: Sequence[str], env: Mapping[str, str], deadline: float, write: Write
) -> int | None:
    """The exit status, or None if time ran out. Kills whatever the command has started."""
    process = subprocess.Popen(
        command,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    )

    def relay() -> None:
        assert process.stdout is not None
        with process.stdout as lines:
            for line in lines:
                write(line.rstrip())

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    try:
        return process.wait(max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_DIE)
        reader.join(SECONDS_TO_DIE)
