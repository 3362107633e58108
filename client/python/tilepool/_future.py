"""The result of a submitted request, before it is ready."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _interrupts
from ._connection import Connection
from ._errors import ArgumentError, text
from ._retry import Failure
from ._session import ERRAND_SECONDS

_T = TypeVar("_T")

CANCELLED = Failure("CANCELLED", "the request was cancelled")


class Future(concurrent.futures.Future[Any]):
    """What `run` would return. It can be awaited, and cancelling it stops the request.

    With `keep`, it or `future["name"]` can be an input of a later request before it is ready.
    """

    def __init__(self, connection: Connection, number: int) -> None:
        super().__init__()
        self._connection, self._number = connection, number
        # Set just before it is done: its results by name, or why there are none.
        self._outcome: dict[str, Any] | Failure | None = None

    def cancel(self) -> bool:
        """Unless it is done, stops the request. Its writes then happen wholly or not at all."""
        is_cancelled = _safely(super().cancel)
        if is_cancelled and self._outcome is None:
            self._connection.ledger.abandon(self._number)
            self._connection.sweep(ERRAND_SECONDS)
        return is_cancelled

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(timeout)
        except BaseException as error:
            _interrupts.release_locks(error)
            raise
        finally:
            del self  # Its own error's traceback would otherwise refer to it.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return _safely(super().exception, timeout)

    def done(self) -> bool:
        return _safely(super().done)

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def __getitem__(self, name: str) -> Promise:
        return Promise(self, text(name, "a result's name"))


@dataclass(frozen=True)
class Promise:
    """One result of a future. With no name, it is the only one."""

    future: Future
    name: str = ""

    def wait(self) -> Any:
        """Raises the request's error."""
        try:
            self.future.result()
        except concurrent.futures.CancelledError:
            raise CANCELLED.error() from None
        return self.among(self.future._outcome)

    def among(self, results: Any) -> Any:
        if self.name in results:
            return results[self.name]
        if self.name:
            raise ArgumentError(f"an earlier request has no result named {self.name}")
        if len(results) != 1:
            raise ArgumentError(
                f"an earlier request has {len(results)} results, so one must be named"
            )
        return next(iter(results.values()))


def _safely(method: Callable[..., _T], *arguments: Any) -> _T:
    """Ctrl-C could otherwise leave the future's lock held, and stop all later results."""
    try:
        return method(*arguments)
    except BaseException as interruption:
        _interrupts.release_locks(interruption)
        raise
