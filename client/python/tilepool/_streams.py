"""Streaming calls that Ctrl-C cannot leave half started, or uncancelled.

Signal handlers run only on the main thread, so other threads take the steps that must be whole.
The caller talks to them through SimpleQueues, whose methods are C and so are whole too.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any

from . import _fork, _interrupts
from ._retry import Failure

Start = Callable[[], Any]  # Makes a gRPC call, which yields its responses and has `cancel`.
Explain = Callable[[BaseException], Failure | None]  # None for an exception that is not gRPC's.
Outcomes = Generator[bytes | Failure, None, None]  # A failure is the last. Closing it cancels.

CLOSED = Failure("CANCELLED", "the connection is closed")
_THREAD_NAME = "tilepool"


def start_thread(target: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=target, args=arguments, name=_THREAD_NAME, daemon=True).start()


class Streams:
    """Thread-safe. Its three ways to make a call go from the cheapest to the most general."""

    def __init__(self, explain: Explain) -> None:
        self._explain = explain
        self._is_closed = False
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        start_thread(_run_errands, self._errands)

    def short(self, start: Start) -> Outcomes:
        """For a call with one request, which the server can finish even if nobody reads it."""
        call = _Call(start, self._explain)
        try:
            try:
                call.start()
                yield from call.read()
            finally:
                if not _fork.is_child:
                    call.cancel()
        except BaseException as interruption:
            _interrupts.release_locks(interruption)
            raise

    def long(self, start: Start) -> Outcomes:
        """For any call with one request. The responses still pass through no other thread."""
        call = _Call(start, self._explain)
        started: SimpleQueue[None] = SimpleQueue()
        try:
            self._errands.put(call.start)
            self._errands.put(lambda: started.put(None))
            if self._is_closed:
                yield CLOSED
                return
            started.get()
            yield from call.read()
        except BaseException as interruption:
            _interrupts.release_locks(interruption)
            raise
        finally:
            self._errands.put(call.cancel)

    def two_way(self, start: Start, on_end: Callable[[], None] | None) -> Outcomes:
        """Another thread reads, one response ahead. It calls `on_end` if there has been any."""
        call = _Call(start, self._explain)
        outcomes: SimpleQueue[bytes | Failure | None] = SimpleQueue()
        wants_more: SimpleQueue[bool] = SimpleQueue()

        def relay() -> None:
            has_answered = False
            for outcome in call.read():
                has_answered |= isinstance(outcome, bytes)
                outcomes.put(outcome)
                if isinstance(outcome, Failure) or not wants_more.get():
                    break
            outcomes.put(None)
            if on_end and has_answered:
                on_end()

        def begin() -> None:
            call.start()
            try:
                start_thread(relay)
            except RuntimeError as error:
                outcomes.put(Failure("INTERNAL", f"the call could not be made: {error}"))

        def end() -> None:
            wants_more.put(False)
            call.cancel()

        try:
            self._errands.put(begin)
            if self._is_closed:
                yield CLOSED
                return
            while (outcome := outcomes.get()) is not None:
                wants_more.put(True)
                yield outcome
        finally:
            self._errands.put(end)

    def close(self) -> None:
        """The calls under way must be cancelled by closing their channel."""
        self._is_closed = True  # First, so that an errand that comes too late is known to.
        self._errands.put(None)


class _Call:
    """One gRPC call, which tells of its failure as the last of its outcomes."""

    def __init__(self, start: Start, explain: Explain) -> None:
        self._start, self._explain = start, explain
        self._call: Any = None
        self._failure: Failure | None = None

    def start(self) -> None:
        try:
            self._call = self._start()
            _fork.guard(self._call)
        except Exception as error:
            if not self._note(error):
                raise

    def read(self) -> Outcomes:
        try:
            yield from () if self._failure else self._call
        except Exception as error:
            if not self._note(error):
                raise
        if self._failure:
            yield self._failure

    def cancel(self) -> None:
        if self._call is not None:
            self._call.cancel()

    def _note(self, error: Exception) -> bool:
        """False if it is to be raised: it is not gRPC's, and this thread is the caller's."""
        self._failure = self._explain(error)
        if self._failure is None and threading.current_thread().name == _THREAD_NAME:
            self._failure = Failure("INTERNAL", f"the call could not be made: {error}")
        return self._failure is not None


def _run_errands(errands: SimpleQueue[Callable[[], None] | None]) -> None:
    while errand := errands.get():
        errand()
        del errand  # It may hold a request's arrays.
