"""Names, locks, freeing and forks."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import tilepool as tp
from tests.support.basics import ENDLESS_SUM, MIB, fails, invalid
from tests.support.servers import wait_until

from .work import run_request, stalled_puts, start_endless, wait_for_requests

READS_FOR_EVER = f"{ENDLESS_SUM} + x[0]"


def test_a_named_tensor_outlives_its_connection_until_it_is_freed(share):
    server = share()
    with server.pool_of("red") as first:
        first.put(np.int32([1, 2]), name="modèle/layer 0")
    pool = server.pool_of("red")
    pool.get("modèle/layer 0")
    gc.collect()
    assert pool.status().memory_used > 0
    assert pool.names() == ["modèle/layer 0"]
    tensor = pool.get("modèle/layer 0")
    pool.run("x[i] += 1", dict(x=tensor))
    assert pool.get("modèle/layer 0").numpy().tolist() == [2, 3]
    tensor.free()
    with fails("NOT_FOUND", "no tensor named"):
        pool.get("modèle/layer 0")
    wait_until(lambda: pool.status().memory_used == 0, "the first connection's handle is gone")


def test_a_put_replaces_a_name_once_it_is_whole(share, bare):
    server = share()
    pool = server.pool_of("red")
    old = pool.put(np.int32([1]), name="w")
    with stalled_puts(bare(server, "red"), name="w"):
        wait_for_requests(server, "red", 1)
        assert pool.get("w").numpy().tolist() == [1]
    wait_for_requests(server, "red", 0)
    assert pool.get("w").numpy().tolist() == [1]

    pool.put(pool.arange(2, "i32"), name="w")
    assert old.numpy().tolist() == [1]
    old.free()
    assert pool.get("w").numpy().tolist() == [0, 1]


def test_names_are_listed_in_order_over_pages(start_shared):
    pool = start_shared().pool_of("red")
    names = [f"n{index}" for index in range(1100)]
    for name in names:
        pool.put(np.int8([1]), name=name)
    assert pool.names() == sorted(names)


@pytest.mark.parametrize(
    ("name", "cause"), [("", "empty"), ("a\nb", "control"), ("x" * 257, "256")]
)
def test_a_bad_name(pool, name, cause):
    with invalid(cause):
        pool.put(np.int8([1]), name=name)


def test_locks_are_granted_in_order_of_arrival_and_cover_views(share, bare, threads):
    server = share()
    pool = server.pool_of("red")
    x = pool.put(np.float32([1, 2]))
    reader = start_endless(server, bare(server, "red"), "red", READS_FOR_EVER, dict(x=x))
    assert x.numpy().tolist() == [1, 2]

    writer = bare(server, "red").run(run_request("v[i] += 10", dict(v=(v := x.view(1)))))

    def reads_wait():
        try:
            return pool.run("y = x[0]", dict(x=x), timeout=1) != 1
        except tp.Error as error:
            return error.code == "DEADLINE_EXCEEDED"

    wait_until(reads_wait, "the writer is next")
    later = threads.submit(x.numpy)
    assert not writer.done()
    reader.cancel()
    assert later.result().tolist() == [11, 2]
    assert v.numpy().tolist() == [11]


def test_free_waits_for_the_requests_that_use_the_tensor(share, bare, threads):
    server = share()
    pool = server.pool_of("red")
    x = pool.put(np.ones(MIB, np.float32))
    reader = start_endless(server, bare(server, "red"), "red", READS_FOR_EVER, dict(x=x))
    freeing = threads.submit(x.free)
    wait_until(lambda: server.figure("handles", "red") == 0, "the handle is gone")
    assert pool.status().memory_used >= 4 * MIB
    assert not freeing.done()
    assert not reader.done()
    reader.cancel()
    freeing.result()
    wait_until(lambda: pool.status().memory_used == 0, "the bytes are released")


def test_threads_share_a_pool_and_its_names(share, threads):
    pool = share().pool_of("red")

    def work(seed):
        for step in range(5):
            pool.put(np.full(64, 10 * seed + step, np.int32), name="shared")
            assert len(set(pool.get("shared").numpy())) == 1
            own = pool.run("y[i] = x[i] + 1", dict(x=pool.put(np.int32([seed]))), keep=True)
            assert own.numpy().tolist() == [seed + 1]

    list(threads.map(work, range(8)))
    pool.get("shared").free()
    assert pool.status().memory_used == 0


@pytest.mark.parametrize("private", [False, True], ids=["shared", "private"])
def test_a_forked_child_fails_at_once_and_leaves_its_parent_alone(server, private):
    program = f"""
import gc, os, sys, tilepool as tp
pool = tp.connect({None if private else server.address!r})
x = pool.arange(3)
if os.fork() == 0:
    for use in (x.numpy, x.free, pool.status, lambda: pool.run("y = 1"), tp.connect):
        try:
            use()
            os._exit(1)
        except tp.Error as error:
            assert error.code == "FAILED_PRECONDITION" and "forked" in str(error)
    pool.close()
    del x, pool, use
    gc.collect()
    sys.exit(0)
assert os.wait()[1] == 0
print(x.numpy())"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"[0. 1. 2.]\n"


def test_a_child_forked_before_the_first_connection_works(server):
    program = f"""
import os, tilepool as tp
child = os.fork()
assert tp.connect({server.address!r}).run("y = 2") == 2
assert child == 0 or os.wait()[1] == 0"""
    assert subprocess.call([sys.executable, "-c", program], timeout=60) == 0
