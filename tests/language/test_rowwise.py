"""Softmax, norms and whatever else has their shape are one kernel, on every target."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.cases import Case
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import fails, integers, normal
from tests.support.fused import assert_runs_as

SOFTMAX = "y[r, c] = softmax(x[r, c], c)"
LAYER_NORM = """
    centred = x[t, d] - mean(x[t, d], d)
    y[t, d] = centred * rsqrt(mean(centred ** 2, d) + 1e-5) * w[d]"""
SPECIAL = np.float32([[1, np.nan, 2], [-np.inf] * 3, [-np.inf, 0, 0], [3e38, -3e38, 3e38]])

QUICK = [
    Case("layer-norm", LAYER_NORM, dict(x=normal(5, 1100) + 10, w=normal(1100))),
    Case("down-columns", "y[r, c] = softmax(x[r, c], r)", dict(x=normal(37, 150, dtype="bf16"))),
    Case("log-sum-exp", "y[r] = logsumexp(x[r, c], c, where=c < r)", dict(x=normal(70, 67))),
]
MORE = [
    Case("special-values", SOFTMAX, dict(x=SPECIAL)),
    Case("too-long-for-registers", SOFTMAX, dict(x=normal(2, 40_001))),
    Case("log-softmax", "y[r, c] = x[r, c] - logsumexp(x[r, c], c)", dict(x=normal(3, 64))),
    Case(
        "gradient",
        "dx[r, c] = p[r, c] * (dy[r, c] - sum(p[r, c] * dy[r, c], c))",
        dict(p=normal(9, 77), dy=normal(9, 77, seed=1)),
    ),
    Case(
        "another-name-for-the-row",
        "y[t, d] = x[t, d] * rsqrt(mean(x[t, k] ** 2, k))",
        dict(x=normal(3, 96, dtype="f16")),
    ),
    Case(
        "group-norm",
        """
        centred = x[n, g, c, p] - mean(x[n, g, c, p], c, p)
        y[n, g, c, p] = centred * rsqrt(mean(centred ** 2, c, p))""",
        dict(x=normal(2, 3, 5, 7, dtype="f64")),
    ),
    Case(
        "variance-of-columns",
        "v[c] = mean((x[r, c] - mean(x[r, c], r)) ** 2, r)",
        dict(x=normal(50, 83)),
    ),
    Case(
        "integers",
        "y[r, c] = (c == argmax(x[r, c], c)) + x[r, c] * sum(x[r, c], c) - min(x[r, c], c)",
        dict(x=integers(0, "i8", 6, 300)),
    ),
    Case("one-row", "y[c] = softmax(x[c], c)", dict(x=normal(130))),
    Case("transposed", "y[c, r] = softmax(x[r, c], c)", dict(x=normal(21, 40))),
    Case(
        "quantise",
        "q[n, k]: i4 = round(7 * w[n, k] / max(abs(w[n, k]), k))",
        dict(w=integers(1, "f32", 5, 33, low=-7, high=8)),
    ),
    Case(
        "scattered",
        "cache[slot[t], d] = x[t, d] / sum(abs(x[t, d]), d)",
        dict(cache=normal(6, 20), slot=np.int32([4, 0, 2]), x=normal(3, 20)),
    ),
]


def named(cases, *marks):
    return [pytest.param(case, id=case.name, marks=marks) for case in cases]


@pytest.mark.parametrize("case", named(QUICK + MORE))
def test_cpu(pool, case):
    assert_runs_as("rowwise", pool, case)


@pytest.mark.parametrize("case", named(QUICK) + named(MORE, pytest.mark.long))
@pytest.mark.parametrize("architecture", ["sm_80", pytest.param("sm_90", marks=pytest.mark.long)])
def test_gpu(gpu, architecture, case):
    assert_runs_as("rowwise", gpu(architecture), case)


def test_sizes_may_change(pool):
    space = tp.Space({}, dynamic=["r", "c"])
    for shape in [(3, 50), (1, 1), (0, 4), (4, 0), (40, 1031)]:
        x = normal(*shape)
        assert_close(pool.run(SOFTMAX, dict(x=x), space=space), reference.run(SOFTMAX, dict(x=x)))


def test_a_partitioning_that_cuts_the_row_splits_the_statement(pool):
    case = Case("", SOFTMAX, dict(x=normal(9, 100)))
    assert_runs_as("rowwise", pool, case, partitioning=tp.Partitioning(tp.cubes(r=2), grid=2))
    assert_runs_as("rowwise map", pool, case, partitioning=tp.Partitioning(tp.cubes(c=16)))


def test_an_endless_row_is_split_so_that_it_can_be_stopped(pool):
    plan = pool.explain("y = logsumexp(random(1, i), i=1125899906842624)")
    assert [kernel.family for kernel in plan.kernels] == ["reduce", "reduce"]


def test_streamed_blocks_are_in_the_results_order(pool):
    formula, x = "y[c, r] = softmax(x[r, c], c)", normal(21, 40)
    got = np.full((40, 21), np.nan, np.float32)
    for block in pool.stream(formula, dict(x=x), partitioning=tp.Partitioning(tp.cubes(r=4))):
        got[block.index] = block.array
    assert_same(got, pool.run(formula, dict(x=x)))


def test_a_read_out_of_range_is_reported(pool):
    inputs = dict(table=normal(4, 20), ids=np.int32([1, 4]))
    with fails("OUT_OF_RANGE", "table"):
        pool.run("y[t, d] = softmax(table[ids[t], d], d)", inputs)


@pytest.mark.parametrize("dtype", ["i4", "u2", "f4e2m1"])
@pytest.mark.parametrize("score", ["x[r, c]", "f32(x[r, c]) % 5 - 2", "exp(x[r, c] / 4) * 3"])
def test_rows_of_codes_that_have_a_table(any_pool, dtype, score):
    formula = f"y[r, c] = softmax({score}, c)"
    inputs = dict(x=integers(0, dtype, 5, 19, low=0, high=4))
    assert_close(any_pool.run(formula, inputs), reference.run(formula, inputs))
