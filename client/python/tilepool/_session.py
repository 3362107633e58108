"""The session that owns a client's tensors, which outlives any one connection."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable

from . import _fork
from ._channel import Channel
from ._errors import Error
from ._proto import tilepool_pb2 as pb

_PAUSE_SECONDS = 1.0  # If `tend` has not run for this long, the process may have been stopped.
_RETRY_SECONDS = 0.25
ERRAND_SECONDS = 2.0  # For calls that nobody asked for, which a frozen server must not hold up.


class Session:
    """Thread-safe. It opens on first use. If the server has lost it, another takes its place."""

    def __init__(self, channel: Channel) -> None:
        self.name = ""
        self._channel = channel
        self._lock = threading.Lock()
        self._call: _HoldingCall | None = None
        self._next_attempt = 0.0
        # By the wall clock, because the monotonic one stops while the machine sleeps.
        self._awake_until = time.time() + _PAUSE_SECONDS

    def held(self) -> str:
        """The name, once a call holds the session."""
        _fork.check()  # The lock may have been held at the fork.
        if time.time() > self._awake_until:
            self._wake()
        if self._call is None or self._call.is_over:
            self._resume()
        return self.name

    def tend(self, errand: Callable[[], None]) -> None:
        """Call this often. It resumes a lost session, and runs `errand` if that is held."""
        if time.time() > self._awake_until:
            self._wake()
        self._awake_until = math.inf  # To wait for a slow server is no pause.
        if self._call and self._call.is_over and time.monotonic() >= self._next_attempt:
            try:
                self._resume()
            except Error as error:
                wait = math.inf if error.code == "UNAUTHENTICATED" else _RETRY_SECONDS
                self._next_attempt = time.monotonic() + wait
        if self._call and not self._call.is_over:
            errand()
        self._awake_until = time.time() + _PAUSE_SECONDS

    def close(self) -> None:
        """If the server is out of reach, the lease frees the tensors instead."""
        if self.name:
            request = pb.CloseSessionRequest(session=self.name).SerializeToString()
            with contextlib.suppress(Error):
                self._channel.call("CloseSession", request, ERRAND_SECONDS)

    def _wake(self) -> None:
        """The server may have closed the connection meanwhile, and gRPC not know it yet.

        A call that can be repeated finds that out, in place of one that may write.
        """
        with contextlib.suppress(Error):
            self._channel.call("GetStatus", b"", ERRAND_SECONDS)
        self._awake_until = max(self._awake_until, time.time() + _PAUSE_SECONDS)

    def _resume(self) -> None:
        with self._lock:
            if self._call is None or self._call.is_over:
                call = _HoldingCall(self._channel, self.name)
                self.name, self._call, self._next_attempt = call.session, call, 0.0


class _HoldingCall:
    """An OpenSession call, which stays open for as long as this object and its connection do."""

    def __init__(self, channel: Channel, resumed: str) -> None:
        request = pb.OpenSessionRequest(leased=True, session=resumed).SerializeToString()
        self._ended = threading.Event()
        self._responses = channel.stream(
            "OpenSession", lambda: iter([request]), None, self._ended.set
        )
        self.session = pb.OpenSessionResponse.FromString(next(self._responses, b"")).session

    @property
    def is_over(self) -> bool:
        return self._ended.is_set()
