"""Integers keep their digits, and moved values their bits, on the CPU and on a simulated GPU.

The right values come from Python's exact numbers, and the reference must give them too.
"""

import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.conformance import reference
from tests.support.basics import invalid

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
EDGES = [0, -1, 3, 2**24, 2**24 + 1, -(2**24) - 1, 2**53 + 1, 2**62 - 1, 2**63 - 1, -(2**63)]


def check(pool, formula, inputs, want):
    """Both the server and the reference give `want`, with its type and all its bits."""
    for got in pool.run(formula, inputs), reference.run(formula, inputs):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert got.tobytes() == want.tobytes(), f"got {got}, want {want}"


def all_relations(left, right):
    """An integer with a bit for each relation, from each side."""
    tests = [f"({a} {sign} {b})" for a, b in [(left, right), (right, left)] for sign in RELATIONS]
    return " + ".join(f"{test} * {1 << bit}" for bit, test in enumerate(tests))


def relations_of(left, right):
    tests = [holds(a, b) for a, b in [(left, right), (right, left)] for holds in RELATIONS.values()]
    return sum(test << bit for bit, test in enumerate(tests))


# ---- Comparisons ----


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_integer_tensors_compare_exactly_with_float_tensors(each_pool, dtype):
    x = np.array([*map(float, EDGES), 2.5, -0.0, 1e30, -1e30, np.inf, -np.inf, np.nan])
    x = x.astype(reference.DTYPES[dtype])
    want = np.array([[relations_of(t, float(real)) for real in x] for t in EDGES])
    check(
        each_pool, f"y[i, j] = {all_relations('t[i]', 'x[j]')}", dict(t=np.array(EDGES), x=x), want
    )


@pytest.mark.parametrize("written", ["cut", "-cut"])
def test_integers_compare_with_a_scalar_as_it_was_given(each_pool, written):
    # The float tensor keeps the statement in f32, which holds few of these.
    formula = f"y[i] = where(x[i] == 0, {all_relations('t[i]', written)}, -1)"
    inputs = dict(t=np.array(EDGES), x=np.zeros(len(EDGES), "f4"))
    cuts = [3 - 1e-12, 3.0, 2**24 + 0.5, 2.0**24 + 1, 2.0**53, 2.0**63, -(2.0**63), 1e300]
    for cut in [*cuts, np.inf, np.nan]:
        value = cut if written == "cut" else -cut
        want = np.array([relations_of(t, value) for t in EDGES])
        check(each_pool, formula, inputs | dict(cut=cut), want)


@pytest.mark.parametrize("literal", ["2.999999999999", "16777217.0", "-1e19", "nan"])
def test_integers_compare_with_a_literal_as_it_was_written(pool, literal):
    want = np.array([relations_of(t, float(literal)) for t in EDGES])
    check(pool, f"y[i] = {all_relations('t[i]', literal)}", dict(t=np.array(EDGES)), want)


def test_floats_compare_exactly_with_an_integer_number(each_pool):
    x = np.array([2**24, 2**24 + 2, 2**31, 0.1], "f4")
    for n in 2**24 + 1, 2**31 - 1, 2**31:
        want = np.array([relations_of(float(real), n) for real in x])
        check(each_pool, f"y[i] = {all_relations('x[i]', 'n')}", dict(x=x, n=n), want)
    check(each_pool, "y[i] = x[i] < 16777217", dict(x=x), np.array([True, False, False, True]))


def test_a_float_still_equals_the_literal_that_it_was_stored_from(pool):
    inputs = dict(x=np.float32([0.1, 0.2]), t=np.array([2**40, 2**40]))
    check(pool, "y[i] = x[i] == 0.1 and t[i] / 2 > 0", inputs, np.array([True, False]))


# ---- Integers that become floats ----


@pytest.mark.parametrize("function", ["floor", "ceil", "round"])
def test_an_integer_rounds_to_itself(each_pool, function):
    check(each_pool, f"y[i] = {function}(t[i])", dict(t=np.array(EDGES)), np.array(EDGES))


@pytest.mark.parametrize("dtype", ["i32", "u32", "i64"])
def test_floats_made_of_wide_integers_compute_in_f64(each_pool, dtype):
    t = np.array([2_000_000_011, 2_000_000_003, 2_000_000_040], reference.DTYPES[dtype])
    check(each_pool, "y[i] = t[i] - 2e9", dict(t=t), np.float32([11, 3, 40]))
    check(each_pool, "y[i] = t[i] - mean(t[i], i)", dict(t=t), np.float32([-7, -15, 22]))
    want = np.array([int(n) // 1000 for n in t - 1000])
    check(each_pool, "y[i] = i64(floor((t[i] - 1000) / 1000))", dict(t=t), want)
    side = np.array([90_001, 123_457], t.dtype)
    check(each_pool, "y[i]: i64 = s[i] ** 3", dict(s=side), side.astype("i8") ** 3)


@pytest.mark.parametrize(
    "formula",
    [
        "y[i] = exp(small[i] / 3)",
        "y[i] = exp(small[ids[i]] / 3)",
        "y[i] = where(ids[i] > 0, exp(i / 3), 0)",
        "y[i] = exp(ids[i] * x[i])",
    ],
)
def test_other_statements_stay_in_f32(pool, formula):
    inputs = dict(small=np.ones(4, "i2"), ids=np.arange(4), x=np.ones(4, "f4"))
    assert "f64" not in pool.explain(formula, inputs).kernels[0].source


@pytest.mark.parametrize("mask", ["", ", where=i != 2"])
def test_a_mean_of_integers_does_not_wrap(each_pool, mask):
    t = np.array([2**63 - 1, 2**63 - 5000, 7, 2**62] * 50)
    kept = [int(n) for i, n in enumerate(t) if not mask or i != 2]
    formula = f"y: f64 = mean(t[i], i{mask})"
    for got in each_pool.run(formula, dict(t=t)), reference.run(formula, dict(t=t)):
        np.testing.assert_allclose(got, float(Fraction(sum(kept), len(kept))), rtol=1e-15)


LARGE = 3 << 62


@pytest.mark.parametrize(
    ("formula", "want"),
    [
        ("y[i] = x[i] * {n}", np.float32([LARGE])),
        ("y[i] = x[i] * -{n}", np.float32([-LARGE])),
        ("y[i] = minimum(x[i], {n})", np.float32([1])),
        ("y[i] = x[i] * where(t[i] > 0, {n}, 1)", np.float32([LARGE])),
        ("y[i] = {n} / t[i]", np.float32([LARGE / 3])),
        ("y[i] = pad(x[i + 1], {n}) * x[i]", np.float32([LARGE])),
        ("y[i:1]: f64 = {n}", np.float64([LARGE])),
        ("y[i] = x[i] < {n} and t[i] < {n}", np.array([True])),
        ("y[i] = t[i] * {n}", np.array([1 << 62])),
        ("y[i] = t[i] << 62 == {n}", np.array([True])),
    ],
)
@pytest.mark.parametrize("written", [str(LARGE), "n"])
def test_a_large_number_wraps_only_in_integer_arithmetic(each_pool, formula, written, want):
    inputs = dict(x=np.ones(1, "f4"), t=np.array([3]), n=LARGE)
    check(each_pool, formula.format(n=written), inputs, want)


def test_a_scalar_may_grow_large_between_calls(pool):
    for n in 5, 2**64 - 1, -5:
        check(pool, "y[i] = x[i] * n", dict(x=np.ones(2), n=n), np.full(2, float(n)))


# ---- Moves ----


def every_code(dtype):
    """Every pattern of bits, or for a wide type every pattern of its top 16 with a few more set."""
    size = np.dtype(reference.DTYPES[dtype]).itemsize
    codes = np.arange(1 << min(8 * size, 16), dtype=f"u{size}")
    return (codes << 16 | 1 if size == 4 else codes).view(reference.DTYPES[dtype])


@pytest.mark.parametrize("dtype", ["f8e5m2", "f8e4m3", "f8e8m0", "f16", "bf16", "f32"])
def test_moved_values_keep_their_bits(each_pool, dtype):
    x = every_code(dtype)
    order = np.random.default_rng(0).permutation(len(x))
    check(each_pool, "y[j, i] = x[i, j]", dict(x=x.reshape(16, -1)), x.reshape(16, -1).T)
    # The f64 makes the statement compute in that.
    inputs = dict(x=x, order=order, c=order - 99.5)
    formula = f"y[i]: {dtype} = where(c[i] > 0, {dtype}(x[order[i]]), pad(x[i + 7], 2))"
    padded = np.concatenate([x[7:], np.full(7, 2, x.dtype)])
    check(each_pool, formula, inputs, np.where(order > 99.5, x[order], padded))
    check(each_pool, "x[order[i]] = x[i]", inputs, x[np.argsort(order)])


def test_only_what_is_moved_escapes_saturation(each_pool):
    x = np.array([np.inf, np.inf, -np.inf, 1], reference.DTYPES["f8e5m2"])
    want = np.array([np.inf, 57344, -np.inf, 2], x.dtype)
    check(each_pool, "y[i]: f8e5m2 = where(i % 2 == 0, x[i], 2 * x[i])", dict(x=x), want)
    check(each_pool, "y[i] = f8e5m2(x[i]) * 1", dict(x=x), x.astype("f4"))


# ---- Indices ----


@pytest.mark.parametrize(
    "formula",
    [
        "y[i] = x[mask[i]]",
        "y[i] = pad(x[x[i] < 2])",
        "y[i] = x[i] + x[True]",
        "x[mask[i]] = 0",
        "x[i > 1 and mask[i]] += 1",
    ],
)
def test_a_condition_is_no_index(pool, formula):
    inputs = dict(x=np.float32([5, 6, 7]), mask=np.array([True, False, True]))
    with invalid("a condition is no index", "i64(...)"):
        pool.run(formula, inputs)
    with pytest.raises(reference.InvalidFormula):
        reference.run(formula, inputs)


def test_a_condition_that_is_cast_is_an_index(pool):
    inputs = dict(x=np.float32([5, 6, 7]), mask=np.array([True, False, True]))
    check(pool, "y[i] = x[i64(mask[i])] + x[mask[i] + 1]", inputs, np.float32([13, 11, 13]))
