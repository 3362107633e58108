"""A channel, the session that owns its tensors, and the freeing of those that are dropped."""

from __future__ import annotations

import atexit
import collections
import contextlib
import threading
import weakref

from . import _fork
from ._channel import Channel, MayRetry
from ._credentials import Endpoint
from ._errors import Error
from ._private_server import private_server
from ._proto import tilepool_pb2 as pb
from ._retry import OverloadError

_CONNECT_SECONDS = 5
_SWEEP_SECONDS = 0.05
_MOST_DROPPED_BYTES = 1 << 20  # With more than this waiting, a request frees it first.
_HANDLES_PER_FREE = 10_000


class Connection:
    """Thread-safe. It closes by itself once nothing refers to it, and when the process exits."""

    def __init__(self, endpoint: Endpoint | None) -> None:
        """With no endpoint, starts a private server."""
        _fork.check()
        self._session: _Session | None = None
        self._session_lock = threading.Lock()

        self._dropped: collections.deque[str] = collections.deque()
        self._dropped_bytes = 0  # In all, since the start; likewise the next.
        self._swept_bytes = 0
        self._sweep_lock = threading.Lock()

        self._resources = _Resources(endpoint)
        self.channel = self._resources.channel
        threading.Thread(
            target=_tend, args=(weakref.ref(self), self._resources), name="tilepool", daemon=True
        ).start()

    def prepare(self) -> str:
        """Call this before a request that may allocate. Returns the session to name in it."""
        if self._dropped_bytes - self._swept_bytes > _MOST_DROPPED_BYTES:
            self.sweep()
        return self.session()

    def session(self) -> str:
        _fork.check()  # Here and in `sweep`, because a lock may have been held at the fork.
        session = self._session
        if session is None or session.ended.is_set():
            session = self._open_session()
        return session.name

    def drop(self, handle: str, size: int) -> None:
        """Has a tensor freed soon. Takes no lock and makes no call, so a finalizer may use it."""
        self._dropped.append(handle)
        self._dropped_bytes += size

    def sweep(self) -> None:
        """Frees every tensor that was dropped before now."""
        _fork.check()
        with self._sweep_lock:
            dropped_bytes = self._dropped_bytes
            while handles := self._take_dropped():
                try:
                    self.channel.call("Free", pb.FreeRequest(dropped=handles).SerializeToString())
                except OverloadError:
                    self._dropped.extend(handles)
                    return
                except Error:
                    pass  # The server is out of reach, so the session ends, and that frees them.
            self._swept_bytes = dropped_bytes

    def run(self, request: bytes, timeout: float | None, may_retry: MayRetry) -> bytes:
        """Calls Run. What has been dropped goes along to be freed, which saves a call."""
        if self._dropped_bytes == self._swept_bytes:
            return self.channel.call("Run", request, timeout, may_retry)
        with self._sweep_lock:
            dropped_bytes = self._dropped_bytes
            handles = self._take_dropped()
            if not self._dropped:
                self._swept_bytes = dropped_bytes
        try:
            request += pb.RunRequest(free=handles).SerializeToString()
            return self.channel.call("Run", request, timeout, may_retry)
        except BaseException:
            self._dropped.extend(handles)  # They may not have arrived, and twice does no harm.
            raise

    def close(self) -> None:
        self._resources.close()

    def _take_dropped(self) -> list[str]:
        """Needs the sweep's lock."""
        return [self._dropped.popleft() for _ in range(min(len(self._dropped), _HANDLES_PER_FREE))]

    def _open_session(self) -> _Session:
        """A session ends with its server, so the first request after a restart opens another."""
        with self._session_lock:
            if self._session is None or self._session.ended.is_set():
                self._session = _Session(self.channel)
            return self._session


class _Session:
    """An open call. When it ends, the server frees the tensors that were made in its name."""

    def __init__(self, channel: Channel) -> None:
        self.ended = threading.Event()
        self._call = channel.stream("OpenSession", lambda: iter([b""]), on_end=self.ended.set)
        self.name = pb.OpenSessionResponse.FromString(next(self._call, b"")).session


class _Resources:
    """What must be released when a connection ends. It outlives a connection that is collected."""

    def __init__(self, endpoint: Endpoint | None) -> None:
        self.closed = threading.Event()
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            self.channel = Channel(endpoint or Endpoint(stack.enter_context(private_server())))
            stack.callback(self.channel.close)
            _check_reachable(self.channel)
            self._stack = stack.pop_all()
        _fork.guard(self)
        atexit.register(self.close)

    def close(self) -> None:
        if _fork.is_child:  # A forked child must not end its parent's server.
            return
        with self._lock:
            self.closed.set()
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
    """Does, on a thread of its own, the work that is not safe in a finalizer."""
    while not resources.closed.wait(_SWEEP_SECONDS) and (connection := reference()):
        connection.sweep()
        del connection
    resources.close()
