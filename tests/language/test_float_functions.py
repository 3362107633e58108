"""How far each float function is from the truth, in units in the last place (ulps)."""

import numpy as np
import pytest

from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.agreement import agrees, on_every_device
from tests.support.basics import integers, invalid, normal, sample

# The bounds that docs/formulas.md states for f32.
MOST_ULPS = dict.fromkeys(["tan", "asin", "acos", "atan", "sinh", "cosh", "log10"], 4)
MOST_ULPS |= dict.fromkeys(["asinh", "acosh", "atanh", "erfinv", "softplus"], 5)
MOST_ULPS |= dict(erfc=8, lgamma=6, trunc=0, sign=0)
OF_TWO = {"atan2(x[i], z[i])": 4, "hypot(x[i], z[i])": 3, "copysign(x[i], z[i])": 0}
OF_TWO |= {"x[i] ** z[i]": 4, "x[i] ** 0.5": 1, "x[i] ** -0.5": 2, "x[i] ** 8": 7, "x[i] ** -8": 15}
SPECIAL = [0, np.inf, np.nan, 1, 2, 3, 0.5, 1e-42, 88.9, 3e38, 1 - 2**-24, 1 + 2**-23, 10, 1000]


def spread(count, seed=0, dtype=np.float32):
    """Numbers of every size, many of moderate size, and the special ones."""
    rng = np.random.default_rng(seed)
    sizes = [
        2 ** rng.uniform(-126, 127, count),
        rng.uniform(0, 1, count),
        rng.uniform(0, 12, count),
    ]
    sizes += [1 - 2 ** rng.uniform(-24, -1, count), 2 ** rng.uniform(-8, 7, count)]
    signed = np.concatenate(sizes) * rng.choice([-1, 1], 5 * count)
    return np.concatenate([signed, SPECIAL, np.negative(SPECIAL)]).astype(dtype)


def ulps(got, want, least=0):
    """`want` is in f64. Results under `least` count as that large."""
    with np.errstate(all="ignore"):
        rounded = want.astype(got.dtype)
        unit = np.spacing(np.maximum(np.abs(rounded), least).astype(got.dtype))
        is_same = (got == rounded) | (np.isnan(got) & np.isnan(want))
        return np.where(is_same, 0, np.nan_to_num(np.abs(got - want) / unit, nan=np.inf))


def errors(pool, values, **inputs):
    """The most that each of `values` is off, and where."""
    formula = "\n".join(f"y{n}[i] = {value}" for n, value in enumerate(values))
    outputs = [f"y{n}" for n in range(len(values))]
    got = pool.run(formula, inputs, outputs=outputs)
    wide = {name: array.astype(np.float64) for name, array in inputs.items()}
    want = reference.run(formula, wide, outputs=outputs)
    for name, value in zip(outputs, values, strict=True):
        # Below 0 lgamma is a difference, and its error is that of the terms.
        least = np.where(inputs["x"] < 0, 8, 0) if value.startswith("lgamma") else 0
        off = ulps(got[name], want[name], least)
        is_zero = (want[name] == 0) & (got[name] == 0)
        assert (np.signbit(got[name]) == np.signbit(want[name]))[is_zero].all(), value
        yield value, off.max(), {name: array[off.argmax()] for name, array in inputs.items()}


def assert_within(pool, bounds, **inputs):
    found = errors(pool, list(bounds), **inputs)
    assert [(value, off, at) for value, off, at in found if off > bounds[value]] == []


def pairs(count, dtype=np.float32):
    special = np.concatenate([SPECIAL, np.negative(SPECIAL)])
    x, z = (grid.ravel() for grid in np.meshgrid(special, special))
    return dict(
        x=np.concatenate([spread(count), x]).astype(dtype),
        z=np.concatenate([np.random.default_rng(2).permutation(spread(count, 1)), z]).astype(dtype),
    )


def test_on_the_cpu(any_pool):
    assert_within(any_pool, {f"{f}(x[i])": most for f, most in MOST_ULPS.items()}, x=spread(20_000))
    assert_within(any_pool, OF_TWO, **pairs(20_000))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_on_a_gpu(gpu, architecture):
    pool = gpu(architecture)
    assert_within(pool, {f"{f}(x[i])": most for f, most in MOST_ULPS.items()}, x=spread(500))
    assert_within(pool, OF_TWO, **pairs(500))


def test_in_f64(each_pool):
    x = np.concatenate([spread(200, dtype=np.float64), 1 - 2.0 ** -np.arange(10, 54)])
    # Python's own lgamma is no closer than that, near its zeros.
    bounds = {f"{f}(x[i])": 16 for f in MOST_ULPS if f != "lgamma"}
    assert_within(each_pool, bounds, x=x)
    assert_within(each_pool, dict.fromkeys(OF_TWO, 16), **pairs(200, np.float64))
    agrees(each_pool, "y[i] = lgamma(x[i])", x=normal(99, dtype="f64") * 9)


def test_numbers_that_are_the_same_in_every_lane(each_pool):
    value = " + ".join(f"{name}(s)" for name in MOST_ULPS if name != "acosh")
    formula = f"y[i] = x[i] + {value} + acosh(1 + s) + atan2(s, 2) + hypot(s, 2) + s ** s"
    agrees(each_pool, formula, x=normal(9), s=0.375)


def test_functions_in_an_extent(pool):
    assert pool.run("y[i:i64(hypot(3, 4) + erfinv(0.9) + popcount(7))] = i").shape == (9,)


@on_every_device
@pytest.mark.parametrize("dtype", ["f32", "bf16", "i64", "i8", "bool"])
def test_tests_signs_and_roundings(each_pool, dtype):
    x = sample(40, dtype=dtype)
    if dtype in reference.FLOATS:
        x[:5] = [np.nan, np.inf, -np.inf, 0, -0.0]
    names = ["isnan", "isinf", "isfinite", "sign", "trunc"]
    formula = "\n".join(f"{name}_[i] = {name}(x[i])" for name in names)
    agrees(each_pool, formula, [f"{name}_" for name in names], x=x)


@pytest.mark.parametrize("dtype", ["i64", "i32", "u32", "u8"])
def test_popcount_counts_the_magnitude(each_pool, dtype):
    x = sample(50, dtype=dtype)
    x[:2] = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    assert_same(each_pool.run("y[i] = popcount(x[i])", dict(x=x)), np.int64(np.bitwise_count(x)))


@on_every_device
@pytest.mark.parametrize("dtype", ["f64", "f32", "bf16", "i64", "i32", "i8", "u4", "bool"])
def test_colliding_maxima_and_minima_all_count(each_pool, dtype):
    x, groups = sample(600, dtype=dtype), integers(0, "i32", 600, low=0, high=9)
    if dtype in reference.FLOATS:
        x[7] = np.nan
    formula = """
        high[g[i]] = maximum(high[g[i]], x[i])
        low[g[i]] = where(i % 3 > 0, minimum(x[i], low[g[i]]))"""
    inputs = dict(x=x, g=groups, high=x[:10].copy(), low=x[10:20].copy())
    agrees(each_pool, formula, ["high", "low"], **inputs)
    want = reference.widen(inputs["high"]).number
    with np.errstate(invalid="ignore"):
        np.maximum.at(want, groups, reference.widen(x).number)
    assert_same(
        reference.widen(each_pool.run(formula, inputs, outputs=["high"])["high"]).number, want
    )


@pytest.mark.parametrize(
    "formula",
    ["y[i:9] -= x[i] * 2", "y[g[i]] -= x[i]", "y[g[i]] -= where(x[i] > 0, x[i] > 1)", "y[0] -= 3"],
)
def test_subtracting_from_a_tensor(each_pool, formula):
    agrees(each_pool, formula, x=normal(99), g=integers(0, "i32", 99, low=0), y=normal(9))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y[i] = atan2(x[i])", "atan2 takes 2 arguments, not 1"),
        ("y[i] = popcount(x[i])", "must be an integer"),
        ("y -= 1", "-= needs indices"),
    ],
)
def test_mistakes(pool, formula, words):
    with invalid(words):
        pool.run(formula, dict(x=normal(3)))
