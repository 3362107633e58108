"""Acting as another user of this machine."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

import pytest

from tests.support.servers import PATIENCE_SECONDS

STRANGER = 54321

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

# It makes the channel first, because the stranger may not be able to read the modules that this
# imports. A channel has no socket until its first call.
_CALLER = """
import json, os, sys, grpc
address, authority, user, *paths = sys.argv[1:]
trust = grpc.ssl_channel_credentials(open(authority, "rb").read()) if authority else None
channel = grpc.secure_channel(address, trust) if trust else grpc.insecure_channel(address)
os.setuid(int(user))
def answer(path):
    try:
        next(channel.stream_stream(path)(iter([b""])))
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()}"
    return "OK"
print(json.dumps({path: answer(path) for path in paths}))
"""


def call_as(user: int, address: str, paths: list[str], ca: Any = "") -> dict[str, str]:
    """Sends each method an empty request. By path, "OK" or the error's code and text."""
    command = [sys.executable, "-c", _CALLER, address, str(ca), str(user), *paths]
    answers: dict[str, str] = json.loads(subprocess.check_output(command, timeout=PATIENCE_SECONDS))
    return answers
