"""Faults and hangs of simulated GPUs, each of which ends only that GPU's worker."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

from tests.support.basics import MATMUL, assert_serves, fails, integers
from tests.support.servers import simulated, trusting, wait_until

ADD = "y[i] = x[i] + 1"
BUMP = "x[i] += 1"


def test_a_fault_or_a_hang_ends_one_gpus_worker_alone(threads, start_shared, tmp_path):
    fault, hang = tmp_path / "fault", tmp_path / "hang"
    gpus = trusting("sm_80,sm_80", fault_device=0, fault_file=fault, hang_file=hang)
    server = start_shared(env=gpus)
    red, blue = server.pool_of("red"), server.pool_of("blue")
    one = np.float32([1, 1])
    other, other_worker = blue.put(one, device="cuda:1"), server.workers()["cuda:1"]
    is_over = threading.Event()

    def load():
        count = 0
        while not is_over.is_set():
            blue.run(BUMP, dict(x=other))
            assert blue.run(ADD, dict(x=one), device="cuda:1").tolist() == [2, 2]
            count += 1
        return count

    loading = threads.submit(load)
    stored = red.put(one, name="stored", device="cuda:0")
    mishaps = {
        "CUDA_ERROR_ILLEGAL_ADDRESS": fault.touch,
        "a kernel hung": hang.touch,
        "signal 9": lambda: os.kill(server.workers()["cuda:0"], signal.SIGKILL),
    }
    try:
        for restarts, (cause, begin) in enumerate(mishaps.items(), 1):
            unnamed = red.put(one, device="cuda:0")
            unsaved = red.put(one, name="unsaved", device="cuda:0")
            function = red.compile(ADD, dict(x=one), device="cuda:0")
            red.run(BUMP, dict(x=unsaved))
            begin()
            if "signal" not in cause:
                with fails("INTERNAL", cause):
                    red.run(f"x[i] += {restarts + 1}", dict(x=stored))
            wait_until(lambda n=restarts: server.log().count("serving again") == n, "it is back")
            for lost in (unnamed.numpy, unsaved.numpy, function):
                with fails("DATA_LOSS", "cuda:0 was restarted", cause):
                    lost()
            assert red.run(ADD, dict(x=stored)).tolist() == [2, 2]
            assert red.restore("unsaved").numpy().tolist() == [1, 1]
    finally:
        is_over.set()
    count = loading.result()
    assert other.numpy().tolist() == [1 + count] * 2
    assert server.workers()["cuda:1"] == other_worker
    assert server.metrics()['tilepool_device_restarts_total{device="cuda:0"}'] == len(mishaps)


def test_a_kernel_that_faults_twice_is_refused_to_its_team(start_shared):
    server = start_shared(env=trusting("sm_80", fault_ptx="sqrt."))
    red, x = server.pool_of("red"), np.float32([4, 9])
    formula = "total = sum(x[i], i); y[j:64] = sqrt(total + j)"
    for _ in range(2):
        with fails("INTERNAL", "cuda:0 was restarted"):
            red.run(formula, dict(x=x), outputs=["total", "y"])
    with fails("FAILED_PRECONDITION", "faulted the GPU twice"):
        red.run(formula, dict(x=x), outputs=["total", "y"])
    assert red.run("total = sum(x[i], i)", dict(x=x)) == 13
    assert server.log().count("serving again") == 2


@pytest.mark.parametrize("mishap", ["hang_ptx", "fault_ptx"])
def test_a_leaf_that_hangs_or_faults_in_the_self_test_is_disabled(start_server, mishap):
    pool = start_server(env=simulated("sm_80", **{mishap: "mma.sync"})).connect()
    a = integers(1, "bf16", 64, 64)
    resident = pool.put(a)
    assert pool.status().devices[0].disabled_leaves == ["mma"]
    product = pool.run("c[m, n]: f32" + MATMUL[7:], dict(a=resident, b=a))
    assert np.array_equal(product, a.astype(np.float32) @ a.astype(np.float32))


def test_a_frozen_worker_is_replaced_and_none_outlives_its_server(start_server):
    server = start_server(env=trusting("sm_80"))
    pool = server.connect()
    assert_serves(pool)
    os.kill(server.workers()["cuda:0"], signal.SIGSTOP)
    assert_serves(pool)  # It needs nothing of that worker, so the client asks again.
    assert "frozen" in server.log()
    status = Path(f"/proc/{server.workers()['cuda:0']}/status")
    server.kill()

    def has_ended():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait_until(has_ended, "the worker ends")


def test_a_signal_to_the_workers_too_still_lets_a_stop_save(start_server):
    server = start_server(env=trusting("sm_80"))
    pool = server.connect()
    x = pool.put(np.float32([1]), name="x")
    pool.run(BUMP, dict(x=x))
    os.kill(server.workers()["cuda:0"], signal.SIGTERM)
    server.restart()
    assert float(x) == 2
