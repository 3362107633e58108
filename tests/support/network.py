"""What may stand between a client and its server: a link that breaks, and a proxy."""

from __future__ import annotations

import contextlib
import select
import socket
import tempfile
import threading
from collections.abc import Iterator

from tests.support.servers import Server


class Relay:
    """Passes connections on to a server's unix socket. A context manager."""

    def __init__(self, server: Server) -> None:
        self._target = server.address.removeprefix("unix:")
        self._directory = tempfile.TemporaryDirectory(prefix="tilepool-test-")
        self.address = f"unix:{self._directory.name}/relay"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.address.removeprefix("unix:"))
        self._listener.listen()
        self._lock = threading.Lock()
        self._ends: list[socket.socket] = []
        self._is_down = self._loses_responses = False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Breaks the connections that there are."""
        with self._lock:
            while self._ends:
                with contextlib.suppress(OSError):
                    self._ends.pop().shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        self._is_down = True
        self.cut()
        yield
        self._is_down = False

    @contextlib.contextmanager
    def losing_responses(self) -> Iterator[None]:
        """Requests still arrive. At the end, the connection breaks."""
        self._loses_responses = True
        yield
        self.cut()
        self._loses_responses = False

    def __enter__(self) -> Relay:
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        self._directory.cleanup()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=self._listener.accept()[:1]).start()

    def _pass_on(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            with self._lock:
                if self._is_down:
                    return
                self._ends.append(client)
            server.connect(self._target)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client or not self._loses_responses:
                        (server if source is client else client).sendall(data)


@contextlib.contextmanager
def unused_proxy() -> Iterator[dict[str, str]]:
    """Yields every variable by which gRPC finds a proxy, and fails if that is then called."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        yield {
            **dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://{address}"),
            **dict.fromkeys(["no_grpc_proxy", "no_proxy"], ""),
            "GRPC_ADDRESS_HTTP_PROXY": address,
            "GRPC_ADDRESS_HTTP_PROXY_ENABLED_ADDRESSES": "127.0.0.0/8,::1/128",
        }
        assert not select.select([proxy], [], [], 0)[0], "the proxy was called"
