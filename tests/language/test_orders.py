"""Sorts, top-k, selection and compaction agree with the reference on every device."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.agreement import SLOW_GPU, agrees, families, on_every_device
from tests.support.basics import integers, invalid, normal, sample

BOTH = ["v", "p"]


def both(left, arguments):
    return f"v[{left}] = sort({arguments})\np[{left}] = argsort({arguments})"


def awkward(*shape, dtype="f32"):
    """With many ties, NaNs of both signs, infinities and zeros of both signs."""
    x = np.round(normal(*shape, dtype="f64") * 8) / 8
    special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    chosen = np.random.default_rng(1).integers(0, 100, shape)
    return np.where(chosen < 6, np.take(special, chosen % 6), x).astype(reference.DTYPES[dtype])


def is_exact(pool, formula, options=None, **inputs):
    got = pool.run(formula, inputs, outputs=BOTH, **options or {})
    want = reference.run(formula, inputs, outputs=BOTH)
    for name in BOTH:
        assert_same(got[name], want[name])
    is_number = want["v"] == want["v"]
    assert got["v"][is_number].tobytes() == want["v"][is_number].tobytes()


@on_every_device
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("rows", "length"), [(9, 37), (2, 1500), (2, 9001)])
def test_sorts_are_stable_and_nan_is_greatest(each_pool, rows, length, descending):
    formula = both("i, j", f"x[i, j], j, descending={descending}")
    is_exact(each_pool, formula, x=awkward(rows, length))


@on_every_device
@pytest.mark.parametrize("dtype", reference.DTYPES)
def test_every_type(each_pool, dtype):
    is_exact(each_pool, both("i, j", "x[i, j], j"), x=sample(3, 70, dtype=dtype))


@pytest.mark.parametrize("dtype", ["f64", "bf16", "f16", "i64", "u32", "i32", "i8", "bool"])
def test_long_rows_of_each_width(each_pool, dtype):
    x = sample(5000, dtype=dtype)
    if dtype in ("i64", "u32", "i32"):
        x[:4] = [np.iinfo(x.dtype).max, np.iinfo(x.dtype).min] * 2
    is_exact(each_pool, both("j", "x[j], j, descending=True, where=j % 7 != 5"), x=x)


@on_every_device
@pytest.mark.parametrize(("length", "k"), [(20_000, 10), (300, 1), (5, 9), (9000, 3000)])
def test_top_k(each_pool, length, k):
    formula = both(f"i, r:{k}", "x[i, j], j, at=r, descending=True, where=j >= i")
    is_exact(each_pool, formula, x=awkward(3, length))


@pytest.mark.parametrize("step", [1, 0, -1])
def test_top_k_of_rows_that_are_in_order(each_pool, step):
    x = (step * np.arange(12_000)).astype(np.float64)
    is_exact(each_pool, both("r:100", "x[j], j, at=r"), x=x)


def test_values_and_coordinates_come_from_one_kernel(each_pool):
    formula = both("i, r:10", "x[i, j], j, at=r")
    assert families(each_pool, formula, dict(x=normal(8, 999)), outputs=BOTH) == ["order"]


def test_k_may_be_a_scalar(each_pool):
    for k in (0, 1, 7, 60):
        is_exact(each_pool, both("i, r:k", "x[i, j], j, at=r"), x=awkward(3, 50), k=k)


@on_every_device
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_one_rank_of_long_rows(each_pool, dtype):
    ranks = np.int64([0, 2500, 4000, 5999, 6000, -1])
    formula = both("i", "x[i, j], j, at=ranks[i], where=j != i - 2")
    is_exact(each_pool, formula, x=awkward(6, 6000, dtype=dtype), ranks=ranks)


@pytest.mark.parametrize("length", [51, 7001])
def test_medians_and_quantiles(each_pool, length):
    x = integers(0, "i16", length, low=-300, high=300)
    is_exact(each_pool, both("()", "x[j], j, at=size(x, 0) // 2"), x=x)
    is_exact(each_pool, both("q:3", "x[j], j, at=(q + 1) * size(x, 0) // 4"), x=x)


@on_every_device
@pytest.mark.parametrize("descending", [False, True])
def test_compaction_is_a_scan(each_pool, descending):
    formula = both("i, r:6000", f"j, j, where=x[i, j] > 0, at=r, descending={descending}")
    inputs = dict(x=normal(2, 6000))
    assert "order" not in agrees(each_pool, formula, BOTH, **inputs)


@on_every_device
@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (3, 1)])
def test_empty_and_single_axes(each_pool, shape):
    is_exact(each_pool, both("i, j", "x[i, j], j"), x=normal(*shape))
    is_exact(each_pool, both("i, r:2", "x[i, j], j, at=r, descending=True"), x=normal(*shape))


@pytest.mark.parametrize(
    "formula",
    [
        "y[i, j] = sort(x[i, j], i)",
        "y[i, j] = argsort(argsort(x[i, j], j), j)",
        "y[i] = mean(sort(x[i, j], j, at=r, descending=True), r=5)",
        "y[i, r:4] = x[i, argsort(abs(x[i, j]), j, at=r)]",
        "y[i, r:4] = argsort(softmax(x[i, j], j), j, at=3 - r)",
        "y[i] = sort(x[i, j], j, at=sum(x[i, j] > 0, j) // 2, where=x[i, j] > 0)",
        "y[i, j] = cumsum(sort(x[i, j], j), j)",
        "y[i, j] = x[i, j] >= sort(x[i, j], j, at=2, descending=True)",
        "x[i, j] = sort(x[i, j], j)",
        "x[i, argsort(x[i, j], j)] = j",
    ],
)
def test_sorts_among_other_things(each_pool, formula):
    agrees(each_pool, formula, x=normal(20, 40))


def test_a_view_and_a_length_that_changes(each_pool):
    for length in (3, 70, 4097, 9000):
        options = dict(space=tp.Space({}, dynamic=["j"]))
        is_exact(each_pool, both("j", "x[j], j"), options, x=awkward(length, 2)[:, 1])


@on_every_device
@pytest.mark.parametrize(
    "cut",
    [
        tp.Partitioning(),
        tp.Partitioning(tp.cubes(i=3).across(j=4), tp.walk(j=20)),
        tp.Partitioning(tp.cubes(i=2, r=4).shared_by(5), tp.walk(j=33), tp.walk(i=1)),
        tp.Partitioning(tp.cubes(i=1).across(j=40), tp.walk(j=7), grid=3),
    ],
)
def test_stated_partitionings(each_pool, cut):
    formula = "p[i, r:10] = argsort(x[i, j], j, at=r)"
    agrees(each_pool, formula, options=dict(partitioning=cut), x=awkward(5, 500))


def test_any_instruction_set(any_pool):
    is_exact(any_pool, both("i, r:20", "x[i, j], j, at=r"), x=awkward(3, 333))
    is_exact(any_pool, both("j", "x[j], j"), x=awkward(5000))


def test_entries_carry_between_slices(gpu):
    formula, inputs = both("i, r:30", "x[i, j], j, at=r"), dict(x=awkward(8, 30_000))
    pool = gpu("sm_90", **SLOW_GPU)
    assert "kCarries = true" in pool.explain(formula, inputs).kernels[0].source
    is_exact(pool, formula, **inputs)


def test_at_and_descending_are_axes_elsewhere(pool):
    assert pool.run("y = sum(at + descending, at=3, descending=2)") == 9


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("sort(x[i, j], i, j)", "sort takes one axis"),
        ("sort(x[i, j], j, at=j + 1)", "at= cannot read j"),
        ("sort(x[i, j], j, at=0.5)", "must be an integer"),
        ("argsort(x[i, j], j, descending=1)", "True or False"),
        ("argsort(x[i, j], j, at=1, at=2)", "at most one each"),
    ],
)
def test_mistakes(pool, value, words):
    with invalid(words):
        pool.run(f"y[i, j] = {value}", dict(x=normal(2, 3)))


@pytest.mark.parametrize("ranks", [1, 4])
def test_top_k_of_rows_shorter_than_a_line(any_pool, ranks):
    formula = both(f"i, r:{ranks}", "x[i, j], j, at=r, descending=True")
    for length in range(ranks, 36):
        is_exact(any_pool, formula, dict(space=tp.Space(dynamic=["j"])), x=normal(5, length))
