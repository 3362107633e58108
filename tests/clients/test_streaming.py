"""Blocks arrive as tiles finish, and a request that nobody wants stops."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import ENDLESS_SUM, MATMUL, assert_serves, fails, invalid, normal, sample
from tests.support.servers import PATIENCE_SECONDS
from tests.support.streams import assemble, wait_until_busy, wait_until_idle

# Each tile is quick, and all of them together would take hours.
LONG_JOB = "y[r:4000000] = sum(random(r, i), i=4000000)"
SMALL_TILES = tp.Partitioning(tp.cubes(r=16))


@pytest.fixture
def own_server(start_server):
    """So that a request which fails to stop does not slow the other tests."""
    return start_server()


@pytest.mark.parametrize(
    "partitioning",
    [
        None,
        tp.Partitioning(),
        tp.Partitioning(tp.cubes(m=96, n=64).swizzled(3).reversed("n"), grid=5),
        tp.Partitioning(tp.cubes(m=128, n=128).across(k=3), tp.walk(k=32)),
    ],
    ids=str,
)
def test_blocks_cover_a_product(pool, partitioning):
    a, b = normal(1301, 300), normal(300, 1111)
    blocks = pool.stream(MATMUL, dict(a=a, b=b), partitioning=partitioning)
    assert_close(assemble(blocks, c=a @ b)["c"], a @ b)


def test_blocks_cover_results_of_every_kind(pool):
    q, counts = sample(1001, 333, dtype="i4"), np.zeros(16, np.int32)
    formula = """
        packed[j, i] = q[i, j]
        total = sum(q[i, j], i, j)
        counts[q[i, j] + 8] += 1
        none[e:0] = e"""
    wanted = dict(
        packed=q.T,
        total=np.array(q.astype(np.int64).sum()),
        counts=np.bincount(q.astype(np.int64).ravel() + 8).astype(np.int32),
        none=np.zeros(0, np.int64),
    )
    blocks = pool.stream(formula, dict(q=q, counts=counts), outputs=list(wanted))
    for name, got in assemble(blocks, **wanted).items():
        assert_same(got, wanted[name])


def test_a_result_that_is_written_again_streams_its_last_value(pool):
    x = normal(700, 700)
    blocks = pool.stream("y[i, j] = x[i, j]; y[i, j] += 1", dict(x=x))
    assert_same(assemble(blocks, y=x)["y"], x + 1)


def test_a_stream_ends_with_its_error(pool):
    with invalid("missing"):
        list(pool.stream("y[i] = missing[i]"))
    with fails("OUT_OF_RANGE", "table"):
        list(pool.stream("y[t] = table[ids[t]]", dict(table=normal(9), ids=np.int32([1, 9, 2]))))


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_early_tiles_come_early_and_the_rest_can_be_refused(own_server, how):
    pool = own_server.connect()
    blocks = pool.stream(LONG_JOB, partitioning=SMALL_TILES, timeout=PATIENCE_SECONDS)
    np.testing.assert_allclose(next(blocks).array, 2e6, rtol=1e-2)
    if how == "closed":
        blocks.close()
    else:
        del blocks
    wait_until_idle(pool)


@pytest.mark.parametrize("progress", [False, True], ids=["unary", "streamed"])
def test_a_deadline_stops_an_endless_sum(own_server, progress):
    pool = own_server.connect()
    with fails("DEADLINE_EXCEEDED"):
        pool.run(ENDLESS_SUM, timeout=1.5, progress=progress)
    wait_until_idle(pool)
    assert_serves(pool)


def test_closing_the_pool_stops_an_endless_sum_that_others_ran_beside(own_server):
    pool, other = own_server.connect(), own_server.connect()
    with ThreadPoolExecutor(1) as thread, pool:
        running = thread.submit(pool.run, ENDLESS_SUM, timeout=PATIENCE_SECONDS)
        wait_until_busy(other)
        assert_serves(other)
    with fails("CANCELLED"):
        running.result()
    wait_until_idle(other)


@pytest.mark.parametrize("progress", [False, True], ids=["unary", "streamed"])
def test_ctrl_c_stops_an_endless_sum(own_server, progress):
    program = f"""
import signal, sys, tilepool
signal.signal(signal.SIGINT, signal.default_int_handler)
pool = tilepool.connect({own_server.address!r})
try:
    pool.run({ENDLESS_SUM!r}, progress={progress}, timeout={PATIENCE_SECONDS})
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()
print(pool.run("y = 1 + 2"))
"""
    observer = own_server.connect()
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as client:
        wait_until_busy(observer)
        client.send_signal(signal.SIGINT)
        assert client.stdout.readline() == "interrupted\n"
        wait_until_idle(observer)
        assert client.communicate()[0] == "3\n"
