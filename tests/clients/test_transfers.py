"""Tensors of any size cross the wire with default gRPC settings, and within the memory limit."""

import tracemalloc

import numpy as np
import pytest

from tests.conformance.compare import assert_same
from tests.support.basics import MIB, assert_serves, fails, normal, sample
from tilepool import _framing
from tilepool._proto import tilepool_pb2 as pb

ADD = "y[i] = a[i] + b[i]"


@pytest.mark.parametrize("size", [MIB // 8, MIB // 8 + 1, MIB - 8, MIB, 3 * MIB + 1])
def test_sizes_around_the_limits_of_a_message(pool, size):
    a, b = normal(size), normal(size, seed=1)
    assert_same(pool.run(ADD, dict(a=a, b=b)), a + b)
    assert_same(pool.run(ADD, dict(a=pool.put(a), b=pool.put(b))), a + b)


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4e2m1"])
def test_packed_rows_that_straddle_chunks(pool, dtype):
    x = sample(1201, 3001, dtype=dtype)
    assert_same(pool.put(x), x)


def test_many_small_inputs_that_are_big_together(pool):
    inputs = {f"x{i}": np.full(100_000, i, np.float32) for i in range(16)}
    result = pool.run("y[i] = " + " + ".join(f"{name}[i]" for name in inputs), inputs)
    assert_same(result, np.full(100_000, 120, np.float32))


def test_many_small_results_that_are_big_together(pool):
    names = [f"y{i}" for i in range(12)]
    formula = "; ".join(f"{name}[i:100000]: i32 = i" for name in names)
    before = pool.status().memory_used
    results = pool.run(formula, outputs=names)
    assert list(results) == names
    for result in results.values():
        assert_same(result, np.arange(100_000, dtype=np.int32))
    assert pool.status().memory_used <= before


def test_a_big_strided_array_is_not_copied_whole(pool):
    x = np.broadcast_to(normal(4096), (4096, 4096)).T
    tracemalloc.start()
    try:
        tensor = pool.put(x)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert_same(tensor.view((4096,), strides=(4096,), offset=5), x[:, 5])


def test_progress_bars_fill(pool, capsys):
    a = normal(MIB)
    tensor = pool.put(a, progress=True)
    assert "put: 100%" in capsys.readouterr().err
    assert_same(pool.run(ADD, dict(a=tensor, b=a), progress=True), a + a)
    assert "run: 100%" in capsys.readouterr().err


@pytest.fixture
def small_pool(start_server):
    return start_server("--memory=64MiB").connect()


def test_what_passes_the_memory_limit_is_refused_at_once(small_pool):
    terabyte = np.broadcast_to(np.float32(1), (1 << 38,))
    attempts = [
        lambda: small_pool.put(terabyte),
        lambda: small_pool.run(ADD, dict(a=terabyte, b=terabyte)),
        lambda: small_pool.zeros((1 << 20, 1 << 20)),
        lambda: small_pool.run("y[i:20000000]: f32 = i"),
        lambda: list(small_pool.stream("t[i:20000000]: f32 = i; y[i] = t[i] + t[0]")),
    ]
    for attempt in attempts:
        with fails("RESOURCE_EXHAUSTED"):
            attempt()
        assert small_pool.status().memory_used == 0
    assert_serves(small_pool)


def test_freeing_makes_room(small_pool):
    assert small_pool.status().devices[0].memory_limit == 64 * MIB
    first = small_pool.zeros(10 * MIB)
    with fails("RESOURCE_EXHAUSTED"):
        small_pool.zeros(10 * MIB)
    first.free()
    assert small_pool.zeros(10 * MIB).shape == (10 * MIB,)


def test_dropped_results_do_not_pile_up(small_pool):
    for _ in range(40):
        latest = small_pool.zeros(6 * MIB)  # Two fit, and three do not.
    assert 24 * MIB <= small_pool.status().memory_used < 48 * MIB
    assert latest.shape == (6 * MIB,)


@pytest.mark.parametrize("size", [1, 121, 122, 123, 127, 128, 16376, 16377, 16383, 16384, MIB])
def test_a_chunks_data_is_found_without_parsing(size):
    data = bytes(range(256)) * (size // 256) + bytes(size % 256)
    message = pb.RunStreamResponse(chunk=pb.Chunk(name="y", data=data)).SerializeToString()

    def tail(serialized, name):
        path = (pb.RunStreamResponse(), "chunk"), (pb.Chunk(name=name), "data")
        return _framing.tail(serialized, *path)

    assert tail(message, "y") == data
    assert tail(message, "z") is None
    assert tail(message + pb.RunStreamResponse(progress=1).SerializeToString(), "y") is None
