"""Turns at a device and at the compilers; overload; deadlines and cancellation."""

import contextlib
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import tilepool as tp
from tests.support.basics import ENDLESS_SUM, assert_serves, fails
from tests.support.servers import wait_until

from .work import (
    CALLS_AT_ONCE,
    TWO_GPUS,
    refusals,
    run_request,
    stalled_puts,
    start_endless,
    wait_for_requests,
)


def test_device_time_goes_by_weight_and_not_by_requests(share, bare):
    server = share(dict(red=dict(weight=4), blue={}))
    device = server.pool_of("red").status().devices[0]
    red, blue = bare(server, "red"), bare(server, "blue")
    _calls = [start_endless(server, blue, "blue", device=device) for _ in range(4)]
    _calls.append(start_endless(server, red, "red", device=device))

    def used():
        return np.array([server.figure("device_seconds_total", team) for team in ("red", "blue")])

    # A share of the device's own time, which does not depend on how busy the machine is.
    start = used()
    wait_until(lambda: (used() - start).sum() > 2, "both have run for a while")
    of_red, of_blue = used() - start
    assert 2 < of_red / of_blue < 8


def copy_whole(pool, x):
    pool.put(x).free()


def download_transposed(pool, x):
    x.view((512, 512), strides=(1, 512)).numpy()


def upload_in_tiles(pool, x):
    pool.put(np.ones((512, 512), "i2"), tiles=[(8, 2)], device=x.device).free()


def upload_plainly(pool, x):
    pool.put(np.ones((512, 512), "i2"), device=x.device).free()


@pytest.mark.parametrize(
    "transfer", [copy_whole, download_transposed, upload_in_tiles, upload_plainly]
)
def test_transfers_count_towards_their_teams_share(share, bare, threads, transfer):
    server = share(dict(red=dict(weight=1000), blue=dict(weight=1000)))
    blue = server.pool_of("blue")
    x = blue.put(np.ones((512, 512), "i2"))
    endless = start_endless(server, bare(server, "red"), "red", device=x.device)
    server.set_teams(dict(red=dict(weight=1000), blue=dict(weight=0.001)))
    before = server.figure("transfer_seconds_total", "blue")
    over, done = threading.Event(), []

    def keep_transferring():
        while not over.is_set():
            done.append(transfer(blue, x))

    # Once blue has spent its credit, each microsecond of its transfers earns red a second.
    red_seconds_at = {}

    def blue_stands_still():
        red_seconds = server.figure("device_seconds_total", "red")
        return red_seconds - red_seconds_at.setdefault(len(done), red_seconds) > 0.2

    transfers = threads.submit(keep_transferring)
    try:
        wait_until(lambda: server.figure("transfer_seconds_total", "blue") > before, "it counts")
        wait_until(blue_stands_still, "blue waits while red runs")
    finally:
        over.set()
    endless.cancel()
    transfers.result()


def test_a_light_team_is_served_beside_endless_work(share, bare):
    server = share(dict(red=dict(weight=100), blue={}))
    blue, red = server.pool_of("blue"), bare(server, "red")
    _calls = [start_endless(server, red, "red", device=name) for name in blue.status().devices]
    assert_serves(blue)


def test_teams_spread_over_the_gpus(start_shared, bare):
    server = start_shared(env=TWO_GPUS)
    _call = start_endless(server, bare(server, "red"), "red", device="cuda:0")
    blue = server.pool_of("blue")
    assert blue.zeros(4).device == blue.explain("y = 1").device == "cuda:1"


def test_a_flood_of_new_kernels_does_not_go_first(start_shared, bare, tmp_path):
    server = start_shared(None, f"--cache_dir={tmp_path}")
    red = bare(server, "red")
    flood = [red.run(run_request(f"y[i:9] = i * i % {n}")) for n in range(2, 200)]
    wait_until(lambda: any(call.done() for call in flood), "the flood is being compiled")
    assert_serves(server.pool_of("blue"))
    assert sum(call.done() for call in flood) < len(flood) / 2
    for call in flood:
        call.cancel()
    wait_for_requests(server, "red", 0)
    assert server.pool_of("red").status().compilations < len(flood)


def compilers_of(server):
    threads = Path(f"/proc/{server.process.pid}/task")
    with contextlib.suppress(OSError):  # A thread may end while they are listed.
        children = [pid for file in threads.glob("*/children") for pid in file.read_text().split()]
        return set(map(int, children)) - set(server.workers().values())
    return compilers_of(server)


def test_a_compiler_whose_requests_have_gone_is_killed(share, bare):
    server = share(None, "--cache_dir=")
    slow = "y[i:99] = " + " * ".join(f"tanh(i + {n}.5)" for n in range(300))
    call = bare(server, "red").run(run_request(slow))
    wait_until(lambda: compilers_of(server), "the compiler starts")
    # Stopped, it cannot end by itself.
    (compiler,) = compilers_of(server)
    wait_until(lambda: b"--listen" not in Path(f"/proc/{compiler}/cmdline").read_bytes(), "it runs")
    os.kill(compiler, signal.SIGSTOP)
    call.cancel()
    wait_until(lambda: not compilers_of(server), "the compiler is killed")
    assert_serves(server.pool_of("red"))


def test_overload_is_refused_and_the_client_retries(share, bare, threads):
    server = share()
    red = server.pool_of("red")
    counter = red.put(np.int32([0]))

    with stalled_puts(bare(server, "red"), CALLS_AT_ONCE):
        wait_for_requests(server, "red", CALLS_AT_ONCE)
        with fails("RESOURCE_EXHAUSTED", f"{CALLS_AT_ONCE} calls at once"):
            bare(server, "red").call("Run", run_request("y = 1"))
        assert refusals(server) == 1
        assert_serves(server.pool_of("blue"))
        assert red.status().team == "red"
        retried = [
            threads.submit(red.run, "y[i] = x[i] + 1", dict(x=counter)),
            threads.submit(lambda: next(red.stream("y[i] = x[i] + 1", dict(x=counter))).array),
            threads.submit(lambda: red.put(np.int32([1])).numpy()),
            threads.submit(lambda: counter.numpy() + 1),
        ]
        wait_until(lambda: refusals(server) > 2 * len(retried), "the calls are tried again")
    assert [future.result().tolist() for future in retried] == [[1]] * len(retried)


def test_retries_end_with_the_deadline(start_shared, bare):
    server = start_shared()
    with stalled_puts(bare(server, "red"), CALLS_AT_ONCE):
        wait_for_requests(server, "red", CALLS_AT_ONCE)
        with pytest.raises(tp.Error) as caught:
            server.pool_of("red").run("y = 1", timeout=0.2)
    assert caught.value.code in ("RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED")


@pytest.mark.parametrize("phase", ["compiler", "lock", "turn", "launch"])
def test_a_deadline_holds_while_waiting_for(share, bare, phase):
    server = share(dict(red=dict(weight=0.001), blue=dict(weight=1000)))
    red = server.pool_of("red")
    x = red.put(np.float32([1]))
    formula, others = f"{ENDLESS_SUM} + x[0]", 0
    if phase == "compiler":
        formula = "y0[i] = x[i]\n" + "\n".join(
            f"y{n}[i:{n + 1}] = sum(y{n - 1}[k] * ((i + k) % 7), k)" for n in range(1, 300)
        )
    elif phase == "lock":
        _call = start_endless(server, bare(server, "red"), "red", formula, dict(x=x))
        formula, others = "x[i] = 2", 1
    elif phase == "turn":
        _call = start_endless(server, bare(server, "blue"), "blue", device=x.device)
    held = red.status().memory_used
    with fails("DEADLINE_EXCEEDED"):
        red.run(formula, dict(x=x), timeout=1)
    wait_for_requests(server, "red", others)
    assert red.status().memory_used == held
    assert x.numpy().tolist() == [1]
