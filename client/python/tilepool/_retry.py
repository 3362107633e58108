"""Trying again when the server says that a queue is full. Such a call has done nothing."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Iterable

from ._errors import Error

_FIRST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1.0
_PATIENCE_SECONDS = 10.0

_STATEMENT_START = re.compile(r"(?:^|[;\r\n])([^;\r\n\[=:#\\]*)")
_NOT_VISIBLE_ASCII = re.compile(r"[^!-~]")
_jitter = random.SystemRandom()  # The module's own generator is the user's.


class OverloadError(Error):
    def __init__(self, message: str) -> None:
        super().__init__("RESOURCE_EXHAUSTED", message)


class Backoff:
    """The pauses between the attempts at one call that began at `start`."""

    def __init__(self, start: float, timeout: float | None) -> None:
        self._deadline = None if timeout is None else start + timeout
        self._gives_up = time.monotonic() + _PATIENCE_SECONDS
        self._pause = _FIRST_PAUSE_SECONDS

    def pause(self, error: BaseException) -> float | None:
        """Raises `error`, or else waits and returns the next attempt's timeout."""
        pause = self._pause * _jitter.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        end = self._gives_up if self._deadline is None else min(self._gives_up, self._deadline)
        if not isinstance(error, OverloadError) or time.monotonic() + 2 * pause >= end:
            raise error from None
        time.sleep(pause)
        return None if self._deadline is None else self._deadline - time.monotonic()


def may_write(formula: str, residents: Iterable[str]) -> bool:
    """Whether a line starts with one of these names. It errs only towards yes."""
    starts = {_NOT_VISIBLE_ASCII.sub("", start) for start in _STATEMENT_START.findall(formula)}
    return any(_NOT_VISIBLE_ASCII.sub("", name) in starts for name in residents)
