"""pool.compile and pool.profile."""

import copy
import gc

import numpy as np
import pytest

from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MATMUL, fails, invalid, normal
from tests.support.servers import wait_until

AXPY = "y[i] = a * x[i] + b[i]"


def test_a_call_replaces_some_inputs_and_keeps_the_rest(each_pool):
    x, b = np.float32([1, 2, 3]), np.float32([10, 20, 30])
    function = each_pool.compile(AXPY, dict(a=2.0, x=x, b=each_pool.put(b)))
    gc.collect()
    x[:] = 0  # The function has a copy, and keeps b alive.
    compilations = each_pool.status().compilations
    assert function().tolist() == [12, 24, 36]
    assert function(a=-1.0).tolist() == [9, 18, 27]
    assert function(x=b, b=each_pool.put(b * 0)).tolist() == [20, 40, 60]
    assert each_pool.status().compilations == compilations
    assert function(x=np.float32([5]), b=np.ones(4, "f")).tolist() == [11] * 4
    assert [kernel.family for kernel in function.plan.kernels] == ["map"]


def test_compiling_runs_nothing_and_calls_write(pool):
    c = pool.zeros(3)
    function = pool.compile("c[i] += 1; d[i] += 1", dict(c=c, d=np.zeros(3, "f")), outputs=["d"])
    assert not c.numpy().any()
    assert [function()["d"].tolist() for _ in range(2)] == [[1] * 3] * 2
    assert c.numpy().tolist() == [2] * 3


def test_options_hold_for_every_call(pool):
    function = pool.compile(
        "p[i] = i * n; q[i] = -p[i]", dict(n=1), space=dict(i=3), outputs=["q", "p"], keep=["p"]
    )
    results = function(n=2)
    assert (results["q"].tolist(), results["p"].numpy().tolist()) == ([0, -2, -4], [0, 2, 4])


def test_large_arrays(pool):
    x = normal(1_500_000)
    function = pool.compile(AXPY, dict(a=1.0, x=x, b=x))
    assert_same(function(), 2 * x)
    assert_same(function(x=x * 0), x)


def test_mistakes(pool):
    with invalid("nothing"):
        pool.compile("y[i] = nothing[i]")
    x = pool.zeros(3)
    function = pool.compile("y[i] = x[i]", dict(x=x))
    with invalid("no input named z"):
        function(z=1)
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(function)
    x.free()
    with fails("NOT_FOUND"):
        function()
    assert function(x=np.float32([4])).tolist() == [4]


def test_a_collected_function_frees_its_arrays(start_server):
    pool = start_server().connect()

    def used():
        return pool.status().devices[0].memory_used

    function = pool.compile("y[i] = x[i]", dict(x=normal(100_000)))
    assert used() >= 400_000
    del function
    wait_until(lambda: used() == 0, "the array is freed")


def test_profile_times_each_kernel_and_changes_no_tensor(each_pool):
    c = each_pool.put(normal(20, 20))
    inputs = dict(a=normal(20, 30), b=normal(30, 20), c=c)
    formula = f"{MATMUL}\ny[n] = max(c[m, n], m)"
    plan = each_pool.profile(formula, inputs)
    assert_close(c.numpy(), normal(20, 20), 0)
    assert all(kernel.seconds > 0 for kernel in plan.kernels)
    assert str(plan).split()[:3] == ["lines", "time", "rate"]
    explained = each_pool.explain(formula, inputs)
    assert [kernel.lines for kernel in explained.kernels] == [
        kernel.lines for kernel in plan.kernels
    ]
    assert {kernel.seconds for kernel in explained.kernels} == {None}


def test_responses_of_one_length_are_told_apart(pool):
    for _ in range(3):
        for name, dtype, shape in ("y", "f", (2, 3)), ("z", "f", (2, 3)), ("y", "i", (3, 2)):
            x = normal(*shape).astype(dtype)
            got = pool.run(f"{name}[i, j] = x[i, j]", dict(x=x), outputs=[name])[name]
            assert_same(got, x)
            assert got.flags.writeable and got.flags.aligned
