"""What the acceptance cases leave out: accuracy, every leaf, large sizes, older processors."""

import itertools
import math

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.cases import CASES
from tests.conformance.compare import assert_close, assert_same, fault
from tests.conformance.reference import DTYPES
from tests.support.basics import MATMUL, integers


def test_acceptance_cases(any_pool):
    assert {case.name: problem for case in CASES if (problem := fault(any_pool, case))} == {}


def test_functions_are_good_to_a_few_units_in_the_last_place(any_pool):
    random = np.random.default_rng(0)
    every_size = random.integers(0, 2**32, 40_000, np.uint32).view(np.float32)
    special = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.7, 88.8, -103, 1e-45]
    x = np.concatenate([every_size, random.uniform(-12, 12, 40_000), special], dtype=np.float32)
    erfc = np.vectorize(math.erfc)
    exact = dict.fromkeys(
        [
            "sqrt",
            "rsqrt",
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log1p",
            "sin",
            "cos",
            "tanh",
            "erf",
        ]
    )
    exact |= {"sigmoid": None, "silu": None, "gelu": lambda v: v * erfc(-v / math.sqrt(2)) / 2}
    formula = ";".join(f"{name}[i] = {name}(x[i])" for name in exact)
    got = any_pool.run(formula, {"x": x}, outputs=list(exact))
    want = reference.run(formula, {"x": x}, outputs=list(exact))
    for name, function in exact.items():
        with np.errstate(all="ignore"):
            right = function(x.astype(np.float64)).astype(np.float32) if function else want[name]
        # Far out in gelu's tail, the rounding of x squared shows.
        rtol, atol = (5e-7, 1e-36) if name != "gelu" else (2e-6, 1e-9)
        np.testing.assert_allclose(got[name], right, rtol, atol, err_msg=name)


def test_operators_at_the_ends_of_their_types(any_pool):
    whole = np.array([0, 1, -1, 2, -7, 31, 32, 63, 64, 2**31, -(2**31), 2**63 - 1, -(2**63)])
    real = np.array(
        [0, 1, -1, 2.5, -7, 2**31, -(2**63), 2**63, np.inf, -np.inf, np.nan], np.float32
    )
    both = ["a[i] // a[j]", "a[i] % a[j]", "minimum(a[i], a[j])", "maximum(a[i], a[j])"]
    only_whole = ["a[i] << a[j]", "a[i] >> a[j]", "a[i] * a[j] - abs(a[j])", "u4(a[i]) + i32(a[j])"]
    only_real = ["i64(a[i]) ^ u32(a[j])", "i32(a[i]) + i2(a[j])", "bool(a[j]) & (a[i] < 0)"]
    for a, expressions in [
        (whole, both + only_whole),
        (whole.astype(np.int32), both + only_whole),
        (real, both + only_real),
    ]:
        names = [f"y{number}" for number in range(len(expressions))]
        formula = ";".join(
            f"{name}[i, j] = {text}" for name, text in zip(names, expressions, strict=True)
        )
        got = any_pool.run(formula, {"a": a}, outputs=names)
        for name, want in reference.run(formula, {"a": a}, outputs=names).items():
            assert_close(got[name], want, 1e-7)


LEAVES = [("f32", "f32"), ("bf16", "bf16"), ("i8", "i8")]


@pytest.mark.parametrize(
    ("types", "left", "right"), list(itertools.product(LEAVES, ["mk", "km"], ["kn", "nk"]))
)
def test_products_that_outgrow_every_stage(any_pool, types, left, right):
    extents = {"m": 421, "n": 659, "k": 3331 if types[0] == "i8" else 1667}
    a = integers(1, types[0], *(extents[axis] for axis in left))
    b = integers(2, types[1], *(extents[axis] for axis in right))
    got = any_pool.run(
        f"c[m, n]: f32 = sum(a[{', '.join(left)}] * b[{', '.join(right)}], k)", {"a": a, "b": b}
    )
    assert_same(
        got,
        np.einsum(f"{left},{right}->mn", a.astype(np.float32), b.astype(np.float32), optimize=True),
    )


@pytest.mark.parametrize(("left", "right"), list(itertools.product(["i8", "u8"], repeat=2)))
def test_byte_products_of_either_sign_are_exact(pool, left, right):
    a, b = (
        integers(1, left, 37, 1001, high=256, low=0),
        integers(2, right, 1001, 50, high=256, low=0),
    )
    assert_same(pool.run(MATMUL, {"a": a, "b": b}), a.astype(np.int64) @ b.astype(np.int64))


def test_byte_products_do_not_wrap_at_32_bits(pool):
    a = np.full((5, 140_000), -128, np.int8)
    assert_same(pool.run(MATMUL, {"a": a, "b": a.T}), np.full((5, 5), 140_000 << 14))


def test_f32_keeps_its_precision_beside_bf16(pool):
    a, b = np.full((20, 64), 1 + 2**-12, np.float32), np.ones((64, 20), DTYPES["bf16"])
    assert_same(pool.run(MATMUL, {"a": a, "b": b}), np.full((20, 20), 64 + 2**-6, np.float32))


@pytest.mark.parametrize("test", ["k < 30", "k < length[m]"])
def test_nan_that_is_left_out_stays_out_of_a_product(pool, test):
    inputs = {
        "a": integers(1, "f32", 20, 40),
        "b": integers(2, "f32", 40, 20),
        "length": integers(3, "i32", 20, low=0, high=31),
    }
    inputs["a"][:, 30:], inputs["b"][30:] = np.inf, np.nan
    formula = f"c[m, n] = sum(a[m, k] * b[k, n], k, where={test})"
    got = pool.run(formula, inputs)
    assert np.isfinite(got).all()
    assert_same(got, reference.run(formula, inputs))


def test_a_sum_of_no_terms_is_0_beside_infinity(pool):
    assert pool.run("y = sum(x[k] * inf, k)", {"x": np.zeros(0, np.float32)}) == 0


def test_short_rows_run_together(any_pool):
    x = integers(0, "f32", 211, 97, 3)
    results = any_pool.run(
        "y[i, j, c] = x[i, j, c] + 1; s[i] = sum(x[i, j, c], j, c); t[j, c] = sum(x[i, j, c], i)",
        {"x": x},
        outputs=["y", "s", "t"],
    )
    assert_same(results["y"], x + 1)
    assert_same(results["s"], x.sum((1, 2)))
    assert_same(results["t"], x.sum(0))


def test_colliding_adds_all_count_across_cubes(pool):
    ids = integers(0, "i32", 300_000, low=0, high=7)
    for dtype in ("f32", "i64", "u4"):
        got = pool.run("bins[ids[t]] += 1", {"bins": np.zeros(7, DTYPES[dtype]), "ids": ids})
        assert_same(got, np.bincount(ids).astype(DTYPES[dtype]))


def test_results_larger_than_the_caches(pool):
    rows = pool.run("y[i, j] = i * 3 + j", space={"i": 4099, "j": 4099})
    assert_same(rows, np.add.outer(np.arange(4099) * 3, np.arange(4099)))


def test_positions_past_32_bits(pool):
    count = 2**32 + 40
    codes = pool.zeros((count,), "u2")
    pool.run("q[size(q, 0) - 1 - 2 * i] = 3", {"q": codes}, space={"i": 20})
    assert pool.run("y = argmax(q[i], i, where=i > 2000000000 * 2)", {"q": codes}) == 2**32 + 1


def test_a_temporary_may_have_more_axes_than_a_tensor(pool):
    axes = [f"a{number}" for number in range(18)]
    formula = (
        f"y = sum(max(k * ({' + '.join(axes)}), k=3), {', '.join(f'{axis}=2' for axis in axes)})"
    )
    assert pool.run(formula) == 18 * 2**18


def test_bounds_shorten_the_walk(pool):
    kernel = pool.explain("y[i:9] = sum(j, j=1000, where=i - 3 < j <= i)").kernels[0]
    assert "Span Bounds" in kernel.source


def test_splits_give_the_same_bits_every_run(pool):
    random = np.random.default_rng(0)
    inputs = {name: pool.put(random.standard_normal((700, 700), np.float32)) for name in "ab"}
    for cubes in (tp.cubes(m=64).across(k=5), tp.cubes(m=64).shared_by(7)):
        cut = tp.Partitioning(cubes, tp.walk(k=32))
        assert len({pool.run(MATMUL, inputs, partitioning=cut).tobytes() for _ in range(10)}) == 1


@pytest.mark.parametrize(
    "formula", [MATMUL, "c[m] = sum(a[m, k] * b[k, 0], k)", "c[k, m] = a[m, k]"]
)
def test_one_kernel_serves_all_sizes_of_stated_dynamic_axes(pool, formula):
    def sources(m, k):
        inputs = {"a": np.empty((m, k), np.float32), "b": np.empty((k, 48), np.float32)}
        return tuple(
            kernel.source
            for kernel in pool.explain(
                formula, inputs, space=tp.Space({}, dynamic=["m", "k"])
            ).kernels
        )

    assert len({sources(m, k) for m in (1, 2, 7, 48, 1000, 5000) for k in (1, 3, 48, 2000)}) == 1


def test_names_never_reach_the_source(pool):
    plan = pool.explain(
        "secret_y[secret_i] = secret_x[secret_i] * secret_s",
        {"secret_x": np.ones(3), "secret_s": 2},
    )
    assert "secret" not in plan.kernels[0].source


@pytest.mark.parametrize(
    "check",
    [
        test_functions_are_good_to_a_few_units_in_the_last_place,
        test_operators_at_the_ends_of_their_types,
        test_short_rows_run_together,
        test_colliding_adds_all_count_across_cubes,
        test_f32_keeps_its_precision_beside_bf16,
        test_a_sum_of_no_terms_is_0_beside_infinity,
        test_names_never_reach_the_source,
    ],
    ids=lambda check: check.__name__,
)
def test_as_on_the_cpu(gpu, check):
    check(gpu("sm_90"))
