"""Sessions outlive their connections, until they are closed, needed or out of lease."""

import contextlib
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import tilepool as tp
from tests.support.basics import ENDLESS_SUM, MIB, fails
from tests.support.network import Relay
from tests.support.servers import answers, wait_until
from tests.support.teams import token_of
from tilepool._proto import tilepool_pb2 as pb

from .work import run_request, wait_for_requests

SHORT_SILENCE = {"TILEPOOL_INTERNAL_SILENCE_MS": "3000"}


def wait_for(server, figure, count):
    wait_until(lambda: server.figure(figure, "red") == count, f"red has {count} {figure}")


@contextlib.contextmanager
def client(server, program):
    """Another process, in which `pool` is red's. It is killed at the end."""
    start = f"import numpy, tilepool\npool = tilepool.connect({server.address!r}, "
    start += f"token={token_of('red')!r})\n"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, "-c", start + program], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def relayed(start_shared):
    """`relayed(*flags)` gives a server, a Relay, and red's pool by way of that."""
    with contextlib.ExitStack() as stack:

        def start(*flags):
            server = start_shared(None, *flags)
            relay = stack.enter_context(Relay(server))
            return server, relay, server.connect(relay.address, token=token_of("red"))

        yield start


def test_a_session_is_resumed_unasked_and_frees_what_was_dropped_meanwhile(relayed):
    server, relay, pool = relayed()
    kept, dropped, named = pool.arange(3), pool.zeros(2), pool.put([7], name="w")
    with relay.outage():
        wait_for(server, "sessions", 0)
        del dropped
        with fails("UNAVAILABLE"):
            pool.zeros(1)
    wait_for(server, "sessions", 1)
    wait_for(server, "handles", 2)
    assert kept[1:].numpy().tolist() == [1, 2]
    named.free()
    assert pool.names() == []
    pool.close()
    assert server.figure("handles", "red") == 0


def test_a_download_goes_on_over_a_new_connection(relayed):
    _, relay, pool = relayed()
    tensor = pool.put([1, 2])
    for _ in range(5):
        relay.cut()
        assert tensor.numpy().tolist() == [1, 2]


def test_after_the_lease_a_pool_goes_on_with_its_named_tensors(relayed):
    server, relay, pool = relayed("--lease_seconds=1")
    unnamed, named = pool.put([1]), pool.put([7], name="w")
    with relay.outage():
        wait_for(server, "handles", 0)
    assert "its 2 tensors are freed: its lease is over" in server.log()
    wait_until(lambda: answers(pool), "the pool reconnects")
    with fails("NOT_FOUND", "lost"):
        unnamed.numpy()
    assert pool.put(named).numpy().tolist() == [7]
    named.free()
    assert pool.names() == []


@pytest.mark.parametrize("call", ["run", "streamed run", "put", "streamed put", "view", "get"])
def test_a_response_that_is_lost_leaks_nothing(relayed, threads, call):
    server, relay, pool = relayed()
    x = pool.put(np.ones(4), name="x")
    make = {
        "run": lambda: pool.run("y[i] = -x[i]", dict(x=x), keep=True),
        "streamed run": lambda: pool.run("y[i] = -x[i]", dict(x=x), keep=True, progress=True),
        "put": lambda: pool.put(x),
        "streamed put": lambda: pool.put(np.ones(MIB // 4)),
        "view": lambda: x[1:],
        "get": lambda: pool.get("x"),
    }[call]
    with relay.losing_responses():
        made = threads.submit(make)
        wait_for(server, "handles", 2)
    with fails("UNAVAILABLE"):
        made.result()
    wait_for(server, "handles", 1)


def test_a_deadline_that_passes_before_the_response_leaks_nothing(relayed):
    server, relay, pool = relayed()
    held = pool.run("y[i:4] = i", keep=True)
    with relay.losing_responses():
        with fails("DEADLINE_EXCEEDED"):
            pool.run("y[i:4] = i", keep=True, timeout=0.5)
        wait_for(server, "handles", 1)
    assert held.shape == (4,)


def test_an_abandoned_request_stops(start_shared, bare):
    server = start_shared()
    red = bare(server, "red")
    opening = red.start("OpenSession", pb.OpenSessionRequest())
    session = pb.OpenSessionResponse.FromString(next(opening)).session
    endless = red.run(run_request(ENDLESS_SUM, session=session, request_number=9))
    wait_for_requests(server, "red", 1)
    red.call("Free", pb.FreeRequest(session=session, abandoned=[9]))
    assert "abandoned" in endless.details()


def test_a_killed_clients_tensors_go_when_another_team_needs_the_memory(start_shared):
    server = start_shared(None, "--memory=16MiB")
    blue = server.pool_of("blue")
    with client(server, f"t = pool.zeros({3 * MIB}); print(flush=True); input()") as process:
        process.stdout.readline()
        with fails("RESOURCE_EXHAUSTED"):
            blue.zeros(2 * MIB)
    wait_for(server, "sessions", 0)
    assert server.figure("handles", "red") == 1

    def fits():
        with contextlib.suppress(tp.Error):
            return blue.zeros(2 * MIB) is not None

    wait_until(fits, "the lost session gives way")
    assert "a session of team red was lost" in server.log()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_clients_work_stops_and_only_its_named_tensors_outlast_the_lease(share, fate):
    server = share(None, "--lease_seconds=1", env=SHORT_SILENCE)
    program = f"""
pool.put(numpy.int32([5]), name="kept")
pool.run("{ENDLESS_SUM} + x[0]", dict(x=pool.put(numpy.zeros({MIB}, "f"))))"""
    observer = server.pool_of("red")
    with client(server, program) as process:
        wait_until(lambda: observer.status().device_seconds > 0, "the client's work runs")
        process.send_signal(fate)
        wait_until(lambda: observer.status().memory_used < MIB, "its tensor is freed")
    wait_for_requests(server, "red", 0)
    assert observer.get("kept").numpy().tolist() == [5]


def test_a_paused_client_goes_on_where_it_was_and_an_idle_one_is_never_lost(start_shared):
    server = start_shared(env=SHORT_SILENCE)
    idle = server.pool_of("blue").arange(3)
    program = """
import os, signal
x = pool.put([1])
for _ in range(2):
    pool.run("x[i] += 1", dict(x=x))
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
print(pool.run("y[i] = x[i] + 1", dict(x=x), keep=True).numpy())"""
    with client(server, program) as process:
        for _ in range(2):
            process.stdout.readline()
            wait_for(server, "sessions", 0)
            process.send_signal(signal.SIGCONT)
        assert process.communicate()[0] == "[4]\n"
    assert server.figure("handles", "red") == 0, "it closed its session as it exited"
    calls = server.metrics()
    opened = [name for name in calls if re.match("tilepool_requests_total.*OpenSession", name)]
    assert [calls[name] for name in opened if "blue" in name] == [1]
    assert idle.numpy().tolist() == [0, 1, 2]
