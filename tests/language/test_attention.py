"""Attention on the CPU: both main loops, any score, mask and operand, and any cut."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.cases import CASES, Case
from tests.conformance.compare import assert_same
from tests.support.attention import attention, qkv
from tests.support.basics import MIB, fails, integers, normal
from tests.support.fused import assert_runs_as, families


def poisoned(rows):
    """Keys past each head's length are NaN, and the first head has none."""
    inputs = qkv(rows, 300, heads=3) | dict(length=np.int32([0, 131, 300]))
    for head, length in enumerate(inputs["length"]):
        inputs["k"][head, length:] = inputs["v"][head, length:] = np.nan
    return inputs


def variants(rows):
    bias = np.where(normal(rows, 150) > -0.5, normal(rows, 150, seed=3), np.float32(-np.inf))
    bias[0] = -np.inf
    quantised = dict(
        k=integers(0, "i8", 2, 70, 32), v=integers(1, "i4", 2, 70, 32), s=normal(2, 70)
    )
    return [
        Case("window", attention(where="i + 100 < j <= i + 170"), qkv(rows, 330)),
        Case("lengths", attention(where="j < length[h]"), poisoned(rows)),
        Case("bias", attention("dot * 3 + bias[i, j]"), qkv(rows, 150, 64, 64) | dict(bias=bias)),
        Case("bf16", attention(where="i + 3 < j <= i + 140"), qkv(rows, 201, 21, 40, "bf16")),
        Case("f64", attention(), qkv(rows, 140, 5, 3, "f64")),
        Case(
            "quantised",
            attention(key="k[h, j, d] * s[h, j] / 4", value="v[h, j, e] * s[h, j]"),
            qkv(rows, 70, 32) | quantised,
        ),
        Case(
            "one-axis-for-depth-and-width",
            "o[i, d] = 1 + 2 * sum(softmax(sum(q[i, d] * k[j, d], d), j) * k[j, d], j)",
            dict(q=normal(rows, 20), k=normal(45, 20)),
        ),
        Case(
            "many-axes",
            "o[a, i, e, f] = sum(softmax(sum(q[i, a, c, d] * k[p, j, c, d], c, d), p, j)"
            " * v[j, p, e, f], p, j)",
            dict(q=normal(rows, 3, 2, 5), k=normal(3, 21, 2, 5), v=normal(21, 3, 3, 17)),
        ),
    ]


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name.startswith("attention/")][:-1], ids=lambda c: c.name
)
def test_conformance_cases_are_one_kernel(pool, case):
    assert families(pool, case) == ["attention"]


@pytest.mark.parametrize("case", variants(77), ids=lambda case: case.name)
def test_many_rows(pool, case):
    assert_runs_as("attention", pool, case)


@pytest.mark.parametrize("case", variants(5), ids=lambda case: case.name)
def test_few_rows(pool, case):
    assert_runs_as("attention", pool, case)


@pytest.mark.parametrize("rows", [3, 50])
def test_any_cut_is_right_and_repeats_its_bits(pool, rows):
    case = Case("", attention(where="j <= 5 * i + 100"), qkv(rows, 400))
    for cut in [
        tp.Partitioning(tp.cubes(h=1).across(j=5), tp.walk(j=37)),
        tp.Partitioning(tp.cubes(h=1, i=32, e=16).shared_by(5), tp.walk(j=64)),
        tp.Partitioning(tp.cubes(h=2).reversed("h"), tp.walk(j=100), tp.walk(i=13), grid=3),
        tp.Partitioning(),
    ]:
        assert_runs_as("attention", pool, case, partitioning=cut)
        assert_same(*(pool.run(case.formula, case.inputs, partitioning=cut) for _ in range(2)))


def test_bf16_takes_the_leaf_that_a_product_takes(pool):
    inputs = qkv(40, 50, dtype="bf16")
    (product,) = pool.explain("s[h, i, j] = sum(q[h, i, d] * k[h, j, d], d)", inputs).kernels
    assert pool.explain(attention(), inputs).kernels[0].leaf == product.leaf
    plain = tp.Partitioning(tp.cubes(h=1), leaf="fma")
    assert_runs_as("attention", pool, Case("", attention(), inputs), partitioning=plain)


def test_a_partitioning_that_cuts_the_depth_splits_the_statement(pool):
    cut = tp.Partitioning(tp.walk(d=8))
    case = Case("", attention(), qkv(9, 20))
    assert_runs_as("contract rowwise contract", pool, case, partitioning=cut)


def test_sizes_may_change(pool):
    space = tp.Space({}, dynamic=["h", "i", "j", "d", "e"])
    for sizes in [(40, 200, 24, 40), (1, 2, 2, 2), (17, 129, 65, 3)]:
        assert_runs_as(
            "attention", pool, Case("", attention(where="j <= i"), qkv(*sizes)), space=space
        )


def test_one_row_shares_its_keys_among_the_workers(start_server):
    pool = start_server("--threads=4").connect()
    case = Case("", attention(), qkv(1, 5000, heads=1))
    assert pool.explain(case.formula, case.inputs).kernels[0].grid >= 4
    assert_runs_as("attention", pool, case)


def test_scores_take_no_memory(start_server):
    pool = start_server(f"--memory={8 * MIB}").connect()
    q = pool.uniform((4096, 16), 1, -1, 1)
    ones = pool.uniform((4096, 16), 2, 1, 1)
    assert np.allclose(pool.attention(q, q, ones), 1)


def test_pages_beyond_the_length_are_not_read(pool):
    formula = attention(
        where="j < length", key="k[table[j // 8], j % 8, d]", value="k[table[j // 8], j % 8, e]"
    )
    inputs = dict(q=normal(2, 1, 16), k=normal(3, 8, 16), table=np.int32([2, 0, -1]))
    pool.run(formula, inputs | dict(length=16), space=dict(j=24))
    with fails("OUT_OF_RANGE", "k"):
        pool.run(formula, inputs | dict(length=17), space=dict(j=24))
