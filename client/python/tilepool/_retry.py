"""Which failed calls are tried again, and when."""

from __future__ import annotations

import math
import random
import time
from typing import NamedTuple

from ._errors import Error

_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1.0
_PATIENCE_SECONDS = 10.0
_DRAIN_PATIENCE_SECONDS = 60.0  # A server that drains may keep its clients until it stops.
_MOST_RECONNECTIONS = 3

# Twice does no harm, so these go on over a new connection when the old one breaks under them.
_REPEATABLE = {
    *("CloseSession", "Download", "Explain", "Free", "GetStatus"),
    *("ListTensors", "OpenSession"),
}

_jitter = random.SystemRandom()  # The module's own generator is the user's.


class Failure(NamedTuple):
    """How a call ended badly.

    It is no exception, because one that a variable holds forms a cycle with its traceback, and so
    keeps the tensors in every calling frame until the collector runs.
    """

    code: str
    message: str
    is_overload: bool = False  # A queue was full, and the call has changed no tensor.
    is_drain: bool = False  # The server is stopping, and has done only what it has answered.

    def error(self) -> Error:
        return Error(self.code, self.message)


class Retries:
    """The pauses between the attempts at one call that began at `start`.

    A call `is_stateless` if it uses and leaves nothing on the server, so any replica can serve it.
    """

    def __init__(
        self, method: str, start: float, timeout: float | None, is_stateless: bool = False
    ) -> None:
        self._reconnections = _MOST_RECONNECTIONS if is_stateless or method in _REPEATABLE else 0
        self._deadline = None if timeout is None else start + timeout
        self._began = time.monotonic()
        self._pause = _FIRST_PAUSE_SECONDS
        self._outage: Failure | None = None  # The first, which says the most.

    def pause(self, failure: Failure) -> float | None:
        """Raises the failure's error, or else waits and returns the next attempt's timeout."""
        if failure.code == "UNAVAILABLE":
            if not failure.is_drain:
                self._reconnections -= 1
            patience = _DRAIN_PATIENCE_SECONDS
            failure = self._outage = self._outage or failure
            if self._reconnections < 0:
                raise failure.error()
        elif failure.is_overload:
            patience = _PATIENCE_SECONDS
        else:
            raise failure.error()
        pause = self._pause * _jitter.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        end = min(self._began + patience, self._deadline or math.inf)
        if time.monotonic() + 2 * pause >= end:
            raise failure.error()
        time.sleep(pause)
        return None if self._deadline is None else self._deadline - time.monotonic()
