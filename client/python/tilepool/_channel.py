"""The service's methods over one gRPC channel. Nothing else in the package uses gRPC."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

import grpc

from . import _fork
from ._credentials import Endpoint
from ._errors import Error
from ._retry import Backoff, OverloadError

Requests = Callable[[], Iterator[bytes]]  # Called for each attempt.
MayRetry = Callable[[], bool]

_OPTIONS = [
    ("grpc.enable_retries", 0),  # A request may write.
    # Without this, a new connection inherits the back-off of an old one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # The server pings every 20 s, so these are sent only to one that has frozen or vanished.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Left to adapt, the window fills with megabytes that have gone cold before they are read.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
    ("grpc.http2.max_frame_size", 4 << 20),
    # Of the servers that share a name, it takes one at random, and keeps to it while connected.
    (
        "grpc.service_config",
        '{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}',
    ),
    # A download's chunks then reach the calling thread without passing through another.
    ("SingleThreadedUnaryStream", 1),
]
_LONGEST_TIMEOUT = 1e8  # Seconds. gRPC takes a far longer one for a deadline in the past.


def _always() -> bool:
    return True


class Channel:
    """Sends and returns serialized messages, and raises Error. Thread-safe.

    A call that is refused for overload is tried again, if `may_retry` says so. An exception in the
    calling thread, such as KeyboardInterrupt, cancels the call.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.address = endpoint.address
        self.closed = False
        self._metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else ()
        if tls := endpoint.tls:
            credentials = grpc.ssl_channel_credentials(tls.ca, tls.key, tls.cert)
            self._channel = channel = grpc.secure_channel(self.address, credentials, _OPTIONS)
        else:
            self._channel = channel = grpc.insecure_channel(self.address, _OPTIONS)
        _fork.guard(channel)
        kinds = {
            "Run": channel.unary_unary,
            "RunStream": channel.stream_stream,
            "Explain": channel.unary_unary,
            "Tune": channel.stream_stream,
            "Put": channel.stream_unary,
            "Download": channel.unary_stream,
            "View": channel.unary_unary,
            "GetTensor": channel.unary_unary,
            "ListTensors": channel.unary_unary,
            "Free": channel.unary_unary,
            "OpenSession": channel.stream_stream,  # So that another thread sees it end.
            "GetStatus": channel.unary_unary,
        }
        self._methods = {
            name: kind(f"/tilepool.v1.TilepoolService/{name}", _registered_method=True)
            for name, kind in kinds.items()
        }

    def call(
        self,
        method: str,
        request: bytes,
        timeout: float | None = None,
        may_retry: MayRetry = _always,
    ) -> bytes:
        _fork.check()
        start, backoff = time.monotonic(), None
        while True:
            try:
                response: bytes = self._methods[method](request, _bounded(timeout), self._metadata)
                return response
            except (grpc.RpcError, ValueError) as failure:
                error = self._translate(failure)
            if not may_retry():
                raise error
            backoff = backoff or Backoff(start, timeout)
            timeout = backoff.pause(error)

    def upload(self, method: str, requests: Requests) -> bytes:
        """Another thread draws from the requests."""
        _fork.check()
        backoff = None
        while True:
            try:
                call = self._methods[method].future(requests(), None, self._metadata)
                _fork.guard(call)
                try:
                    response: bytes = call.result()
                    return response
                finally:
                    call.cancel()
            except (grpc.RpcError, grpc.FutureCancelledError, ValueError) as failure:
                error = self._translate(failure)
            backoff = backoff or Backoff(0, None)
            backoff.pause(error)

    def stream(
        self,
        method: str,
        requests: bytes | Requests,
        timeout: float | None = None,
        may_retry: MayRetry = _always,
        on_end: Callable[[], None] | None = None,
    ) -> Generator[bytes, None, None]:
        """Closing the generator cancels the call. Another thread calls `on_end` when it is over."""
        _fork.check()
        start, backoff, has_answered = time.monotonic(), None, False
        while True:
            try:
                sent = requests if isinstance(requests, bytes) else requests()
                call = self._methods[method](sent, _bounded(timeout), self._metadata)
                _fork.guard(call)
                try:
                    for response in call:
                        if on_end and not has_answered:
                            call.add_done_callback(lambda _: on_end())
                        has_answered = True
                        yield response
                        _fork.check()
                    return
                finally:
                    if not _fork.is_child:
                        call.cancel()
            except (grpc.RpcError, ValueError) as failure:
                error = self._translate(failure)
            if has_answered or not may_retry():
                raise error
            backoff = backoff or Backoff(start, timeout)
            timeout = backoff.pause(error)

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
        elif any(key == "tilepool-overloaded" for key, _ in failure.trailing_metadata() or ()):
            return OverloadError(details)
        return Error(code, details or code)


def _bounded(timeout: float | None) -> float | None:
    return timeout if timeout is None else min(timeout, _LONGEST_TIMEOUT)
