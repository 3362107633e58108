"""A tilepool-server that belongs to this process."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator

from . import _fork
from ._errors import Error

_PROGRAM = "tilepool-server"
_START_SECONDS = 60
_STOP_SECONDS = 5
_LONGEST_DIRECTORY = 70  # A socket's whole path must fit 107 bytes.


@contextlib.contextmanager
def private_server() -> Iterator[str]:
    """Runs a server on a unix socket that only this user can reach, and yields its address."""
    program = shutil.which(_PROGRAM)
    if program is None:
        raise Error(
            "UNAVAILABLE",
            f"no address was given, TILEPOOL_ADDRESS is not set, and {_PROGRAM} is not on PATH",
        )
    with contextlib.ExitStack() as stack:
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_DIRECTORY
        directory = tempfile.mkdtemp(prefix="tilepool-", dir=None if short else "/tmp")
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        path = os.path.join(directory, "socket")
        log = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))

        # The server exits when this pipe closes, which the kernel sees to however we end.
        lifeline, our_end = os.pipe()
        stack.enter_context(_fork.owning(our_end))
        try:
            process = subprocess.Popen(
                [program, f"--listen=unix:{path}"],
                env={**os.environ, "TILEPOOL_INTERNAL_LIFELINE_FD": str(lifeline)},
                pass_fds=[lifeline],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the request, not for the server.
            )
        except OSError as error:
            raise Error("UNAVAILABLE", f"cannot run {program}: {error}") from error
        finally:
            os.close(lifeline)
        stack.callback(_stop, process)

        if problem := _wait_until_listening(process, path):
            log.seek(0)
            raise Error("UNAVAILABLE", f"{program} {problem}. Its log:\n{log.read().rstrip()}")
        yield f"unix:{path}"


def _wait_until_listening(process: subprocess.Popen[bytes], path: str) -> str | None:
    """Returns what went wrong, if anything did."""
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                return None
        if time.monotonic() > deadline:
            return f"did not start within {_START_SECONDS} s"
        time.sleep(0.005)
    return f"exited with status {process.returncode}"


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
