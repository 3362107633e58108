"""Other programs, as these tests run them."""

import contextlib
import socket
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def output(*command, **options):
    """What the command prints. If it fails, the test does, and shows all that it printed."""
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def succeeds(*command, **options):
    return subprocess.run(command, capture_output=True, check=False, **options).returncode == 0
