"""Resident tensors: keeping results, writing into them, and how long they live."""

import copy
import gc
import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.compare import assert_same
from tests.support.basics import MIB, assert_serves, fails, invalid, normal, sample
from tests.support.servers import wait_until

TWO = "a[i] = x[i] + 1; b[i] = x[i] * 2"
BOTH_CALLS = pytest.mark.parametrize("progress", [False, True], ids=["unary", "streamed"])


@BOTH_CALLS
@pytest.mark.parametrize(("keep", "kept"), [(False, ""), (True, "ba"), (["a"], "a"), ([], "")])
def test_keep_chooses_what_stays(pool, keep, kept, progress):
    x = normal(5)
    results = pool.run(TWO, dict(x=x), outputs=["b", "a", "b"], keep=keep, progress=progress)
    assert list(results) == ["b", "a"]
    assert "".join(name for name in results if isinstance(results[name], tp.Tensor)) == kept
    pool.status()
    assert_same(results["a"], x + 1)
    assert_same(results["b"], x * 2)


@BOTH_CALLS
def test_a_written_tensor_comes_back_as_itself(pool, progress):
    x = normal(5)
    tensor = pool.put(x)
    assert pool.run("x[i] += 1", dict(x=tensor), progress=progress) is tensor
    assert pool.run("x[i] += 1", dict(x=tensor), outputs=[]) == {}
    pool.status()
    assert_same(tensor, x + 1 + 1)


def test_a_written_array_is_left_alone(pool):
    x = np.zeros(5, np.float32)
    assert_same(pool.run("x[i] += 1", dict(x=x)), x + 1)
    assert not x.any()


def test_a_refused_request_writes_nothing(pool):
    x = normal(5)
    tensor = pool.put(x)
    with invalid("missing"):
        pool.run("x[i] += 1; y[i] = missing[i]", dict(x=tensor))
    assert_same(tensor, x)


def test_writes_from_many_threads_all_count(pool):
    total = pool.put(np.zeros(5, np.float32))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: pool.run("x[i] += 1", dict(x=total)), range(400)))
    assert total.numpy().tolist() == [400] * 5


def test_threads_get_their_own_results(pool):
    def echo(number):
        x = np.full(5, number, np.float32)
        return pool.run(TWO, dict(x=pool.put(x)), keep=True).numpy()[0]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(echo, range(200))) == list(range(0, 400, 2))


def test_a_freed_tensor_is_not_found(pool):
    tensor = pool.put(normal(5))
    tensor.free()
    tensor.free()
    assert repr(tensor) == "Tensor(f32[5], cpu, freed)"
    uses = [
        tensor.numpy,
        lambda: tensor.view(1),
        lambda: pool.put(tensor),
        lambda: pool.run(TWO, dict(x=tensor)),
        lambda: pool.explain(TWO, dict(x=tensor)),
        lambda: list(pool.stream(TWO, dict(x=tensor))),
    ]
    for use in uses:
        with fails("NOT_FOUND"):
            use()
    assert_serves(pool)


def test_a_tensor_describes_itself(pool):
    tensor = pool.put(sample(3, 5, dtype="i4"), name="described")
    assert (len(tensor), tensor.ndim, tensor.nbytes, tensor.name) == (3, 2, 8, "described")
    assert pool.get("described").name == "described"
    assert tensor.view(2).name is None
    tensor.free()
    with pytest.raises(TypeError, match="rank 0"):
        len(pool.zeros(()))


@pytest.mark.parametrize(
    "value", [np.bool_(False), np.int64([[2**60 + 1]]), np.float32([-2.5]), sample(1, dtype="bf16")]
)
def test_one_element_converts_to_a_number(pool, value):
    tensor, number = pool.put(value), value.item()
    assert (bool(tensor), int(tensor), float(tensor)) == (bool(number), int(number), float(number))


@pytest.mark.parametrize("convert", [bool, int, float])
@pytest.mark.parametrize("count", [0, 2])
def test_other_tensors_do_not(pool, convert, count):
    with invalid("one element", f"has {count}"):
        convert(pool.zeros(count))


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.ge])
@pytest.mark.parametrize("number", [0, 0.5, False, np.float32(0), [0]], ids=repr)
def test_comparing_with_a_number_raises(pool, compare, number):
    tensor = pool.zeros(1)
    for pair in (tensor, number), (number, tensor):
        with pytest.raises(TypeError, match="compare in a formula"):
            compare(*pair)


def test_tensors_are_told_apart_by_identity(pool):
    first, second = pool.zeros(1), pool.zeros(1)
    assert [None, first, second].index(second) == 2
    assert {first: 1, second: 2}[second] == 2


def test_a_tensor_has_one_owner(pool):
    with pytest.raises(TypeError, match="put"):
        copy.copy(pool.put(normal(5)))


def test_collected_tensors_are_freed_without_another_call(start_server):
    server = start_server()
    pool, observer = server.connect(), server.connect()
    cycle = [pool.put(normal(5)), pool.put(normal(MIB))]
    cycle.append(cycle)
    assert observer.status().memory_used >= 4 * MIB
    del cycle
    gc.collect()
    wait_until(lambda: observer.status().memory_used == 0, "the tensors are freed")


def test_status_counts_no_dropped_tensor(start_server):
    pool = start_server().connect()
    for _ in range(20):
        pool.put(normal(5))
        assert pool.status().memory_used == 0


def test_closing_a_pool_frees_its_tensors_and_no_others(start_server):
    server = start_server()
    pool, other = server.connect(), server.connect()
    theirs = other.put(normal(5))
    before = other.status().memory_used
    ours = [pool.put(normal(MIB)), pool.zeros(MIB).view(1)]
    pool.close()
    wait_until(lambda: other.status().memory_used == before, "the tensors are freed")
    assert_same(theirs, normal(5))
    with fails("CANCELLED", "closed"):
        ours[0].numpy()
    ours[0].free()


def test_a_restart_loses_tensors_but_not_the_pool(start_server):
    server = start_server()
    pool = server.connect()
    old = pool.put(normal(5))
    server.kill()
    with fails("UNAVAILABLE", server.address):
        pool.status()
    server.start()
    new = pool.put(normal(5, seed=1))
    with fails("NOT_FOUND", "restart"):
        old.numpy()
    old.free()
    assert_same(new, normal(5, seed=1))
