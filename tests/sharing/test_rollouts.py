"""Replicas that stop and start under load, and files that change under a server."""

import signal
import socket
import threading

import numpy as np
import pytest

from tests.support.basics import ENDLESS_SUM, MIB, assert_serves, fails
from tests.support.cpp_client import holder
from tests.support.servers import PATIENCE_SECONDS, answers, wait_until
from tests.support.teams import teams_text, token_of

LARGE = 1_200_000  # A result of so many elements does not fit a response.


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(params=["teams", "own user"])
def replicas(request, start_shared, start_server):
    """Two servers, and the address that stands for both."""
    addresses = [free_address(), free_address()]
    start = start_server if request.param == "own user" else lambda flag: start_shared(None, flag)
    return [start(f"--listen={each}") for each in addresses], "ipv4:" + ",".join(addresses)


def test_restarting_replicas_in_turn_fails_no_stateless_call(threads, replicas):
    servers, address = replicas
    x = np.arange(MIB // 2, dtype=np.float32)

    def in_a_stream(pool):
        assert np.array_equal(pool.run("y[i] = x[i] + 1", dict(x=x)), x + 1)

    def with_a_download(pool):
        assert pool.run(f"y[i:{LARGE}] = f32(i)")[-1] == LARGE - 1

    def submitted(pool):
        futures = [pool.submit("y = n + 1", dict(n=n)) for n in range(50)]
        assert [future.result() for future in futures] == list(range(1, 51))

    def from_cpp(ask):
        assert ask("compute") == "OK"

    is_over, rounds = threading.Event(), {}

    def repeat(work, client):
        while not is_over.is_set():
            work(client)
            rounds[work] = rounds.get(work, 0) + 1

    def await_progress():
        before = dict(rounds)
        wait_until(
            lambda: (
                any(load.done() for load in loads)
                or all(rounds.get(work, 0) > before.get(work, 0) + 1 for work in clients)
            ),
            "each client is served",
        )

    with holder(address) as ask:
        works = [assert_serves, in_a_stream, with_a_download, submitted]
        clients = {work: servers[0].connect(address, token=token_of("red")) for work in works}
        clients[from_cpp] = ask
        loads = [threads.submit(repeat, *pair) for pair in clients.items()]
        try:
            for server in servers * 2:
                await_progress()
                server.restart()
            await_progress()
        finally:
            is_over.set()
        for load in loads:
            load.result()


def test_new_calls_move_while_a_draining_servers_own_go_on(threads, replicas):
    servers, address = replicas
    pool = servers[0].connect(address, token=token_of("red"))
    blocks = pool.stream(f"y[i:{32 * MIB}] = i32(1)")
    total = next(blocks).array.sum()
    (old,) = [s for s in servers if s.connect(token=token_of("red")).status().memory_used]
    (new,) = set(servers) - {old}
    old.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "elsewhere" in old.log(), "it sends its clients away")
    assert_serves(pool)
    pool.put(np.int32([1]), name="x")
    assert new.connect(token=token_of("red")).names() == ["x"]
    assert total + sum(block.array.sum() for block in blocks) == 32 * MIB
    assert old.process.wait(PATIENCE_SECONDS) == 0


def test_a_run_that_keeps_its_result_ends_well_in_a_drain(threads, start_shared):
    server = start_shared()
    pool = server.pool_of("red")
    x = pool.put(np.zeros(8 * MIB, np.float32), name="x")
    blocks = pool.stream("y[i] = x[i] + 1", dict(x=x))
    next(blocks)  # It holds up the write.
    writing = threads.submit(pool.run, "x[i] += 2; y = x[0]", dict(x=x), keep=True)
    wait_until(lambda: server.figure("requests_under_way", "red") == 2, "the write waits")
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "elsewhere" in server.log(), "it sends its clients away")
    list(blocks)
    assert writing.result().shape == ()
    assert server.process.wait(PATIENCE_SECONDS) == 0
    server.start()
    assert float(x[-1]) == 2


def test_a_write_that_a_stop_cuts_off_is_undone_before_the_save(threads, start_shared):
    server = start_shared()
    pool = server.pool_of("red")
    x = pool.put(np.float32([1]), name="x")
    pool.run("x[i] += 1", dict(x=x))
    before = server.figure("device_seconds_total", "red")
    writing = threads.submit(pool.run, f"x[i] += 1; {ENDLESS_SUM}", dict(x=x))
    wait_until(lambda: server.figure("device_seconds_total", "red") > before + 0.02, "it runs")
    server.restart(signal.SIGINT)
    with fails("UNAVAILABLE"):
        writing.result()
    assert float(x) == 2


def test_a_changed_teams_file_is_noticed_with_no_signal(start_shared, tmp_path):
    server = start_shared()
    red = server.pool_of("red")
    # As Kubernetes replaces a Secret: by a link.
    (tmp_path / "next.yaml").write_text(teams_text(dict(green={})))
    (link := server.teams_file.with_name("link")).symlink_to(tmp_path / "next.yaml")
    link.replace(server.teams_file)
    wait_until(lambda: "the teams are green" in server.log(), "it is read")
    assert answers(server.pool_of("green"))
    with fails("UNAUTHENTICATED"):
        red.status()
