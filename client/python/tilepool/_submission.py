"""A submitted request, from its caller to its outcome."""

from __future__ import annotations

import numbers
from typing import Any

from . import _calls, _request
from ._channel import CODE_NAMES
from ._connection import Connection
from ._errors import ArgumentError, Error
from ._future import CANCELLED, Future
from ._proto import tilepool_pb2 as pb
from ._request import Request
from ._retry import Failure
from ._tensor import Tensor


def submit(
    connection: Connection, request: Request, wanted: _calls.Wanted, timeout: float | None
) -> Future:
    """`request` has its promises apart. Its arrays are copied before this returns."""
    if timeout is not None and not isinstance(timeout, numbers.Real):
        raise ArgumentError(f"timeout must be a number, not {type(timeout).__name__}")
    submission = _Submission(connection, request, wanted, timeout)
    connection.pipeline.add(submission)
    return submission.future


class _Submission:
    """An entry of the pipeline."""

    def __init__(
        self, connection: Connection, request: Request, wanted: _calls.Wanted, timeout: float | None
    ) -> None:
        for name, promise in request.promises:
            if promise.future._connection is not connection:
                raise ArgumentError(f"input {name} is a future of another pool")
        self.future = Future(connection, connection.next_number())
        self._request, self._wanted = request, wanted
        self._message = request.serialize(self.future._number)
        self._chunks: list[bytes] = []
        if request.deferred or timeout is not None:
            self._chunks = list(_calls.chunk_messages(pb.SubmitRequest(), request.deferred))
            request.deferred = []
            rest = pb.Submission(timeout_seconds=timeout, chunks=len(self._chunks))
            self._message += rest.SerializeToString()
        ledger = connection.ledger
        self._dropped = ledger.debts()[0] if ledger.has_debts() and ledger.is_pressing() else []
        if self._dropped:
            free = pb.Submission(free=[claim.handle for claim in self._dropped])
            self._message += free.SerializeToString()
        self._refusal: Failure | None = None
        self.size = len(self._message) + sum(map(len, self._chunks))
        self.offset = 0
        self.is_stateless = request.is_stateless
        self.is_sent = self.is_finished = False

    def messages(self) -> tuple[bytes, list[bytes]]:
        """One that cannot run is sent empty, which keeps the outcomes in step."""
        promised = b""
        try:
            if self.future.cancelled():
                raise CANCELLED.error()
            if self._request.promises:
                promised = b"".join(map(self._piece_for, self._request.promises))
        except Error as error:
            self._refusal = Failure(error.code, str(error))
            return b"", []
        return self._message + promised, self._chunks

    def finish(self, outcome: pb.Outcome | Failure) -> None:
        future = self.future
        results: dict[str, Any] | Failure = CANCELLED
        if future.set_running_or_notify_cancel():
            results = self._refusal or self._results_of(outcome)
        future._outcome = results
        if self._dropped and not self._refusal and not isinstance(outcome, Failure):
            future._connection.ledger.settle(self._dropped, [])
        del self._request, self._message, self._chunks
        if not isinstance(results, Failure):
            future.set_result(_calls.returned(results, self._wanted))
            return
        future._connection.ledger.abandon(future._number)
        if not future.cancelled():
            future.set_exception(results.error())

    def _piece_for(self, promised: tuple[str, Any]) -> bytes:
        name, promise = promised
        earlier = promise.future
        outcome = CANCELLED if earlier.cancelled() else earlier._outcome
        if isinstance(outcome, Failure):
            raise outcome.error()
        if outcome is None:  # Then it is on this stream.
            message = pb.Promise(request_number=earlier._number, name=promise.name)
            return _request.piece(inputs=[pb.Input(name=name, promise=message)])
        if not isinstance(tensor := promise.among(outcome), Tensor):
            raise ArgumentError(f"input {name} is a result of an earlier request that was not kept")
        return _request.piece(inputs=[pb.Input(name=name, handle=tensor._handle)])

    def _results_of(self, outcome: pb.Outcome | Failure) -> dict[str, Any] | Failure:
        if isinstance(outcome, Failure):
            return outcome
        try:
            for _, promise in self._request.promises:
                if isinstance(earlier := promise.future._outcome, Failure):
                    return earlier
                self._request.hold(promise.among(earlier))
            if outcome.code:
                return Failure(CODE_NAMES[outcome.code], outcome.message)
            return _calls.results_of(self.future._connection, self._request, outcome.results, None)
        except Error as error:
            return Failure(error.code, str(error))
        except MemoryError:
            return Failure("RESOURCE_EXHAUSTED", "the client has no memory for the result")
