"""Programs that use the C++ client, for tests that need Python's servers."""

import contextlib
import os
import subprocess

from tests.support.servers import SIMULATOR
from tests.support.teams import token_of

PROGRAMS = SIMULATOR.parent / "cpp_client"


@contextlib.contextmanager
def holder(address):
    """Yields a function that gives the program a command, and returns its answer."""
    environment = {**os.environ, "TILEPOOL_TOKEN": token_of("red")}
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([PROGRAMS / "holder", address], env=environment, **pipes) as process:

        def ask(command):
            print(command, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        try:
            yield ask
        finally:
            process.kill()
