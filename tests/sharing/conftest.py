import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.teams import BareClient, SharedServer

from .work import TWO_GPUS


@pytest.fixture
def threads():
    """Ask for it before any server, which is then stopped first and so ends the threads' calls."""
    with ThreadPoolExecutor(64) as executor:
        yield executor


@pytest.fixture
def start_shared(threads):
    """`start_shared(teams, *flags, env=None)` gives a SharedServer, by default of red and blue."""
    with contextlib.ExitStack() as stack:

        def start(teams=None, *flags, env=None):
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="tilepool-test-"))
            server = SharedServer(Path(directory), teams or dict(red={}, blue={}), flags, env)
            stack.callback(server.stop)
            stack.callback(lambda: print(server.log()))  # Shown if the test failed.
            return server

        yield start


@pytest.fixture(params=[{}, TWO_GPUS], ids=["cpu", "gpus"])
def share(request, start_shared):
    """The same, once on the CPU and once on two simulated GPUs."""
    return lambda *arguments, env=None: start_shared(*arguments, env=request.param | (env or {}))


@pytest.fixture
def bare():
    """`bare(server, team)` gives a BareClient."""
    with contextlib.ExitStack() as stack:
        yield lambda server, team=None: stack.enter_context(BareClient(server.address, team))
