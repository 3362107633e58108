"""The server that the parts of the check use, which a faulty kernel may end or hang."""

from __future__ import annotations

import inspect
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import grpc._channel

import tilepool as tp
from tests.support.servers import Server


def server_environment() -> dict[str, str]:
    return {"LD_LIBRARY_PATH": os.environ["GPU_CHECK_LIBRARIES"], "TILEPOOL_DEVICES": "cuda:0"}


def sound_settings_file() -> Path:
    """As JSON, the variables under which a server passed the self-test, for the later parts."""
    return Path(os.environ["GPU_CHECK_SCRATCH"]) / "settings.json"


def _allow_old_grpc() -> None:
    """The client passes a keyword that grpcio took up in 1.63."""
    channel = grpc._channel.Channel
    for name in ("unary_unary", "unary_stream", "stream_unary", "stream_stream"):
        make = getattr(channel, name)
        if "_registered_method" not in inspect.signature(make).parameters:

            def without(self: Any, method: str, _registered_method: bool, make: Any = make) -> Any:
                return make(self, method)

            setattr(channel, name, without)


class Service:
    def __init__(self, **variables: str) -> None:
        self._variables = variables
        _allow_old_grpc()
        self._start()

    def _start(self) -> None:
        env = server_environment() | self._variables
        if sound_settings_file().exists():
            env |= json.loads(sound_settings_file().read_text())
        self._server = Server(Path(tempfile.mkdtemp(dir=os.environ["GPU_CHECK_SCRATCH"])), env=env)
        self.pool: tp.Pool = self._server.connect()

    def recover(self) -> None:
        """After a failure: if the GPU no longer works, shows the log and starts a new server."""
        try:
            self.pool.run("y[i:4] = i", timeout=20)
        except tp.Error:
            self.stop()
            print(f"The server is started again. Its log ended:\n{self._server.log()[-1500:]}")
            self._start()

    def stop(self) -> None:
        self._server.kill()
        self.pool.close()
