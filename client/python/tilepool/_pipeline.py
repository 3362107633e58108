"""Sends a pool's submitted requests over one stream, in order, and hands out their outcomes.

Ctrl-C may land between any two of a caller's steps, so it changes only a deque and queues, with
one call into C each. The lock is for the pump's thread and gRPC's, which no signal interrupts.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Protocol

from . import _arrays, _framing
from ._channel import Channel
from ._errors import Error
from ._proto import tilepool_pb2 as pb
from ._retry import Failure, Retries
from ._streams import CLOSED, start_thread

# The server remembers as many cancellations.
_MOST_UNFINISHED = 256
_MOST_UNFINISHED_BYTES = 64 << 20
_IDLE_SECONDS = 0.1  # After which a stream ends, for it counts among the team's calls.
_POLL_SECONDS = 0.5  # In case an interruption has swallowed a signal.


class Entry(Protocol):
    """A submitted request. Its methods are called on other threads than its caller's."""

    size: int  # Of what it has to send.
    offset: int  # The sizes of all that came before it.
    is_stateless: bool  # As Retries means it.
    is_sent: bool
    is_finished: bool

    def messages(self) -> tuple[bytes, list[bytes]]:
        """A Submission, and the SubmitRequests that have its chunks."""

    def finish(self, outcome: pb.Outcome | Failure) -> None: ...


class Pipeline:
    """Thread-safe. It ends when its channel closes."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.entries: deque[Entry] = deque()  # Those that are unfinished, the oldest first.
        self._added: SimpleQueue[None] = SimpleQueue()
        self._waiters: set[SimpleQueue[None]] = set()
        self._lock = threading.Lock()
        self._attempt: object = None  # Stands for the one stream that may still send.
        self._pump_thread: int | None = None
        self._bytes = 0  # Of all entries so far.
        start_thread(self._pump)

    def add(self, entry: Entry) -> None:
        """Waits while the window is full."""
        if not self._has_room(entry.size):
            self._wait(lambda: self._has_room(entry.size), None)
        entry.offset = self._bytes
        self._bytes += entry.size
        try:
            self.entries.append(entry)
        finally:
            self._added.put(None)
        if self._channel.closed:  # The pump may have gone.
            raise CLOSED.error()

    def drain(self, timeout: float | None) -> None:
        """Waits for all that has been submitted."""
        with contextlib.suppress(IndexError):
            last = self.entries[-1]
            self._wait(lambda: last.is_finished, timeout)

    def _has_room(self, size: int) -> bool:
        try:
            waiting = self._bytes - self.entries[0].offset
        except IndexError:
            return True
        return len(self.entries) < _MOST_UNFINISHED and waiting + size <= _MOST_UNFINISHED_BYTES

    def _wait(self, is_over: Callable[[], bool], timeout: float | None) -> None:
        if threading.get_ident() == self._pump_thread:
            return  # A future's callback would wait for itself.
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        signals: SimpleQueue[None] = SimpleQueue()
        try:
            self._waiters.add(signals)
            while not is_over() and not self._channel.closed:
                if (left := deadline - time.monotonic()) <= 0:
                    raise Error("DEADLINE_EXCEEDED", "submitted requests are still under way")
                with contextlib.suppress(Empty):
                    signals.get(timeout=min(left, _POLL_SECONDS))
        finally:
            self._waiters.discard(signals)

    def _pump(self) -> None:
        self._pump_thread = threading.get_ident()
        while not self._channel.closed:
            if self.entries:
                self._converse()
            else:
                with contextlib.suppress(Empty):
                    self._added.get(timeout=_POLL_SECONDS)
        while self.entries:
            self._finish(CLOSED)

    def _converse(self) -> None:
        """Until a stream ends well, or else all the entries have failed."""
        retries: Retries | None = None
        oldest = None  # An offset. An entry would keep its tensors for as long as the next stream.
        while failure := self._attempt_stream():
            count = len(self.entries)
            if retries is None or self.entries[0].offset != oldest:
                retries = Retries("Submit", time.monotonic(), None, is_stateless=True)
            oldest = self.entries[0].offset
            is_harmless = all(entry.is_stateless for entry in list(self.entries) if entry.is_sent)
            try:
                if not (failure.is_overload or failure.is_drain or is_harmless):
                    raise failure.error()
                retries.pause(failure)
            except Error as error:
                # What was not sent yet fails too, or it would overtake one whose fate is unknown.
                for _ in range(count):
                    self._finish(Failure(error.code, str(error)))
                break
        self._signal()

    def _attempt_stream(self) -> Failure | None:
        """Sends every entry that has no outcome. None if nothing that was sent is left."""
        attempt = self._begin_attempt()
        failure = None
        with contextlib.closing(self._channel.attempt("Submit", self._messages(attempt))) as stream:
            for response in stream:
                if isinstance(response, Failure):
                    failure = response
                    break
                for outcome in pb.SubmitResponse.FromString(response).outcomes:
                    self._finish(outcome)
                self._signal()
        with self._lock:
            self._attempt = None
        if not self.entries or not (failure or self.entries[0].is_sent):
            return None
        return failure or Failure("INTERNAL", "the server ended the stream before it had answered")

    def _begin_attempt(self) -> object:
        with self._lock:
            self._attempt = object()
            for entry in list(self.entries):
                entry.is_sent = False
            return self._attempt

    def _finish(self, outcome: pb.Outcome | Failure) -> None:
        entry = self.entries[0]
        entry.finish(outcome)
        self.entries.popleft()
        entry.is_finished = True

    def _signal(self) -> None:
        for waiter in self._waiters.copy():
            waiter.put(None)

    def _messages(self, attempt: object) -> Iterator[bytes]:
        while self._attempt is attempt:
            while not self._added.empty():
                with contextlib.suppress(Empty):
                    self._added.get_nowait()
            if messages := self._take_unsent(attempt):
                yield from messages
                continue
            try:
                self._added.get(timeout=_IDLE_SECONDS)
            except Empty:
                if not self.entries:
                    return

    def _take_unsent(self, attempt: object) -> list[bytes]:
        """One message of submissions, and then the chunks of its last."""
        pieces: list[bytes] = []
        chunks: list[bytes] = []
        size = 0
        with self._lock:
            for entry in list(self.entries) if self._attempt is attempt else ():
                if entry.is_sent:
                    continue
                if chunks or (pieces and size + entry.size > _arrays.CHUNK_BYTES):
                    break
                entry.is_sent = True
                submission, chunks = entry.messages()
                pieces += _SUBMISSIONS_TAG, _framing.varint(len(submission)), submission
                size += entry.size
        return [b"".join(pieces), *chunks] if pieces else []


_SUBMISSIONS_TAG = _framing.head(0, (pb.SubmitRequest(), "submissions"))[:-1]
