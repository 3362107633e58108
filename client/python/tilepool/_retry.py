"""Which failed calls are tried again, and when."""

from __future__ import annotations

import random
import time
from typing import NamedTuple

from ._errors import Error

_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1.0
_PATIENCE_SECONDS = 10.0

# Twice does no harm, so these go on over a new connection when the old one breaks under them.
_REPEATABLE = {"CloseSession", "Download", "Free", "GetStatus", "ListTensors", "OpenSession"}

_jitter = random.SystemRandom()  # The module's own generator is the user's.


class Failure(NamedTuple):
    """How a call ended badly.

    It is no exception, because one that a variable holds forms a cycle with its traceback, and so
    keeps the tensors in every calling frame until the collector runs.
    """

    code: str
    message: str
    is_overload: bool = False  # A queue was full, and the call has changed no tensor.

    def error(self) -> Error:
        return Error(self.code, self.message)


class Retries:
    """The pauses between the attempts at one call that began at `start`."""

    def __init__(self, method: str, start: float, timeout: float | None) -> None:
        self._may_reconnect = method in _REPEATABLE
        self._deadline = None if timeout is None else start + timeout
        self._gives_up = time.monotonic() + _PATIENCE_SECONDS
        self._pause = _FIRST_PAUSE_SECONDS

    def pause(self, failure: Failure) -> float | None:
        """Raises the failure's error, or else waits and returns the next attempt's timeout."""
        if failure.code == "UNAVAILABLE" and self._may_reconnect:
            self._may_reconnect = False
        elif not failure.is_overload:
            raise failure.error()
        pause = self._pause * _jitter.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        end = self._gives_up if self._deadline is None else min(self._gives_up, self._deadline)
        if time.monotonic() + 2 * pause >= end:
            raise failure.error()
        time.sleep(pause)
        return None if self._deadline is None else self._deadline - time.monotonic()
