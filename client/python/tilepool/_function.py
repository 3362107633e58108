"""A formula that has been compiled, and that the server remembers."""

from __future__ import annotations

from typing import Any, NoReturn

from . import _calls, _plan, _submission
from ._connection import Connection
from ._future import Future
from ._proto import tilepool_pb2 as pb
from ._request import Compiled, Request


class Function:
    """From `pool.compile`. Thread-safe. The server forgets it when it is collected."""

    def __init__(
        self,
        connection: Connection,
        request: Request,
        response: pb.CompileResponse,
        wanted: _calls.Wanted,
        timeout: float | None,
    ) -> None:
        """Takes ownership of the response's handle."""
        self._connection, self._wanted, self._timeout = connection, wanted, timeout
        self._compiled: Compiled = request.compiled(response.function, connection.session())
        self._plan = _plan.from_message(response.plan)
        connection.ledger.claim(self, response.function, request.array_bytes())

    @property
    def plan(self) -> _plan.Plan:
        """For the inputs that it was compiled with."""
        return self._plan

    def __call__(self, /, **inputs: Any) -> Any:
        """Runs it as `pool.run` would, with these inputs in the place of those of their names."""
        connection, timeout = self._connection, self._timeout
        request = Request(connection.session(timeout), self._compiled, inputs)
        return _calls.run(connection, request, self._wanted, timeout, False)

    def submit(self, /, **inputs: Any) -> Future:
        """The same, as `pool.submit` would."""
        session = self._connection.session_at_once()
        request = Request(session, self._compiled, inputs, takes_promises=True)
        return _submission.submit(self._connection, request, self._wanted, self._timeout)

    def _forget_residents(self) -> None:
        """For a caller that names each input which has gone, and each that the formula writes."""
        self._compiled = self._compiled._replace(residents={})

    def __reduce__(self) -> NoReturn:
        # A copy would not keep the handle alive.
        raise TypeError("a Function cannot be copied or pickled: compile its formula again")

    def __repr__(self) -> str:
        return f"Function({len(self._plan.kernels)} kernels on {self._plan.device})"
