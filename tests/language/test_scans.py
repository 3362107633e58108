"""Scans agree with the reference on every device, under any partitioning."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.agreement import SLOW_GPU, agrees, families, on_every_device
from tests.support.basics import integers, invalid, normal, sample

ROWS = "y[i, t] = cumsum(x[i, t], t)"
RECURRENCE = "h[i, t] = recurrence(a[i, t], x[i, t], t)"
SPECIAL = np.float32([[1, np.nan, 2, 3], [-np.inf, -np.inf, 0, 1], [1, np.inf, 2, np.inf]])
SCANS = ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"]


def every_scan(term, axis, left="i, t", more=""):
    formula = "\n".join(f"{name}_[{left}] = {name}({term}, {axis}{more})" for name in SCANS)
    return formula, [f"{name}_" for name in SCANS]


@on_every_device
@pytest.mark.parametrize("axis", ["i", "t"])
def test_each_scan_along_each_axis(each_pool, axis):
    formula, outputs = every_scan("x[i, t]", axis, more=", where=(i + t) % 5 != 0")
    x = 1 + normal(37, 300) / 16
    assert agrees(each_pool, formula, outputs, x=x) == ["scan"] * 5


@on_every_device
def test_nan_and_infinities(each_pool):
    agrees(each_pool, *every_scan("x[i, t]", "t"), x=SPECIAL)


@on_every_device
@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (3, 1)])
def test_empty_and_single_axes(each_pool, shape):
    agrees(each_pool, ROWS, x=normal(*shape))


@on_every_device
def test_every_type(each_pool):
    inputs = {f"x_{dtype}": sample(3, 50, dtype=dtype) for dtype in reference.DTYPES}
    scans = ["cumsum", "cummax"]
    lines = [f"y{name}[i, t] = {scans[n % 2]}({name}[i, t], t)" for n, name in enumerate(inputs)]
    agrees(each_pool, "\n".join(lines), [f"y{name}" for name in inputs], **inputs)


@on_every_device
@pytest.mark.parametrize("left", ["i, t", "t, i"])
def test_recurrence(each_pool, left):
    formula = f"h[{left}] = recurrence(sigmoid(a[{left}]), x[{left}], t)"
    assert agrees(each_pool, formula, a=normal(70, 90, seed=1), x=normal(70, 90)) == ["scan"]


def test_a_recurrence_of_integers_wraps(each_pool):
    agrees(each_pool, "h[t] = recurrence(31, x[t], t)", x=integers(0, "u8", 500, low=0, high=256))


def test_a_growing_recurrence_stays_0_until_its_first_term(each_pool):
    x = np.zeros(5000, np.float32)
    x[-3] = 1
    cut = tp.Partitioning(tp.cubes().across(t=5), tp.walk(t=512))
    got = each_pool.run("h[t] = recurrence(2, x[t], t)", dict(x=x), partitioning=cut)
    assert got.tolist() == [0] * 4997 + [1, 2, 4]


def test_the_operand_and_the_epilogue_are_fused(each_pool):
    formula = """
        squares[i, t] = x[i, t] ** 2
        totals[i, t] = cumsum(squares[i, t], t)
        y[i, t]: bf16 = sqrt(totals[i, t] / (t + 1))"""
    assert agrees(each_pool, formula, x=normal(9, 1030)) == ["scan"]


@pytest.mark.parametrize(
    "formula",
    [
        "y[i, t] = cumsum(softmax(x[i, t], t), t)",
        "y[i] = sum(cumsum(x[i, t], t) > 1, t)",
        "y[i, t] = cumsum(cumsum(x[i, t], t), i)",
        "y[i, t] = cumsum(x[i, t], t) / cummax(abs(x[i, t]), t)",
        "y[i, t, r:3] = cumsum(x[i, t], t) * r",
        "y[i, t] = cumsum(x[i, 0], t) + x[i, t]",
        "x[i, t] = cumsum(x[i, t], t)",
        "x[i, 39 - t] = recurrence(0.9, x[i, 39 - t], t=40)",
        "x[i, cumsum(x[i, t] > 0, t) - 1] = where(x[i, t] > 0, x[i, t])",
    ],
)
def test_scans_among_other_things(each_pool, formula):
    agrees(each_pool, formula, x=normal(20, 40))


@pytest.mark.parametrize(
    "value",
    [
        "sum(x[b, j], j, where=j <= i)",
        "mean(x[b, j], j, where=j < i)",
        "max(x[b, j], j, where=j >= i and x[b, j] < 1)",
        "logsumexp(x[b, j], j, where=i < j)",
        "prod(1 + x[b, j] / 9, j, where=j < ends[i])",
        "any(x[b, j] > 2, j, where=j >= ends[i])",
    ],
)
def test_a_reduction_over_a_prefix_is_a_scan(each_pool, value):
    inputs = dict(x=normal(3, 70), ends=integers(0, "i64", 70, low=-9, high=80))
    found = agrees(each_pool, f"y[b, i:70] = {value}", **inputs)
    assert "scan" in found
    assert "reduce" not in found


def test_a_running_sum_is_one_kernel_however_it_is_written(pool):
    inputs = dict(x=normal(1000), z=normal(1000))
    assert families(pool, "y[i] = z[i] + sum(x[j], j, where=j <= i)", inputs) == ["scan"]


@on_every_device
@pytest.mark.parametrize("axes", ["i, t", "t, i"])
@pytest.mark.parametrize(
    "cut",
    [
        tp.Partitioning(),
        tp.Partitioning(tp.cubes(i=3).across(t=4), tp.walk(t=20)),
        tp.Partitioning(tp.cubes(i=16).shared_by(5), tp.walk(t=33), tp.walk(i=4)),
        tp.Partitioning(tp.cubes(i=2).reversed("i"), tp.walk(t=7), grid=3),
    ],
)
def test_stated_partitionings(each_pool, axes, cut):
    shape = (21, 150) if axes == "i, t" else (150, 21)
    inputs = dict(a=normal(*shape, seed=1) / 2, x=normal(*shape))
    agrees(each_pool, RECURRENCE.replace("i, t", axes), options=dict(partitioning=cut), **inputs)


def test_one_long_row_is_shared_out_and_stays_accurate(each_pool):
    x = np.full(1 << 20, 0.1, np.float32)
    formula = "y[t] = cumsum(x[t], t)"
    assert ".across(t=" in str(each_pool.explain(formula, dict(x=x)).kernels[0].partitioning)
    got = each_pool.run(formula, dict(x=x))
    np.testing.assert_allclose(got, np.cumsum(x, dtype=np.float64), rtol=2e-6)
    assert_same(each_pool.run(formula, dict(x=x)), got)


@pytest.mark.parametrize("name", ["cumsum", "logcumsumexp"])
def test_long_columns_stay_accurate(pool, name):
    x = np.full((1 << 19, 16), 0.1, np.float32)
    formula = f"y[t, i] = {name}(x[t, i], t)"
    want = reference.run(formula, dict(x=x[:, :1].astype(np.float64)))
    np.testing.assert_allclose(pool.run(formula, dict(x=x))[:, :1], want, rtol=3e-6)


def test_any_instruction_set(any_pool):
    agrees(any_pool, *every_scan("x[i, t]", "t"), x=1 + normal(5, 77) / 8)


@pytest.mark.parametrize("splits", [1, 3])
def test_slices_change_no_bits(gpu, splits):
    inputs = dict(x=normal(2, 60_000))
    cut = tp.Partitioning(tp.cubes(i=1).across(t=splits), tp.walk(t=4096))
    pool = gpu("sm_90", **SLOW_GPU)
    assert "kCarries = true" in pool.explain(ROWS, inputs, partitioning=cut).kernels[0].source
    got = pool.run(ROWS, inputs, partitioning=cut)
    assert_close(got, reference.run(ROWS, inputs))
    assert_same(got, gpu("sm_90").run(ROWS, inputs, partitioning=cut))


def test_a_split_scan_streams_each_element_once(each_pool):
    x = normal(3, 5000)
    cut = tp.Partitioning(tp.cubes(i=2).across(t=3), tp.walk(t=512))
    got = np.zeros_like(x)
    for tile in each_pool.stream(ROWS, dict(x=x), partitioning=cut):
        got[tile.index] += tile.array
    assert_close(got, reference.run(ROWS, dict(x=x)))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("cumsum(x[i, t], i, t)", "cumsum takes one axis"),
        ("cumsum(x[i, t])", "then distinct axes"),
        ("recurrence(x[i, t], t)", "recurrence(a, b, axis)"),
    ],
)
def test_mistakes(pool, value, words):
    with invalid(words):
        pool.run(f"y[i, t] = {value}", dict(x=normal(2, 3)))
