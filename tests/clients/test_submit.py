"""pool.submit, and its futures."""

import asyncio
import concurrent.futures
import threading

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.compare import assert_same
from tests.support.basics import ENDLESS_SUM, assert_serves, fails, invalid, normal
from tests.support.servers import wait_until

DOUBLE = "y[i] = 2 * x[i]"
ONES = np.ones(3, "f")


def test_requests_take_effect_in_order_and_later_calls_see_them(pool):
    c = pool.put(np.zeros((), "i8"))
    step = pool.compile("c[()] = (c[()] * 3 + n) % 1000003", dict(c=c, n=0))
    want = 0
    for n in range(700):  # More than the window holds.
        step.submit(n=n)
        want = (want * 3 + n) % 1000003
    assert int(c) == want
    step.submit(n=1)
    assert pool.run("y = c[()]", dict(c=c)) == (want * 3 + 1) % 1000003


def test_a_free_waits_for_what_reads_the_tensor(pool):
    x = pool.put(ONES)
    slow = pool.submit("total = sum(random(1, i), i=30000000)")
    future = pool.submit(DOUBLE, dict(x=x))
    x.free()
    assert future.result().tolist() == [2] * 3
    assert slow.done()


@pytest.mark.parametrize("size", [3, 1_500_000])
def test_arrays_are_copied_before_it_returns(pool, size):
    x = normal(size)
    futures = []
    for _ in range(3):
        futures.append(pool.submit(DOUBLE, dict(x=x)))
        x *= 2
    for n, future in enumerate(futures):
        assert_same(future.result(), normal(size) * 2 ** (n + 1))


def test_a_kept_result_is_an_input_before_it_is_ready(pool):
    future = pool.submit(
        "y[i] = x[i]; z[i] = 0", dict(x=ONES), space=dict(i=3), outputs=["y", "z"], keep=True
    )
    x = future["y"]
    for _ in range(20):
        x = pool.submit(DOUBLE, dict(x=x), keep=True)
    assert pool.run(DOUBLE, dict(x=x)).tolist() == [2**21] * 3
    with invalid("one must be named"):
        pool.submit(DOUBLE, dict(x=future)).result()
    with invalid("not kept"):
        pool.submit(DOUBLE, dict(x=pool.submit(DOUBLE, dict(x=ONES)))).result()


def test_an_error_reaches_what_reads_the_result_and_nothing_else(pool):
    failed = pool.submit("y[i] = table[i64(x[i]) + 9]", dict(x=ONES, table=ONES), keep=True)
    reader = pool.submit(DOUBLE, dict(x=failed), keep=True)
    other = pool.submit(DOUBLE, dict(x=ONES))
    for future in failed, reader, pool.submit(DOUBLE, dict(x=reader)):
        with fails("OUT_OF_RANGE", "table"):
            future.result()
    assert other.result().tolist() == [2] * 3


def test_cancelling_stops_a_request_and_undoes_its_writes(pool):
    c = pool.put(ONES)
    formula = f"c[i] += 1; {ENDLESS_SUM}"
    pool.compile(formula, dict(c=c))
    running, waiting = pool.submit(formula, dict(c=c)), pool.submit("c[i] += 5", dict(c=c))
    last = pool.submit("c[i] += 100", dict(c=c))
    with pytest.raises(concurrent.futures.TimeoutError):
        running.result(timeout=0.1)
    assert waiting.cancel()
    assert running.cancel()
    assert last.result().numpy().tolist() == [101] * 3
    assert running.cancelled()
    assert not last.cancel()


def test_a_timeout(pool):
    with fails("DEADLINE_EXCEEDED"):
        pool.submit(ENDLESS_SUM, timeout=0.1).result()
    assert_serves(pool)


def test_asyncio(pool):
    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pool.submit(ENDLESS_SUM), 0.1)
        return await asyncio.gather(*(pool.submit(DOUBLE, dict(x=ONES * n)) for n in range(3)))

    assert [result[0] for result in asyncio.run(main())] == [0, 2, 4]


def test_threads_submit_at_once(pool):
    def work(n):
        futures = [pool.submit(DOUBLE, dict(x=ONES * (n + k))) for k in range(150)]
        return [future.result()[0] for future in futures] == [2 * (n + k) for k in range(150)]

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(0, 4000, 1000)))


def test_a_callback_may_use_the_pool(pool):
    over = threading.Event()
    gate = pool.submit(ENDLESS_SUM)
    future = pool.submit(DOUBLE, dict(x=ONES), keep=True)
    future.add_done_callback(lambda done: done.result().numpy().all() and over.set())
    gate.cancel()
    assert over.wait(30)


def test_dropped_results_are_freed_and_a_lost_server_fails_the_rest(start_server):
    server = start_server()
    pool = server.connect()
    for _ in range(50):
        pool.submit(DOUBLE, dict(x=normal(1000)), keep=True)
    assert_serves(pool)
    wait_until(lambda: pool.status().devices[0].memory_used == 0, "the results are freed")

    futures = [pool.submit(ENDLESS_SUM), pool.submit(DOUBLE, dict(x=ONES))]
    server.kill()
    assert all(isinstance(future.exception(60), tp.Error) for future in futures)
