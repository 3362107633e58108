"""The error of a long sum does not grow with its length, in any main loop or partitioning.

Equal terms are the worst case, since their rounding errors all lean one way. Added in one run, a
million of them are off by 1%.
"""

import math

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MATMUL, normal

TENTH = float(np.float32(0.1))
SUM = 1e-6  # NumPy's pairwise sum of such terms is off by up to 3e-7.
PRODUCT = 1e-5  # A matrix product adds up to 512 terms in a run.

UNCUT = tp.Partitioning()


def tenths(*shape, dtype="f4"):
    return np.full(shape, 0.1, dtype)


@pytest.fixture
def length(request):
    """As long as the device can do in a moment."""
    return 200_000 if "sm_90" in request.node.name else 3_000_000


def assert_family(pool, formula, inputs, family, **options):
    assert [k.family for k in pool.explain(formula, inputs, **options).kernels] == [family]


@pytest.mark.parametrize(
    "cut",
    [
        None,
        UNCUT,
        tp.Partitioning(tp.cubes(), tp.walk(c=16)),
        tp.Partitioning(tp.cubes().across(c=1500), tp.walk(c=64)),
        tp.Partitioning(tp.cubes(r=1).shared_by(1100), tp.walk(c=64)),
        tp.Partitioning(tp.cubes(), tp.walk(c=32), tp.walk(r=1)),
    ],
    ids=["default", "uncut", "short-steps", "split", "streamed", "interleaved"],
)
@pytest.mark.parametrize("layout", ["r, c", "c, r"])
def test_rows_and_columns(each_pool, length, layout, cut):
    scales = np.float32([1, 3, 7])
    x = tenths(3, length) * scales[:, None]
    given = x if layout == "r, c" else x.T.copy()
    got = each_pool.run(f"y[r] = sum(x[{layout}], c)", dict(x=given), partitioning=cut)
    np.testing.assert_allclose(got, x[:, 0].astype("f8") * length, rtol=SUM)


def test_many_short_axes(each_pool):
    x = tenths(40, 41, 42, 7)[..., :3]
    got = each_pool.run("y = sum(x[a, b, c, d], a, b, c, d=3)", dict(x=x.base))
    np.testing.assert_allclose(got, TENTH * x.size, rtol=SUM)


def test_a_dynamic_length(each_pool, length):
    for count in 3, 100, length:
        inputs, space = dict(x=tenths(count), z=tenths(count)), tp.Space({}, dynamic=["i"])
        got = each_pool.run("y = sum(x[i] * z[i], i, where=i > 0)", inputs, space=space)
        np.testing.assert_allclose(got, TENTH**2 * (count - 1), rtol=SUM)


def test_f64(each_pool, length):
    got = each_pool.run("y = sum(x[i], i)", dict(x=tenths(length, dtype="f8")), partitioning=UNCUT)
    np.testing.assert_allclose(got, math.fsum([0.1] * length), rtol=SUM * 2.0**-29)


def test_the_variance_of_values_far_from_zero(each_pool, length):
    x = (3e4 + normal(2, length, dtype="f64") / 4).astype("f4")
    got = each_pool.run("y[r] = mean((x[r, c] - mean(x[r, c], c)) ** 2, c)", dict(x=x))
    np.testing.assert_allclose(got, x.var(1, dtype="f8"), rtol=1e-3)


@pytest.mark.parametrize(("layout", "rows"), [("r, c", 3), ("c, r", 40)])
def test_a_row_that_is_normalised(each_pool, layout, rows):
    count = 60_000 if rows == 3 else 2000
    x = tenths(*((rows, count) if layout == "r, c" else (count, rows)))
    formula = f"y[{layout}] = x[{layout}] / sum(x[{layout}], c)"
    assert_family(each_pool, formula, dict(x=x), "rowwise")
    np.testing.assert_allclose(each_pool.run(formula, dict(x=x)), 1 / count, rtol=SUM)


@pytest.mark.parametrize("special", [[np.inf], [np.inf, -np.inf], [np.nan], [3e38, 3e38]])
def test_infinities_pass_through(each_pool, special):
    x = tenths(20_000)
    x[[1000, 9000][: len(special)]] = special
    with np.errstate(all="ignore"):
        want = x.sum()
    got = each_pool.run("y = sum(x[i], i)", dict(x=x), partitioning=UNCUT)
    np.testing.assert_array_equal(got, want)


PRODUCT_CUTS = {
    "default": None,
    "one-cube": tp.Partitioning(tp.cubes()),
    "short-steps": tp.Partitioning(tp.cubes(), tp.walk(k=8)),
    "split": tp.Partitioning(tp.cubes().across(k=5000), tp.walk(k=8)),
}


@pytest.mark.parametrize("cut", PRODUCT_CUTS)
@pytest.mark.parametrize("rows", [2, 12])
def test_products(each_pool, length, rows, cut):
    depth = length // 4
    a, b = tenths(rows, depth) * np.arange(1, rows + 1, dtype="f4")[:, None], tenths(depth, 12)
    got = each_pool.run(MATMUL, dict(a=a, b=b), partitioning=PRODUCT_CUTS[cut])
    want = np.broadcast_to(a[:, :1].astype("f8") * TENTH * depth, got.shape)
    np.testing.assert_allclose(got, want, rtol=PRODUCT)


@pytest.mark.parametrize("cut", [None, tp.Partitioning(tp.cubes())], ids=["default", "one-cube"])
@pytest.mark.parametrize("rows", [1, 16])
def test_attention(each_pool, length, rows, cut):
    keys = length // 8
    formula = "o[i, e] = sum(softmax(sum(q[i, d] * k[j, d], d), j) * v[j, e], j)"
    k = tenths(keys, 8)
    k[keys // 2 :] = 0.2  # The greatest score comes late, and the sums so far must follow.
    v = tenths(keys, 8) + k
    inputs = dict(q=np.ones((rows, 8), "f4"), k=k, v=v)
    assert_family(each_pool, formula, inputs, "attention", partitioning=cut)
    weights = np.exp(k.sum(1, dtype="f8"))
    want = weights @ v[:, 0].astype("f8") / weights.sum()
    np.testing.assert_allclose(each_pool.run(formula, inputs, partitioning=cut), want, rtol=PRODUCT)


@pytest.mark.parametrize(
    ("architecture", "dtype", "depth"),
    [("sm_80", "f32", 5000), ("sm_80", "bf16", 70_000), ("sm_90", "bf16", 70_000)],
)
def test_a_gpu_gives_the_same_bits_wherever_its_slices_end(gpu, architecture, dtype, depth):
    inputs = dict(a=normal(20, depth, dtype=dtype), b=normal(depth, 40, dtype=dtype))
    formula = "c[m, n]: f32 = sum(a[m, k] * b[k, n], k, where=k < 99 + size(k) - 2000 * (n // 32))"
    cut = tp.Partitioning(tp.cubes(n=32))
    results = [
        gpu(architecture, **settings).run(formula, inputs, partitioning=cut)
        for settings in ({}, dict(clock_khz=1000))
    ]
    assert_close(results[0], reference.run(formula, inputs), 1e-5)
    assert_same(*results)
