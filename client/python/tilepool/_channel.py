"""The service's methods over one gRPC channel. Nothing else in the package uses gRPC."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any

import grpc

from ._errors import Error

_OPTIONS = [
    ("grpc.enable_retries", 0),  # A request may write.
    # Without this, a new connection inherits the back-off of an old one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_LONGEST_TIMEOUT = 1e8  # Seconds. gRPC takes a far longer one for a deadline in the past.


class Channel:
    """Sends and returns serialized messages, and raises Error. Thread-safe.

    An exception in the calling thread, such as KeyboardInterrupt, cancels the call.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.closed = False
        self._channel = channel = grpc.insecure_channel(address, _OPTIONS)
        kinds = {
            "Run": channel.unary_unary,
            "RunStream": channel.stream_stream,
            "Explain": channel.unary_unary,
            "Put": channel.stream_unary,
            "Download": channel.unary_stream,
            "View": channel.unary_unary,
            "Free": channel.unary_unary,
            "OpenSession": channel.unary_stream,
            "GetStatus": channel.unary_unary,
        }
        self._methods = {
            name: kind(f"/tilepool.v1.TilepoolService/{name}", _registered_method=True)
            for name, kind in kinds.items()
        }

    def call(self, method: str, request: bytes, timeout: float | None = None) -> bytes:
        try:
            response: bytes = self._methods[method](request, _bounded(timeout))
        except (grpc.RpcError, ValueError) as failure:
            raise self._translate(failure) from None
        return response

    def upload(self, method: str, requests: Iterator[bytes]) -> bytes:
        """Another thread draws from `requests`."""
        try:
            call = self._methods[method].future(requests)
            try:
                response: bytes = call.result()
            finally:
                call.cancel()
        except (grpc.RpcError, grpc.FutureCancelledError, ValueError) as failure:
            raise self._translate(failure) from None
        return response

    def stream(
        self,
        method: str,
        requests: bytes | Iterator[bytes],
        timeout: float | None = None,
        on_end: Callable[[], None] | None = None,
    ) -> Generator[bytes, None, None]:
        """Closing the generator cancels the call. Another thread calls `on_end` when it is over."""
        try:
            call = self._methods[method](requests, _bounded(timeout))
            try:
                if on_end:
                    call.add_done_callback(lambda _: on_end())
                yield from call
            finally:
                call.cancel()
        except (grpc.RpcError, ValueError) as failure:
            raise self._translate(failure) from None

    def close(self) -> None:
        """Cancels the calls under way."""
        self.closed = True
        self._channel.close()

    def _translate(self, failure: Any) -> BaseException:
        if self.closed:
            return Error("CANCELLED", "the connection is closed")
        if not isinstance(failure, grpc.RpcError):
            return Error("INTERNAL", str(failure))
        code, details = failure.code().name, failure.details()
        if code == "UNAVAILABLE":
            details = f"the server at {self.address} is unavailable: {details}"
        return Error(code, details or code)


def _bounded(timeout: float | None) -> float | None:
    return timeout if timeout is None else min(timeout, _LONGEST_TIMEOUT)
