"""Blocks on several servers, some of which are full or fail."""

import signal

import dask
import dask.array as da
import distributed
import pytest

import tilepool as tp
import tilepool.dask
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MATMUL, MIB, fails, integers
from tests.support.servers import wait_until

SIDE = 2048  # Each of the three matrices has 16 MiB.


@pytest.fixture(scope="module")
def cluster():
    settings = dict(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with (
        distributed.LocalCluster(**settings) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def blocks_run(*servers):
    done = 'tilepool_requests_total{code="OK",method="RunStream",team="default"}'
    return sum(server.metrics().get(done, 0) for server in servers)


def test_a_product_that_no_one_server_has_room_for_survives_one(cluster, start_server):
    flags = ["--memory=8MiB", "--threads=1", "--metrics_listen=127.0.0.1:0"]
    victim, *others = servers = [start_server(*flags) for _ in range(3)]
    a, b = integers(0, "f32", SIDE, SIDE), integers(1, "f32", SIDE, SIDE)
    with fails("RESOURCE_EXHAUSTED"):
        victim.connect().run(MATMUL, dict(a=a, b=b))

    def matrix(seed):
        whole = dask.delayed(integers)(seed, "f32", SIDE, SIDE)
        return da.from_delayed(whole, a.shape, a.dtype).rechunk(512, method="tasks")

    addresses = [server.address for server in servers]
    product = tp.dask.run(MATMUL, dict(a=matrix(0), b=matrix(1)), servers=addresses)
    assert_same(cluster.compute(product).result(), a @ b)
    assert all(map(blocks_run, servers))

    # Frozen, it is sure to have blocks in hand when it is killed.
    negated = tp.dask.run(MATMUL, dict(a=-matrix(0), b=matrix(1)), servers=addresses)
    before = blocks_run(*others)
    victim.process.send_signal(signal.SIGSTOP)
    try:
        future = cluster.compute(negated)
        wait_until(lambda: blocks_run(*others) >= before + 32, "half of the blocks are done")
        assert not future.done()
    finally:
        victim.kill()
    assert_same(future.result(), -a @ b)


def test_merges_run_on_workers_in_other_processes(cluster, server, pool):
    formula = """
        top[r:4] = argsort(x[j], j, at=r, descending=True)
        y[j] = softmax(x[j], j) + recurrence(0.5, x[j], j)"""
    x, outputs = integers(0, "f32", 96), ["top", "y"]
    inputs = dict(x=da.from_array(x, 16))
    lazy = tp.dask.run(formula, inputs, servers=[server.address], outputs=outputs)
    for name, want in pool.run(formula, dict(x=x), outputs=outputs).items():
        assert_close(cluster.compute(lazy[name]).result(), want)


def test_blocks_wait_for_room(start_server):
    server = start_server("--memory=3MiB")
    x = integers(0, "f32", 8, MIB // 4)
    y = tp.dask.run(
        "y[i, j] = -x[i, j]", dict(x=da.from_array(x, (1, -1))), servers=[server.address]
    )
    assert_same(y.compute(num_workers=8), -x)


def test_a_block_that_can_never_fit_fails_with_the_numbers(start_server):
    server = start_server("--memory=1MiB")
    y = tp.dask.run("y[i] = -x[i]", dict(x=da.ones(MIB, dtype="f4")), servers=[server.address])
    with fails("RESOURCE_EXHAUSTED", server.address, "8 MiB"):
        y.compute()


def test_with_every_server_lost_the_task_fails_and_can_be_tried_again(start_server):
    servers = [start_server(), start_server()]
    addresses = [server.address for server in servers]
    total = tp.dask.run("y = sum(x[i], i)", dict(x=da.arange(10, chunks=5)), servers=addresses)
    for server in servers:
        server.kill()
    with fails("UNAVAILABLE", *addresses):
        total.compute()
    servers[1].start()

    def is_right():
        try:
            return total.compute() == 45
        except tp.Error as error:
            assert error.code == "UNAVAILABLE"
            return False

    wait_until(is_right, "the connection is back")
