"""A channel, the session that owns its tensors, and the freeing of those that are dropped."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import threading
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from . import _fork
from ._channel import Channel
from ._credentials import Endpoint
from ._errors import Error
from ._ledger import Ledger
from ._pipeline import Pipeline
from ._private_server import private_server
from ._proto import tilepool_pb2 as pb
from ._session import ERRAND_SECONDS, Session
from ._streams import start_thread

_T = TypeVar("_T")

_CONNECT_SECONDS = 5
_SWEEP_SECONDS = 0.05


class Connection:
    """Thread-safe. It closes by itself once nothing refers to it, and when the process exits."""

    def __init__(self, endpoint: Endpoint | None) -> None:
        """With no endpoint, starts a private server."""
        _fork.check()
        self.ledger = Ledger()
        self.next_number = itertools.count(1).__next__  # For a request.
        self._resources = _Resources(endpoint)
        self.channel = self._resources.channel
        self._session = self._resources.session
        self.pipeline = Pipeline(self.channel)
        start_thread(_tend, weakref.ref(self), self._resources)

    def prepare(self, timeout: float | None = None) -> str:
        """Call this before a request that may allocate. Returns the session to name in it."""
        session = self.session(timeout)
        if self.ledger.is_pressing():
            self.sweep(ERRAND_SECONDS if timeout is None else min(timeout, ERRAND_SECONDS))
        return session

    def session(self, timeout: float | None = None) -> str:
        """For a request that must see the effects of those that were submitted."""
        session = self._session.held()
        if self.pipeline.entries:
            self.pipeline.drain(timeout)
        return session

    def session_at_once(self) -> str:
        """For a request that is submitted, which takes the dropped handles along itself."""
        session = self._session.held()
        if self.ledger.has_abandoned():
            self.sweep(ERRAND_SECONDS)
        return session

    def await_submitted(self, timeout: float | None = None) -> None:
        _fork.check()
        self.pipeline.drain(timeout)

    def numbered(self, request: Callable[[int], _T]) -> _T:
        """Gives a number to a request that may make handles, which it must hand to Tensors.

        If it fails or is interrupted, the server is told to drop whatever it made for that number.
        """
        number = self.next_number()
        try:
            return request(number)
        except BaseException:
            self.ledger.abandon(number)
            raise

    def sweep(self, timeout: float | None = None) -> None:
        """Frees what was dropped or abandoned before now, or else leaves it for the next sweep."""
        with contextlib.suppress(Error):
            for _ in range(self.ledger.message_count()):
                claims, requests = self.ledger.debts()
                handles = [claim.handle for claim in claims]
                free = pb.FreeRequest(
                    dropped=handles, abandoned=requests, session=self._session.name
                )
                self.channel.call("Free", free.SerializeToString(), timeout)
                self.ledger.settle(claims, requests)

    def run(self, request: bytes, timeout: float | None, is_stateless: bool) -> bytes:
        """Calls Run. What there is to free goes along, which saves a call."""
        if not self.ledger.has_debts():
            return self.channel.call("Run", request, timeout, is_stateless)
        claims, requests = self.ledger.debts()
        free = pb.RunRequest(free=[claim.handle for claim in claims], abandoned=requests or None)
        response = self.channel.call(
            "Run", request + free.SerializeToString(), timeout, is_stateless
        )
        self.ledger.settle(claims, requests)
        return response

    def close(self) -> None:
        self._resources.close()


class _Resources:
    """What must be released when a connection ends. It outlives a connection that is collected."""

    def __init__(self, endpoint: Endpoint | None) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            self.channel = Channel(endpoint or Endpoint(stack.enter_context(private_server())))
            stack.callback(self.channel.close)
            _check_reachable(self.channel)
            self.session = Session(self.channel)
            if endpoint:
                stack.callback(self.session.close)
            self._stack = stack.pop_all()
        _fork.guard(self)
        atexit.register(self.close)

    def close(self) -> None:
        if _fork.is_child:  # A forked child must not end its parent's session or server.
            return
        with self._lock:
            self.channel.closed = True  # Calls under way then fail as CANCELLED.
            self._stack.close()
        atexit.unregister(self.close)


def _check_reachable(channel: Channel) -> None:
    try:
        channel.call("GetStatus", b"", _CONNECT_SECONDS)
    except Error as error:
        if error.code != "DEADLINE_EXCEEDED":
            raise
        message = f"the server at {channel.address} did not answer within {_CONNECT_SECONDS} s"
        raise Error("UNAVAILABLE", message) from None


def _tend(reference: weakref.ref[Connection], resources: _Resources) -> None:
    """Resumes the session, and does the work that is not safe in a finalizer."""
    while not resources.channel.closed and (connection := reference()):
        resources.session.tend(connection.sweep)
        del connection
        time.sleep(_SWEEP_SECONDS)
    resources.close()
