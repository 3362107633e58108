"""The limits on what one team may ask for. Unit tests pass those that take too long from here."""

import numpy as np
import pytest

from tests.support.basics import MIB, assert_serves, fails
from tests.support.servers import wait_until
from tilepool._proto import tilepool_pb2 as pb

from .work import CALLS_AT_ONCE, refusals, run_request, stalled_puts, wait_for_requests


@pytest.mark.parametrize(
    ("computation", "code", "cause"),
    [
        (dict(formula="y = 1" + " " * 17 * MIB), "RESOURCE_EXHAUSTED", "16777216"),
        (dict(inputs=[pb.Input()] * 600_000), "INVALID_ARGUMENT", "524288 fields"),
        (
            dict(inputs=[pb.Input(name=f"x{n}", real=1) for n in range(65_537)]),
            "INVALID_ARGUMENT",
            "65536",
        ),
    ],
    ids=["bytes", "fields", "inputs"],
)
def test_a_request_that_is_too_big(start_shared, bare, computation, code, cause):
    server = start_shared()
    with fails(code, cause):
        bare(server, "red").call("Run", pb.RunRequest(computation=computation))
    assert_serves(server.pool_of("red"))


@pytest.mark.parametrize("progress", [False, True], ids=["unary", "streamed"])
def test_a_write_that_is_refused_for_overload_happens_once(start_shared, bare, threads, progress):
    server = start_shared()
    pool = server.pool_of("red")
    x = pool.put(np.int32([5]))
    with stalled_puts(bare(server, "red"), CALLS_AT_ONCE):
        wait_for_requests(server, "red", CALLS_AT_ONCE)
        writing = threads.submit(pool.run, "x[i] += 2", dict(x=x), progress=progress)
        wait_until(lambda: refusals(server) > 2, "the call is tried again")
    assert writing.result().numpy().tolist() == [7]


def test_sessions(start_shared, bare):
    server = start_shared()
    stubs = [
        bare(server, "red").channel.unary_stream("/tilepool.v1.TilepoolService/OpenSession")
        for _ in range(8)
    ]
    metadata = bare(server, "red").metadata
    sessions = [stub(b"", metadata=metadata) for stub in stubs for _ in range(512)]
    wait_until(lambda: server.figure("sessions", "red") == len(sessions), "all are open")
    with fails("RESOURCE_EXHAUSTED", "4096 sessions"):
        bare(server, "red").call("OpenSession", pb.OpenSessionRequest())
    assert_serves(server.pool_of("blue"))
    sessions.pop().cancel()
    assert_serves(server.pool_of("red"))


def test_one_teams_new_plans_do_not_evict_anothers(start_shared, bare):
    server = start_shared({"red": {}, "blue": {}} | {f"idle{n}": {} for n in range(30)})
    blue, red = server.pool_of("blue"), bare(server, "red")
    blue.run("y[i] = x[i]", dict(x=np.ones(3)))
    for number in range(1200):
        red.call("Explain", run_request(f"y = {number}"))
    blue.run("y[i] = x[i]", dict(x=np.ones(3)))
    assert server.metrics()['tilepool_plans_total{team="blue",device="cpu",source="planner"}'] == 1
