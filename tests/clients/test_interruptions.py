"""Ctrl-C at any moment, and errors, leave the pool usable and hold nothing on the server."""

import contextlib
import gc
import itertools
import sys
import threading

import numpy as np
import pytest

import tilepool as tp
from tests.support.basics import ENDLESS_SUM, MIB
from tests.support.servers import PATIENCE_SECONDS, wait_until

NEGATE = "y[i] = -x[i]"
# Each is given a pool, and a tensor of 6 MiB, past the flow-control window, that has the name "x".
CALLS = {
    "run": lambda pool, x: pool.run("y[i:4] = x[i]", dict(x=x), keep=True),
    "streamed run": lambda pool, x: pool.run(NEGATE, dict(x=np.ones(MIB // 4)), keep=True),
    "progress": lambda pool, x: pool.put(np.ones(MIB // 4), progress=True),
    "blocks": lambda pool, x: list(pool.stream("y[i:4] = x[i]", dict(x=x))),
    "put": lambda pool, x: pool.put([1, 2]),
    "streamed put": lambda pool, x: pool.put(np.ones(MIB // 4)),
    "get": lambda pool, x: pool.get("x"),
    "short download": lambda pool, x: x[:2].numpy(),
    "long download": lambda pool, x: x.numpy(),
    "free": lambda pool, x: pool.put([1]).free(),
    "status": lambda pool, x: (pool.put([1]).shape, pool.status()),
}


def interrupted(call, moment):
    """The KeyboardInterrupt that comes out of `call`, or None if it is over before that moment.

    The moments are those at which Python runs signal handlers: as a function starts, and as a call
    into C returns. One that is raised inside a finalizer is swallowed there.
    """
    moments = itertools.count()

    def profile(frame, event, _):
        is_moment = event in ("call", "c_return") and frame.f_code is not interrupted.__code__
        if is_moment and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        call()
    except KeyboardInterrupt as interruption:
        return interruption
    finally:
        sys.setprofile(None)
    return KeyboardInterrupt() if next(moments) > moment else None


def assert_another_thread_can_write(pool, x):
    written = []
    writer = threading.Thread(
        target=lambda: written.append(pool.run("x[0] = 1", dict(x=x))), daemon=True
    )
    writer.start()
    writer.join(PATIENCE_SECONDS)
    assert written, "a lock of gRPC's, or the tensor's on the server, is still held"


@pytest.fixture
def own_pool(start_server):
    """On a server of its own, and with no collector, so that only reference counts free tensors."""
    server = start_server("--metrics_listen=127.0.0.1:0")
    gc.disable()
    yield server, server.connect()
    gc.enable()


def assert_handles(server, pool, count):
    pool.status()
    sample = 'tilepool_handles{team="default"}'
    wait_until(lambda: server.metrics()[sample] == count, f"only {count} handles are left")


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_ctrl_c_at_every_moment_of_a_call(own_pool, call, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)  # Pytest's keeps the tracebacks.
    server, pool = own_pool
    x = pool.put(np.ones(6 * MIB // 8), name="x")
    call(pool, x)
    for moment in itertools.count():
        if not (interruption := interrupted(lambda: call(pool, x), moment)):
            break
        assert_another_thread_can_write(pool, x)  # While its traceback lives, as at a prompt.
        del interruption
    assert moment > 30
    assert_handles(server, pool, 1)


def test_ctrl_c_leaves_other_threads_their_progress_bars(own_pool, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)
    _, pool = own_pool

    def put():
        pool.put(np.ones(MIB // 4), progress=True)

    put()
    for moment in itertools.count():
        if not interrupted(put, moment):
            break
    other = threading.Thread(target=put, daemon=True)
    other.start()
    other.join(PATIENCE_SECONDS)
    assert not other.is_alive(), "tqdm's lock is still held"


def test_ctrl_c_at_every_moment_of_opening_a_session(own_pool):
    server, observer = own_pool
    for moment in itertools.count():
        with tp.connect(server.address) as pool:
            if not interrupted(lambda: pool.put([1]), moment):
                break
            assert_another_thread_can_write(pool, pool.put([2]))
    assert moment > 30
    assert_handles(server, observer, 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda pool, x: pool.run("y[i] = x[i] +", dict(x=x)),
        lambda pool, x: pool.run("y[i] = x[i] +", dict(x=x), progress=True),
        lambda pool, x: pool.run(f"{ENDLESS_SUM} + x[0]", dict(x=x), timeout=0.05),
        lambda pool, x: list(pool.stream("y[i] = x[i + 1]", dict(x=x), space=dict(i=4))),
        lambda pool, x: pool.tune("y =", dict(x=x)),
        lambda pool, x: pool.put(np.ones(MIB), device="abacus"),
        lambda pool, x: x.view(5),
        lambda pool, x: ((view := x[1:]).free(), view.numpy()),
        lambda pool, x: ((view := x.view(MIB, strides=[0])).free(), view.numpy()),
        lambda pool, x: pool.run(NEGATE, dict(x=x, z=[[1], []])),
    ],
    ids=[
        "run",
        "streamed",
        "deadline",
        "blocks",
        "tune",
        "put",
        "view",
        "download",
        "long-download",
        "argument",
    ],
)
def test_an_error_holds_no_tensor(own_pool, call):
    server, pool = own_pool
    with contextlib.suppress(tp.Error):
        call(pool, pool.put(np.ones(4)))
        pytest.fail("the call succeeded")
    assert_handles(server, pool, 0)
