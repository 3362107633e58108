"""What only products on sm_90 do: clusters, planes that alternate, and epilogues left to TMA."""

import math

import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close
from tests.support import counts
from tests.support.basics import integers

LONG = pytest.mark.long
DOT = "sum(a[m, k] * b[n, k], k)"


def operands(m, n, k, **more):
    shapes = dict(a=(m, k), b=(n, k), **more)
    return {name: integers(i, "bf16", *shape) for i, (name, shape) in enumerate(shapes.items())}


def check(pool, formula, inputs, cut=None, bound=0):
    options = dict(partitioning=cut, space=tp.Space({}, dynamic=[]))
    assert_close(pool.run(formula, inputs, **options), reference.run(formula, inputs), bound)
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    return kernel


@pytest.mark.parametrize(
    ("cubes", "walk"),
    [
        (tp.cubes(m=128, n=64), tp.walk(m=64, k=64).stages(2)),
        (tp.cubes(m=64, n=128).across(k=2), tp.walk(n=64, k=64).stages(3)),
        pytest.param(tp.cubes(m=128, n=50).reversed("m"), tp.walk(m=64, k=32), marks=LONG),
        pytest.param(tp.cubes(m=128, n=64).shared_by(5), tp.walk(m=64, k=64), marks=LONG),
    ],
    ids=repr,
)
@pytest.mark.parametrize("slow", [False, pytest.param(True, marks=LONG)])
def test_a_cube_of_two_blocks_is_a_cluster(gpu, cubes, walk, slow):
    """The last cube's second block lies outside, and still does its part of the loads."""
    pool = gpu("sm_90", **({"clock_khz": 100} if slow else {}))
    cut = tp.Partitioning(cubes, walk, leaf="wgmma", grid=None if "shared_by" in repr(cubes) else 2)
    kernel = check(pool, f"c[m, n]: f32 = {DOT}", operands(136, 168, 328), cut)
    assert "kMembers = 2;" in kernel.source


def test_default_clusters_can_be_stated(gpu):
    pool, inputs = gpu("sm_90", multiprocessors=2), operands(500, 500, 136)
    chosen = check(pool, f"c[m, n] = {DOT}", inputs)
    assert "kMembers = 2;" in chosen.source
    assert "kMembers = 2;" in check(pool, f"c[m, n] = {DOT}", inputs, chosen.partitioning).source


@pytest.mark.parametrize(("rows", "activation"), [(380, "gelu"), (500, "silu")])
def test_a_long_epilogue_overlaps_the_next_tile(gpu, rows, activation):
    formula = f"c[m, n] = {activation}({DOT} * 0.02 + bias[n]) + r[m, n]"
    inputs = operands(rows, 384, 136, bias=(384,), r=(rows, 384))
    kernel = check(gpu("sm_90", multiprocessors=2), formula, inputs, bound=None)
    assert "kAlternates = true" in kernel.source
    assert "void Prefetch(" in kernel.source
    assert ("kStoresByTma = true" in kernel.source) == (activation == "gelu")


def test_a_result_with_a_bias_leaves_by_tma(gpu):
    formula = f"c[m, n] = relu({DOT} + bias[n])"
    kernel = check(gpu("sm_90", multiprocessors=2), formula, operands(250, 264, 72, bias=(264,)))
    assert "kStoresByTma = true" in kernel.source


def test_a_residual_may_start_anywhere(gpu):
    pool, inputs = gpu("sm_90", multiprocessors=2), operands(250, 256, 72, wide=(250, 259))
    kernel = check(pool, f"c[m, n] = {DOT} + wide[m, n + 1]", inputs)
    assert "kStoresByTma = true" in kernel.source


def test_a_merge_has_more_blocks_than_the_product_has_tiles():
    cut = tp.Partitioning(tp.cubes(m=128, n=128).across(k=4), leaf="wgmma")
    inputs = operands(128, 128, 512)
    with counts.counting("sm_90") as counter:
        _, merge = counter.count(f"c[m, n] = {DOT}", inputs, partitioning=cut)
    assert math.prod(merge["grid"]) >= 4
