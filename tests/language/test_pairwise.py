"""Reductions of functions of dots store no scores, and agree with the reference on every device."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close
from tests.support.agreement import SLOW_GPU, agrees, on_every_device
from tests.support.basics import MIB, integers, normal

DOT = "sum(a[i, d] * b[j, d], d)"
DISTANCE = "sum((a[i, d] - b[j, d]) ** 2, d)"
GRADIENTS = ["dq", "dk", "dv"]


def points(rows=70, keys=300, depth=24, dtype="f32"):
    return dict(a=normal(rows, depth, dtype=dtype), b=normal(keys, depth, dtype=dtype, seed=1))


def grid_points(rows=70, keys=300, depth=24, dtype="f32"):
    """Their dots are exact, so many are equal."""
    return dict(a=integers(0, dtype, rows, depth), b=integers(1, dtype, keys, depth))


def gradient(mask="j <= i", keep="1"):
    """Of attention in which each key head g serves the query heads h."""
    return f"""
        s = sum(q[g, h, i, d] * k[g, j, d], d) * 0.3
        lse[g, h, i] = logsumexp(s, j, where={mask})
        p = exp(s - lse[g, h, i])
        o[g, h, i, e] = sum(p * {keep} * v[g, j, e], j, where={mask})
        delta[g, h, i]: f32 = sum(do[g, h, i, e] * o[g, h, i, e], e)
        ds = p * ({keep} * sum(do[g, h, i, e] * v[g, j, e], e) - delta[g, h, i]) * 0.3
        dq[g, h, i, d] = sum(ds * k[g, j, d], j, where={mask})
        dk[g, j, d] = sum(ds * q[g, h, i, d], h, i, where={mask})
        dv[g, j, e] = sum(p * {keep} * do[g, h, i, e], h, i, where={mask})
    """.replace("lse[g, h, i] =", "lse[g, h, i]: f32 =")


def heads(tokens=140, depth=8, dtype="f32", groups=2, sharing=2):
    wide, narrow = (groups, sharing, tokens, depth), (groups, tokens, depth)
    shapes = dict(q=wide, do=wide, k=narrow, v=narrow)
    return {n: normal(*shape, dtype=dtype, seed=i) for i, (n, shape) in enumerate(shapes.items())}


@on_every_device
@pytest.mark.parametrize(
    "value",
    [
        f"argmin({DISTANCE}, j)",
        f"max({DOT} - j / 8, j, where=j < 4 * i)",
        f"logsumexp({DOT} / 8, j, where=j >= i)",
        f"sum(exp(-{DISTANCE} / 300), j)",
        "min(sum(abs(b[j, d] - a[i, d]), d), j)",
        f"sum(1, j, where={DISTANCE} < 300)",
        f"argmax({DOT} / sqrt(sum(b[j, d] ** 2, d) + 1), j)",
    ],
)
def test_a_total_for_each_row(each_pool, value):
    assert agrees(each_pool, f"y[i] = {value}", **grid_points())[-1] == "pairwise"


@on_every_device
@pytest.mark.parametrize("dtype", ["f32", "bf16", "f64"])
@pytest.mark.parametrize(
    ("key", "k"), [(f"{DOT}, j, descending=True", 10), (f"{DISTANCE}, j, where=j < 3 * i", 40)]
)
def test_top_k_stores_no_scores(each_pool, dtype, key, k):
    formula = f"v[i, r:{k}]: f32 = sort({key}, at=r)\np[i, r:{k}] = argsort({key}, at=r)"
    found = agrees(each_pool, formula, ["v", "p"], **grid_points(dtype=dtype))
    assert [family for family in found if family != "map"] == ["pairwise"]


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("root", ["", "sqrt"])
def test_a_screened_search_loses_no_neighbour(pool, dtype, root):
    """The product that screens distances cancels, overflows and underflows where they do not."""
    key = f"{root}({DISTANCE}), j, at=r, where=j != i"
    formula = f"v[i, r:4] = sort({key})\np[i, r:4] = argsort({key})"
    a, b = grid_points(rows=19, keys=9001, depth=37, dtype=dtype).values()
    plan = pool.explain(formula, dict(a=a, b=b), outputs=["v", "p"])
    assert "ScreenLeaf" in plan.kernels[0].source
    b[5, 3], b[6, 0], a[2, 1] = np.nan, np.inf, np.nan
    for offset, scale in [(0, 1), (2.0**20, 1), (2.0**20, 2.0**45), (0, 2.0**-60)]:
        agrees(pool, formula, ["v", "p"], a=(a + offset) * scale, b=(b + offset) * scale)


@pytest.mark.parametrize(
    "key",
    [
        f"{DISTANCE}, j, descending=True",
        f"-{DISTANCE}, j",
        f"{DISTANCE}, j, where={DISTANCE} > 500",
    ],
)
def test_only_the_nearest_are_screened(pool, key):
    agrees(pool, f"p[i, r:4] = argsort({key}, at=r)", **grid_points(rows=19, keys=9001, depth=37))


def test_scores_that_are_a_statement_of_their_own(each_pool):
    formula = f"""
        squares[i, j] = {DISTANCE}
        far[i, j] = sqrt(squares[i, j])
        v[i, r:5] = sort(far[i, j], j, at=r)
        p[i, r:5] = argsort(far[i, j], j, at=r)"""
    assert agrees(each_pool, formula, ["v", "p"], **grid_points()) == ["pairwise"]


@on_every_device
def test_nan_and_infinite_scores(each_pool):
    inputs = grid_points()
    inputs["b"][[5, 77], 0], inputs["b"][9, 1], inputs["a"][3, 2] = np.nan, np.inf, np.nan
    formula = f"""
        top[i, r:4] = argsort({DOT}, j, at=r, descending=True)
        near[i] = argmin({DISTANCE}, j, where=j > 5)
        total[i] = logsumexp({DOT}, j, where=j != 5 and j != 77)"""
    agrees(each_pool, formula, ["top", "near", "total"], **inputs)


@on_every_device
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_causal_attentions_gradient(each_pool, dtype):
    found = agrees(each_pool, gradient(), GRADIENTS, **heads(dtype=dtype))
    assert found.count("pairwise") in (4, 5)  # Most devices join the keys' and values'.


@pytest.mark.parametrize("tokens", [3, 140])
@pytest.mark.parametrize("order", [1, -1])
def test_attention_gives_its_log_sum_exp(pool, tokens, order):
    lines = [
        f"o[i, e] = sum(softmax({DOT}, j, where=j < 9 * i) * b[j, e], j)",
        f"lse[i] = logsumexp({DOT}, j, where=j < 9 * i)",
    ]
    found = agrees(pool, "\n".join(lines[::order]), ["o", "lse"], **points(tokens))
    assert tokens < 12 or found == ["attention"]


def test_the_keys_and_the_values_gradients_share_their_scores(pool):
    plan = pool.explain(gradient(), heads(), outputs=["dk", "dv"])
    assert plan.kernels[-1].lines[-2:] == (9, 10)


def test_windowed_attentions_gradient_with_dropout(each_pool):
    keep = "where(random(7, ((g * 2 + h) * 140 + i) * 140 + j) < 0.9, 1 / 0.9, 0)"
    found = agrees(each_pool, gradient("i - 50 < j <= i", keep), GRADIENTS, **heads())
    assert found.count("pairwise") in (4, 5)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_sixteen_bit_gradients_use_tensor_cores(gpu, architecture):
    plan = gpu(architecture).explain(gradient(), heads(1024, 64, "bf16"), outputs=GRADIENTS)
    log_sum, *weighing = (kernel for kernel in plan.kernels if kernel.family == "pairwise")
    assert log_sum.leaf == "mma"
    assert {kernel.leaf for kernel in weighing} == {"wgmma" if architecture == "sm_90" else "mma"}
    # The keys' gradient walks two heads and their tokens. A step is not padded with more heads.
    assert weighing[-1].partitioning.levels[1].edges["h"] <= 2


def test_the_gradient_of_long_attention_has_a_small_workspace(each_pool):
    inputs = heads(32_768, 64, groups=1, sharing=2)
    plan = each_pool.explain(gradient(), inputs, outputs=["o", *GRADIENTS])
    assert plan.workspace_bytes < 64 * MIB


PLAIN_GRADIENT = """
    s[i, j] = sum(q[i, d] * k[j, d], d) * 0.3
    p[i, j] = softmax(s[i, j], j, where=j <= i)
    dv[j, e] = sum(p[i, j] * do[i, e], i)
    dp[i, j] = sum(do[i, e] * v[j, e], e)
    delta[i] = sum(p[i, j] * dp[i, j], j)
    ds[i, j] = p[i, j] * (dp[i, j] - delta[i]) * 0.3
    dq[i, d] = sum(ds[i, j] * k[j, d], j)
    dk[j, d] = sum(ds[i, j] * q[i, d], i)
"""


def test_a_gradient_that_is_written_with_tensors_stores_none_of_the_large_ones(pool):
    inputs = {name: normal(4200, 16, seed=i) for i, name in enumerate(["q", "k", "v", "do"])}
    assert pool.explain(PLAIN_GRADIENT, inputs, outputs=GRADIENTS).workspace_bytes < 4 * MIB
    q, k, v, do = inputs.values()
    p = np.tril(np.exp(q @ k.T * np.float32(0.3)))
    p /= p.sum(1, keepdims=True)
    dp = do @ v.T
    ds = p * (dp - (p * dp).sum(1, keepdims=True)) * np.float32(0.3)
    got = pool.run(PLAIN_GRADIENT, inputs, outputs=GRADIENTS)
    for name, want in dict(dq=ds @ k, dk=ds.T @ q, dv=p.T @ do).items():
        assert_close(got[name], want, 1e-4)


def test_a_language_models_loss_and_its_gradient(each_pool):
    formula = """
        logits = sum(x[t, d] * w[v, d], d)
        lse[t] = logsumexp(logits, v)
        loss = mean(lse[t] - sum(x[t, d] * w[target[t], d], d), t)
        error = (exp(logits - lse[t]) - (v == target[t])) / size(t)
        dx[t, d] = sum(error * w[v, d], v)
        dw[v, d] = sum(error * x[t, d], t)"""
    inputs = dict(x=normal(130, 12), w=normal(500, 12), target=integers(0, "i32", 130, low=0))
    found = agrees(each_pool, formula, ["loss", "dx", "dw"], **inputs)
    assert found.count("pairwise") == 3


@pytest.mark.parametrize(
    "formula",
    [
        f"y[i] = sum(exp(-{DISTANCE}) * b[j, 0], j)",
        f"y[i, c] = sum((b[j, c] - a[i, c]) * rsqrt({DISTANCE} + 0.01) ** 3, j)",
    ],
)
def test_sums_over_points_in_space_are_one_kernel(each_pool, formula):
    assert agrees(each_pool, formula, **points(depth=3)) == ["reduce"]


@pytest.mark.parametrize(
    "formula",
    [
        f"y[i, e] = sum(softmax(-{DISTANCE}, j) * b[j, e], j)",
        f"y[i, e] = sum(softmax({DOT}, j) * (random(1, i * 300 + j) < 0.9) * b[j, e], j)",
        f"y[i, e] = sum({DOT} * b[j, e], j, where={DOT} > 1 and j < 4 * i)",
    ],
)
def test_other_weights(each_pool, formula):
    assert set(agrees(each_pool, formula, **points(depth=8))) <= {"attention", "pairwise"}


def test_a_product_that_is_stored_anyway_is_computed_once(pool):
    assert agrees(pool, f"y[i, j] = softmax({DOT}, j)", **points()) == ["contract", "rowwise"]


@pytest.mark.parametrize("sizes", [(0, 300, 8), (70, 0, 8), (70, 300, 0)])
@on_every_device
def test_empty_axes(each_pool, sizes):
    formula = f"""
        y[i] = logsumexp({DOT}, j)
        z[i, d] = sum(exp({DOT}) * b[j, d], j)
        p[i, r:3] = argsort({DOT}, j, at=r)"""
    agrees(each_pool, formula, ["y", "z", "p"], **points(*sizes))


@pytest.mark.parametrize(
    "formula",
    [
        f"y[i] = argmin({DISTANCE}, j)",
        f"y[i, r:5] = argsort({DOT}, j, at=r, where=j <= 4 * i)",
        f"y[i, e] = sum(sin({DOT}) * b[j, e], j)",
    ],
)
@pytest.mark.parametrize(
    "cut",
    [
        tp.Partitioning(tp.cubes(i=32).across(j=3), tp.walk(j=64)),
        tp.Partitioning(tp.cubes(i=24).shared_by(5), tp.walk(j=50)),
    ],
)
def test_stated_partitionings(each_pool, formula, cut):
    options = dict(partitioning=cut)
    assert agrees(each_pool, formula, None, options, **grid_points(depth=8))[0] == "pairwise"


@pytest.mark.parametrize(
    "formula", [f"y[i] = logsumexp({DOT}, j)", f"y[i, r:5] = argsort({DOT}, j, at=r)"]
)
def test_rows_carry_between_slices(gpu, formula):
    pool, inputs = gpu("sm_80", **SLOW_GPU), grid_points(200, 1500, 16)
    assert "kCarries = true" in pool.explain(formula, inputs).kernels[0].source
    agrees(pool, formula, **inputs)


def test_any_instruction_set(any_pool):
    formula = f"near[i] = argmin({DISTANCE}, j)\ntop[i, r:3] = argsort({DOT}, j, at=r)"
    agrees(any_pool, formula, ["near", "top"], **grid_points())
    agrees(any_pool, gradient(), ["dq"], **heads())


def test_a_long_total_stays_accurate(pool):
    inputs = dict(a=np.full((16, 8), 0.1, np.float32), b=np.full((1 << 21, 8), 0.1, np.float32))
    dot = reference.run(f"y[i, j] = {DOT}", dict(inputs, b=inputs["b"][:1]))[:, 0]
    np.testing.assert_allclose(pool.run(f"y[i] = sum({DOT}, j)", inputs), dot * 2**21, rtol=3e-6)
