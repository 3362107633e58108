"""The service's methods over one gRPC channel. Nothing else in the package uses gRPC."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

import grpc

from . import _fork, _interrupts
from ._credentials import Endpoint
from ._retry import Failure, Retries
from ._streams import CLOSED, Outcomes, Streams

Requests = Callable[[], Iterator[bytes]]  # Called for each attempt.

_OPTIONS = [
    ("grpc.enable_retries", 0),  # A request may write.
    # Without this, a new connection inherits the back-off of an old one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A shared server pings every 20 s, so it gets these only if it has frozen or vanished.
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
# gRPC finds a proxy by the server's name in https_proxy and the like, or else by its address.
_NO_PROXY = [("grpc.enable_http_proxy", 0), ("grpc.address_http_proxy_enabled_addresses", "")]
CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}

_FROM_TILEPOOL = re.compile(r"\(request \w+\)$")  # How each of the server's own errors ends.
_LONGEST_TIMEOUT = 1e8  # Seconds. gRPC takes a far longer one for a deadline in the past.
_SHORT_DOWNLOAD_BYTES = 1 << 20  # Well within the flow-control window.

# A Put that is one message is a unary call on the wire.
_UNARY = [
    *("CloseSession", "Explain", "Free", "GetStatus", "GetTensor"),
    *("ListTensors", "Put", "Restore", "Run", "Save", "View"),
]
_TWO_WAY = ["Compile", "OpenSession", "Profile", "Put", "RunStream", "Submit", "Tune"]


class Channel:
    """Sends and returns serialized messages, and raises Error. Thread-safe.

    A call that is refused for overload or by a draining server is tried again, as Retries says. An
    exception in the calling thread, such as KeyboardInterrupt, cancels the call.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.address = endpoint.address
        self.closed = False
        self._metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else ()
        options = _OPTIONS if endpoint.may_use_proxy else [*_OPTIONS, *_NO_PROXY]
        if tls := endpoint.tls:
            credentials = grpc.ssl_channel_credentials(tls.ca, tls.key, tls.cert)
            self._channel = channel = grpc.secure_channel(self.address, credentials, options)
        else:
            self._channel = channel = grpc.insecure_channel(self.address, options)
        _fork.guard(channel)
        self._unary = {name: _method(channel.unary_unary, name) for name in _UNARY}
        self._two_way = {name: _method(channel.stream_stream, name) for name in _TWO_WAY}
        self._download = _method(channel.unary_stream, "Download")
        self._streams = Streams(self._explain)

    def call(
        self, method: str, request: bytes, timeout: float | None = None, is_stateless: bool = False
    ) -> bytes:
        _fork.check()
        start, retries = time.monotonic(), None
        while True:
            try:
                response: bytes = self._unary[method](request, _bounded(timeout), self._metadata)
                return response
            except BaseException as error:
                if not (failure := self._explain(error)):
                    _interrupts.release_locks(error)
                    raise
            retries = retries or Retries(method, start, timeout, is_stateless)
            timeout = retries.pause(failure)

    def download(
        self, request: bytes, size: int, timeout: float | None
    ) -> Generator[bytes, None, None]:
        """`size` is the tensor's, in bytes. Closing the generator cancels the call."""
        make = self._streams.short if size <= _SHORT_DOWNLOAD_BYTES else self._streams.long

        def attempt(timeout: float | None) -> Outcomes:
            return make(lambda: self._download(request, _bounded(timeout), self._metadata))

        return _responses("Download", attempt, timeout)

    def stream(
        self,
        method: str,
        requests: Requests,
        timeout: float | None = None,
        on_end: Callable[[], None] | None = None,
        is_stateless: bool = False,
    ) -> Generator[bytes, None, None]:
        """Closing the generator cancels the call.

        Other threads draw from the requests, and call `on_end` when a call that answered is over.
        """

        def attempt(timeout: float | None) -> Outcomes:
            return self._streams.two_way(
                lambda: self._two_way[method](requests(), _bounded(timeout), self._metadata), on_end
            )

        return _responses(method, attempt, timeout, is_stateless)

    def attempt(self, method: str, requests: Iterator[bytes]) -> Outcomes:
        """One attempt at a stream, for a caller that knows what may be sent again."""
        return self._streams.two_way(
            lambda: self._two_way[method](requests, None, self._metadata), None
        )

    def close(self) -> None:
        """Cancels the calls under way."""
        self.closed = True
        self._streams.close()
        self._channel.close()

    def _explain(self, error: Any) -> Failure | None:
        """None for an exception that is not gRPC's own."""
        if not isinstance(error, grpc.RpcError):
            return CLOSED if self.closed and isinstance(error, ValueError) else None
        error.__traceback__ = None  # A streaming call raises itself, which makes a cycle.
        code = error.code().name
        details = error.details() or code
        if self.closed and code in ("CANCELLED", "NOT_FOUND"):  # The session goes first.
            return CLOSED
        trailers = {key for key, _ in error.trailing_metadata() or ()}
        # gRPC itself cancels a call that reaches a server just as that stops listening.
        if code == "UNAVAILABLE" or (code == "CANCELLED" and not _FROM_TILEPOOL.search(details)):
            message = f"the server at {self.address} is unavailable: {details}"
            return Failure("UNAVAILABLE", message, is_drain="tilepool-draining" in trailers)
        return Failure(code, details, is_overload="tilepool-overloaded" in trailers)


def _method(kind: Callable[..., Any], name: str) -> Any:
    return kind(f"/tilepool.v1.TilepoolService/{name}", _registered_method=True)


def _responses(
    method: str,
    attempt: Callable[[float | None], Outcomes],
    timeout: float | None,
    is_stateless: bool = False,
) -> Generator[bytes, None, None]:
    """Only an attempt that has not answered can be followed by another."""
    _fork.check()
    start, retries, has_answered = time.monotonic(), None, False
    while True:
        with contextlib.closing(attempt(timeout)) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    break
                has_answered = True
                yield outcome
                _fork.check()
            else:
                return
        if has_answered:
            raise outcome.error()
        retries = retries or Retries(method, start, timeout, is_stateless)
        timeout = retries.pause(outcome)


def _bounded(timeout: float | None) -> float | None:
    return timeout if timeout is None else min(timeout, _LONGEST_TIMEOUT)
