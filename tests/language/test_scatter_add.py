"""A `+=` whose writes collide is as accurate as a sum, and rounds once."""

import math

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.basics import MIB, fails, integers, normal

# A tensor of the first size has a sum for each element, and one of the second for each point.
SIZES = [5, 200_000]


@pytest.fixture(params=["cpu", "sm_90"])
def each_pool(request, pool, gpu):
    """A sparse `+=` elects owners by colliding writes. Other addends read its target in vain."""
    return pool if request.param == "cpu" else gpu(request.param, global_races=1)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f8e4m3"])
def test_many_small_addends_all_count(each_pool, dtype, size):
    bins = np.full(size, 64, reference.DTYPES[dtype])
    inputs = dict(bins=bins, x=np.tile(np.int32([size - 1, 2, 2, 2]), 2048))
    step = 2.0**-20 if dtype == "f32" else 2.0**-6  # Far below the last place of 64.
    want = bins.astype("f8")
    want[[size - 1, 2]] += np.array([2048, 6144]) * step
    got = each_pool.run("bins[x[i]] += step", inputs | dict(step=step))
    assert_same(got, want.astype(bins.dtype))


@pytest.mark.parametrize("size", SIZES)
def test_f64_sums_are_exact_to_the_last_place(each_pool, size):
    w, x = 1e6 + normal(20_000, dtype="f64"), integers(0, "i32", 20_000, low=0, high=2)
    got = each_pool.run("bins[x[i]] += w[i]", dict(bins=np.zeros(size), x=x, w=w))
    want = [math.fsum(w[x == 0]), math.fsum(w[x == 1]), 0]
    np.testing.assert_array_max_ulp(got[:3], np.array(want), 1)
    assert not got[3:].any()


@pytest.mark.parametrize("dtype", ["bf16", "f64"])
@pytest.mark.parametrize(
    ("formula", "shape"),
    [
        ("y[ids[t], d] += g[t, d]", (30_000, 6)),
        ("y[d, ids[t]] += g[t, d]", (6, 30_000)),
        ("y[ids[t] % 300, d, ids[t] // 300] += g[t, d]", (300, 6, 100)),
        ("y[ids[t] + d] += g[t, d]", (100_000,)),
        ("y[ids[t] - 7, d] += where(ids[t] >= 7, g[t, d])", (30_000, 6)),
        ("y[ids[t], d] += where(d != t, g[t, d] + y[ids[t], d])", (30_000, 6)),
        ("y[ids[t] % 9, d] += where(d != t, g[t, d] + y[ids[t] % 9, d])", (9, 6)),
        ("y[argmax(g[t, e], e) * 999, d] += sum(g[t, e] * g[d, e], e)", (30_000, 40)),
    ],
)
def test_against_the_reference(each_pool, formula, shape, dtype):
    ids = np.random.default_rng(1).choice([0, 7, 8, 301, 29_999], 40)
    g = integers(2, dtype, 40, 6)
    inputs = dict(y=integers(3, dtype, *shape), ids=ids, g=g)
    assert_same(each_pool.run(formula, inputs), reference.run(formula, inputs))


@pytest.mark.parametrize("size", SIZES)
def test_infinities_count_and_other_elements_keep_their_bits(each_pool, size):
    bins = np.zeros(size)
    bins[3:5] = -0.0, np.uint64(0x7FF0000000000123).view("f8")
    w = np.array([1, np.inf, 1, np.inf, -np.inf, 1e308, 1e308])
    got = each_pool.run(
        "bins[x[i]] += w[i]", dict(bins=bins, x=np.int8([0, 0, 0, 1, 1, 2, 2]), w=w)
    )
    np.testing.assert_array_equal(got[:3], [np.inf, np.nan, np.inf])
    assert got[3:].tobytes() == bins[3:].tobytes()


def test_addends_that_cancel_leave_a_bool_false(each_pool):
    inputs = dict(seen=np.zeros(2, bool), x=np.int8([0, 0, 1, 1]), w=np.int8([2, -2, 2, -1]))
    assert each_pool.run("seen[x[i]] += w[i]", inputs).tolist() == [False, True]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_bad_index_names_the_tensor(each_pool, size, dtype):
    bins = each_pool.zeros(size, dtype)
    for bad in -1, size, 1 - 2**63:
        with fails("OUT_OF_RANGE", f"a write to bins, whose shape is [{size}]"):
            each_pool.run("bins[x[i]] += 1", dict(bins=bins, x=np.array([1, bad, 1])))
    assert not bins.numpy().any()


def test_a_few_rows_of_a_large_table_take_little_memory(pool):
    inputs = dict(table=pool.zeros((50_000, 256)), ids=np.arange(64), g=normal(64, 256))
    assert pool.explain("table[ids[t], d] += g[t, d]", inputs).workspace_bytes < MIB


@pytest.mark.parametrize("size", SIZES)
def test_sizes_may_be_dynamic_and_the_partitioning_stated(pool, size):
    formula = "y[ids[t], d] += g[t, d]"
    partitioning = tp.Partitioning(tp.cubes(t=4, d=2))
    for count in 30, 0, 1, 77:
        ids = integers(count, "i32", count, low=0, high=4)
        inputs = dict(y=integers(0, "f16", size, 3), ids=ids, g=integers(1, "f16", count, 3))
        got = pool.run(
            formula, inputs, space=tp.Space({}, dynamic=["t"]), partitioning=partitioning
        )
        assert_same(got, reference.run(formula, inputs))
