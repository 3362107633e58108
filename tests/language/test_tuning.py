"""Tuning, apart from which plan wins, which depends on the clock."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.compare import assert_same
from tests.support.basics import ENDLESS_SUM, MATMUL, MIB, assert_serves, fails, integers, invalid
from tests.support.servers import wait_until

ROW_SUMS = "y[i] = sum(x[i, j], j)"


def cuts(plan):
    return [kernel.partitioning for kernel in plan.kernels]


def test_runs_follow_the_plan_that_it_returns(pool):
    inputs = dict(a=integers(0, "f32", 600, 500), b=pool.put(integers(1, "f32", 500, 90)))
    formula = f"{MATMUL}  # Tuned."
    before = pool.status().memory_used
    plan = pool.tune(formula, inputs, seconds=2, progress=True)
    assert pool.status().memory_used == before
    assert plan == pool.explain(formula, inputs)
    assert_same(pool.run(formula, inputs), inputs["a"] @ inputs["b"].numpy())


def test_no_resident_tensor_changes(pool):
    total = pool.put(integers(0, "f32", 300, 200))
    inputs = dict(total=total, top=total.view((100, 200)), x=integers(1, "f32", 300, 200))
    formula = "total[i, j] += x[i, j]\ny[j] = sum(top[k, j], k)"
    before = total.numpy()
    pool.tune(formula, inputs, seconds=2)
    assert_same(total.numpy(), before)
    assert_same(pool.run(formula, inputs), (before + inputs["x"])[:100].sum(0))


def test_a_stated_partitioning_stays(pool):
    inputs = dict(x=integers(0, "f32", 500, 300))
    cut = tp.Partitioning(tp.cubes(i=1), tp.walk(j=16))
    plan = pool.tune(ROW_SUMS, inputs, partitioning=cut, seconds=5)
    assert plan.kernels[0].partitioning.levels[:2] == cut.levels


def test_the_budget_ends_a_formula_that_is_too_long(pool):
    assert cuts(pool.tune(ENDLESS_SUM, seconds=0.3, timeout=60)) == cuts(pool.explain(ENDLESS_SUM))
    with fails("DEADLINE_EXCEEDED"):
        pool.tune(ENDLESS_SUM, seconds=3600, timeout=0.3)
    assert_serves(pool)


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), 3601, "1"])
def test_a_bad_budget_is_refused(pool, seconds):
    with invalid("seconds"):
        pool.tune("y = 1", seconds=seconds)


def test_it_fails_as_a_run_would(start_server):
    pool = start_server("--memory=8MiB").connect()
    with invalid("x"):
        pool.tune(ROW_SUMS)
    with fails("OUT_OF_RANGE", "x"):
        pool.tune("y[i] = x[at[i]]", dict(x=np.ones(3), at=np.int32([3])))
    with fails("RESOURCE_EXHAUSTED", "memory"):
        pool.tune(f"y[i:{5 * MIB}]: u8 = i")
    wait_until(lambda: pool.status().memory_used == 0, "its memory is free")


def test_it_leaves_an_entry_in_the_cache_only_when_asked(start_server, tmp_path):
    pool = start_server(f"--cache_dir={tmp_path}").connect()
    inputs = dict(x=integers(0, "f32", 4, 3))
    pool.run(ROW_SUMS, inputs)
    assert not (tmp_path / "tuned").exists()
    pool.tune(ROW_SUMS, inputs)
    assert len(list(tmp_path.glob("tuned/*/*"))) == 1


def test_on_a_gpu(gpu):
    pool = gpu("sm_80")
    inputs = dict(x=pool.put(integers(0, "f32", 40, 96)))
    plan = pool.tune(ROW_SUMS, inputs, seconds=4)
    assert plan == pool.explain(ROW_SUMS, inputs)
    assert_same(pool.run(ROW_SUMS, inputs), inputs["x"].numpy().sum(1))
