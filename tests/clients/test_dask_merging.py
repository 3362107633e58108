"""Argmax, softmax, top-k and scans along a chunked axis give what they give on a whole one."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback

import tilepool as tp
import tilepool.dask
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import integers, invalid, normal

# Uneven and empty chunks, and enough of them for two levels of merging.
CUTS = (5, 0, 1, 5, 5, 5, 1, 5)
LENGTH = sum(CUTS)
SCANS = ["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"]
ATTENTION = (
    "o[i, e] = sum(softmax(sum(q[i, d] * k[j, d], d) * 0.25, j, where=j < 3 * i) * v[j, e], j)"
)


def some_long(cases, quick):
    """Each case compiles several kernels, so only the first few are in the quick tests."""
    return [*cases[:quick], *(pytest.param(each, marks=pytest.mark.long) for each in cases[quick:])]


@pytest.fixture
def run(server):
    return lambda *arguments, **options: tp.dask.run(
        *arguments, servers=[server.address], **options
    )


def cut(value):
    """Cuts each dimension that is `LENGTH` long."""
    if not isinstance(value, np.ndarray):
        return value
    return da.from_array(value, tuple(CUTS if size == LENGTH else -1 for size in value.shape))


@pytest.fixture
def agrees(run):
    """Compares each statement's result with the reference's. Arrays that are whole are cut."""

    def check(*lines, compare=assert_close, **inputs):
        formula, outputs = "\n".join(lines), [line.split("[")[0] for line in lines]
        whole = {name: dask.compute(value)[0] for name, value in inputs.items()}
        want = reference.run(formula, whole, outputs=outputs)
        space = tp.Space({}, dynamic=["j"])  # Blocks of all lengths share one kernel.
        lazy = run(formula, {n: cut(v) for n, v in inputs.items()}, space=space, outputs=outputs)
        for name, got in dask.compute(lazy)[0].items():
            assert (lazy[name].shape, lazy[name].dtype) == (want[name].shape, want[name].dtype)
            compare(got, want[name])

    return check


def awkward(dtype="f32"):
    """Rows with ties, zeros of both signs, NaNs in several chunks, and only infinities."""
    x = integers(0, "f64", 8, LENGTH, low=-2, high=3)
    x[1, [8, 13, 26]] = np.nan
    x[2], x[3], x[4] = -np.inf, np.inf, np.nan
    x[5] = np.where(x[5] > 0, 0.0, -0.0)
    x[6, :11] = -np.inf
    return x.astype(reference.DTYPES[dtype])


def extreme_integers():
    x = integers(1, "i64", 4, LENGTH) + 2**60  # As floats, these would all be equal.
    x[1], x[2], x[3, 7::9] = -(2**63), 2**63 - 1, -(2**63)
    return x


def same_bits(got, want):
    assert_same(got, want)
    assert got[want == want].tobytes() == want[want == want].tobytes()


@pytest.mark.parametrize("x", [awkward(), extreme_integers()], ids=["f32", "i64"])
def test_the_first_extreme_wins(agrees, x):
    agrees(
        "high[i, n:4] = argmax(x[i, j], j, where=j >= 9 * n)",
        "low[i, n:4] = argmin(x[i, j], j, where=j >= 9 * n)",
        x=x,
    )


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("x", [awkward(), extreme_integers()], ids=["f32", "i64"])
def test_top_k_is_stable_for_any_k(agrees, x, descending):
    arguments = f"x[i, j], j, at=r, descending={descending}, where=j % 7 != i"
    for k in (12, 40):
        lines = f"v[i, r:k] = sort({arguments})", f"p[i, r:k] = argsort({arguments})"
        agrees(*lines, compare=same_bits, x=x, k=k)


@pytest.mark.parametrize(
    "formula",
    some_long(
        [
            "y[i, r:0] = argsort(x[i, j], j, at=r)",
            "y[i, r:3] = argsort(x[i, j], j, at=r - 2)",
            "y[i] = sort(x[i, j], j, at=size(j) // 2)",
            "y[i] = sort(x[i, j], j, at=100000, descending=True)",
            "y[i] = argsort(x[i, j], j, at=i)",
            "y[r:9, i] = argsort(j, j, where=x[i, j] > 0, at=r)",
            "y[i, j] = x[i, j] >= sort(x[i, j], j, at=2, descending=True)",
            "y[i] = mean(sort(x[i, j], j, at=r, descending=True), r=5)",
            "y[i, r] = argsort(x[i, j], j, at=r) * x[i, r]",
        ],
        quick=4,
    ),
)
def test_ranks(agrees, formula):
    agrees(formula, x=normal(3, LENGTH))


def test_softmax_of_rows_that_are_masked_infinite_or_huge(agrees):
    x = awkward()
    x[3], x[7] = -1e9, x[7] + 30_000
    agrees("y[i, j] = softmax(x[i, j], j)", "z[i, j] = softmax(x[i, j], j, where=j < 4 * i)", x=x)


def test_softmax_over_two_axes_that_are_cut(agrees):
    x = da.from_array(normal(2, 6, 8), (1, 3, 4))
    agrees("y[b, i, j] = softmax(x[b, i, j], i, j)", x=x)


def test_attention_leaves_out_masked_values(agrees):
    q, k, v = normal(8, 16), normal(LENGTH, 16), normal(LENGTH, 4)
    agrees(ATTENTION, q=da.from_array(q, (4, -1)), k=k, v=v)
    v[20:] = np.nan
    agrees(ATTENTION.replace("3 * i", "n"), q=q, k=k, v=v, n=20)


def test_a_block_of_attention_is_one_attention_kernel(run, pool, monkeypatch):
    inputs = dict(q=normal(64, 32), k=normal(128, 32), v=normal(128, 32))
    inputs |= {name: da.from_array(inputs[name], (64, -1)) for name in "kv"}
    families, send = set(), tp.Pool.run

    def note(self, formula, inputs, **options):
        plan = pool.explain(formula, inputs, **options)
        families.update(kernel.family for kernel in plan.kernels)
        return send(self, formula, inputs, **options)

    monkeypatch.setattr(tp.Pool, "run", note)
    run(ATTENTION, inputs).compute(scheduler="sync")
    assert "attention" in families


@pytest.mark.parametrize("scan", SCANS)
def test_scans(agrees, scan):
    formula = f"y[i, j] = {scan}(x[i, j], j, where=j > i and j % 5 != 0)"
    agrees(formula, x=np.concatenate([awkward(), 1 + normal(2, LENGTH) / 4]))
    if scan in ("cumsum", "cummin"):
        agrees(formula, x=extreme_integers())


def test_zero_and_infinity_outlast_blocks_that_overflow_or_underflow(agrees):
    x = np.repeat(np.float32([[-1e10], [1e-10], [1e10]]), LENGTH, axis=1)
    x[:, 0], x[2, 14] = [0, np.inf, 0], np.inf
    x[:, 1:5] = 1
    agrees("y[i, j] = cumprod(x[i, j], j)", x=x)
    agrees("h[j] = recurrence(1e-10, x[1, j], j)", x=x)


def test_a_product_keeps_its_order_within_a_block(agrees):
    x = np.tile(np.float32([4, 0.25]), 2048)
    agrees("y[j] = cumprod(x[j], j)", x=da.from_array(x, 2048))


def test_recurrences(agrees):
    a, x = normal(8, LENGTH, seed=1), normal(8, LENGTH)
    a[1, 6], a[2, 12], x[3, 4], a[4, 7], x[5, 2] = 0, np.nan, np.inf, np.inf, np.nan
    a[6], x[6, :-2] = 1e30, 0  # The factors overflow while the state is still 0.
    a[0, 5], x[0, 11] = np.nan, np.nan  # These steps are left out.
    agrees("h[i, j] = recurrence(a[i, j], x[i, j], j, where=j % 6 != 5)", a=a, x=x)
    agrees("h[j] = recurrence(31, x[j], j)", x=integers(0, "u8", LENGTH, low=0, high=256))


@pytest.mark.parametrize(
    "formula",
    some_long(
        [
            "x[i, j] -= cummin(x[i, j], j)",
            "y[i, j] = cummax(w[i], j) + x[i, j] * argmin(i, j)",
            "y[i] = sum(cumsum(softmax(x[i, j], j), j) < 0.9, j)",
            "y[j, i]: bf16 = cumsum(cumsum(x[i, j], j), i) / (j + 1)",
            "y[i] = argmax(cumsum(x[i, j] + j % 4 - 1.5, j), j) * 2 + i",
            "y[()] = argmin(max(x[i, j], j), i)",
            "y[i, j:20] = recurrence(0.5, x[i, j], j)",
            "w[argmax(x[i, j], j) % 3] += 1",
        ],
        quick=4,
    ),
)
def test_merges_among_other_things(agrees, formula):
    x = normal(4, LENGTH)
    agrees(formula, x=x if formula[0] == "w" else da.from_array(x, (2, CUTS)), w=normal(4))


def test_only_a_sum_takes_the_mask_of_a_softmax(agrees):
    v = normal(3, LENGTH)
    v[0, 2] = np.nan
    term = "softmax(x[i, j], i, where=i > 0) * v[i, j]"
    agrees(f"y[i, j] = cumsum({term}, j)", f"z[i] = mean({term}, j)", x=normal(3, LENGTH), v=v)


@pytest.mark.parametrize("dtype", some_long(["bf16", "f64", "u8", "bool"], quick=1))
def test_result_types(agrees, dtype):
    agrees(
        "a[r:3] = sort(x[j], j, at=r)",
        "b[j] = cummax(x[j], j) + cumsum(x[j], j)",
        "c[j] = softmax(x[j], j)",
        x=integers(0, dtype, LENGTH, low=0),
    )


def test_no_rows(agrees):
    agrees(
        "a[i] = argmax(x[i, j], j)",
        "b[i, r:2] = sort(x[i, j], j, at=r)",
        "c[i, j] = softmax(x[i, j], j) + recurrence(0.5, x[i, j], j)",
        x=normal(0, LENGTH),
    )


@pytest.mark.parametrize(("more", "want"), [("", LENGTH - 1), (" + f[0]", 0)])
def test_parts_compute_in_the_type_of_the_whole_statement(run, pool, more, want):
    t = np.arange(LENGTH, dtype=np.int32) + 2_000_000_000  # These are all equal in f32.
    formula, f = f"y = argmax(t[j] * 1.0, j){more}", np.float32([0])
    assert pool.run(formula, dict(t=t, f=f)) == want
    assert run(formula, dict(t=cut(t), f=f)).compute() == want


@pytest.mark.long
@pytest.mark.parametrize("seed", range(150))
def test_random_nestings_and_chunks(run, pool, seed):
    """Small integers keep all of these exact, so that both sides see the same ties."""
    random = np.random.default_rng(seed)

    def expression(depth):
        if not depth:
            return random.choice(["x[i, j]", "(x[i, j] + j % 3)", "(x[i, j] > 0)", "t[j]"])
        e, axis = expression(depth - 1), random.choice(["i", "j"])
        kept = random.choice(["", ", where=i != j", ", where=x[i, j] > 0", ", where=j > 2 * i"])
        order = f"at={random.choice(['0', '2', 'r', '2 * r - 1'])}, descending={seed % 2 == 0}"
        forms = [
            f"{name}({e}, {axis}{kept})" for name in ("argmax", "argmin", *SCANS[:1], *SCANS[2:4])
        ]
        forms += [f"{name}({e}, {axis}, {order}{kept})" for name in ("sort", "argsort")]
        forms += [f"recurrence(t[j] % 3 - 1, {e}, {axis}{kept})"]
        return f"clamp({random.choice(forms)}, -99, 99)"

    def pieces(size):
        return tuple(np.diff([0, *sorted(random.integers(size + 1, size=3)), size]).tolist())

    formula = f"y[i, j, r:3] = {expression(2)} + x[i, j]"
    x, t = integers(seed, random.choice(["f32", "i8", "f64"]), 5, 11), integers(seed, "i16", 11)
    inputs = dict(x=da.from_array(x, (pieces(5), pieces(11))), t=da.from_array(t, (pieces(11),)))
    got = run(formula, inputs, space=tp.Space({}, dynamic=["i", "j"])).compute()
    assert_same(got, pool.run(formula, dict(x=x, t=t)))


MERGED = [
    "y[()] = argmax(x[j], j)",
    "y[r:5] = argsort(x[j], j, at=r)",
    "y[j] = softmax(x[j], j)",
    "y[j] = recurrence(0.5, x[j], j)",
]


@pytest.mark.parametrize("formula", MERGED)
def test_tasks_are_small_and_linear_in_number(run, formula):
    def result(chunks):
        return run(formula, dict(x=da.random.default_rng(0).random(chunks * 24, chunks=24)))

    assert len(result(1024).dask) < 17 * len(result(64).dask)
    sizes = []
    with Callback(posttask=lambda key, value, *_: sizes.append(np.size(value))):
        got = result(20).persist(optimize_graph=False)
    assert max(sizes) <= 24
    x = da.random.default_rng(0).random(20 * 24, chunks=24).compute()
    assert_close(got.compute(), reference.run(formula, dict(x=x)))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y[j] = sort(x[j], j)", ["a full sort", "dimension 0 of x", "with at="]),
        ("y = sort(x[j], j, at=size(j) // 2)", ["sort at rank 5000", "ranks below 2000"]),
        ("y[r] = argsort(x[j], j, at=r) * x[r]", ["argsort at rank 9999"]),
        ("y = sort(x[j], j, at=sum(x[j] > 0, j) // 2)", ["a rank that reads a tensor"]),
        ("y = sort(x[j], j, at=n)", ["a rank that reads a tensor"]),
        ("w[cumsum(x[j] > 0, j)] = x[j]", ["the write to w[cumsum(x[j] > 0, j)]"]),
        ("w[j % 4] = maximum(w[j % 4], x[j])", ["the write to w[j % 4]"]),
    ],
)
def test_what_needs_the_whole_axis_is_refused(run, formula, words):
    with invalid("rechunk axis j to -1", *words):
        run(formula, dict(x=da.ones(10_000, chunks=2000), w=np.ones(4), n=np.array(3)))


@pytest.mark.parametrize(
    "formula",
    [
        "y[j, i] = argsort(x[i, j], i, descending=True) + cumsum(x[i, j] * j, i)",
        "y[j] = sort(x[i, j], i=3, at=j % 4, where=x[i, j] < 1)",
        "y[i, j] = recurrence(j / 32, x[i, j], i)",
        "y[j] = sum(x[0, j] * at + descending, at=3, descending=2)",
        "x[g[i], j] -= where(x[i, j] > 0, x[i, j] * j)",
        "x[g[i], j] = maximum(x[g[i], j], x[i, j])",
        "x[i // 2, j] = minimum(x[i // 2, j], g[i] + i - 2.5)",
        "t[g[i], j] = maximum(t[g[i], j], i32(sum(t[n, j], n) / 4 - i))",
        "y[i, j] = mean(sign(t[i, j]) + trunc(t[i, j]) + popcount(t[i, j]), j) - t[i, j]",
        "y[i, j] = sum(isnan(t[i, j]) + isfinite(x[i, j]), j) + hypot(x[i, j], j)",
        "y[i, j] = cumsum(t[i, j], i) * 1.0 - max(cumsum(t[i, j], i), j)",
    ],
)
def test_along_a_whole_axis_while_another_is_cut(agrees, formula):
    t = integers(0, "i32", 4, LENGTH) + 100_000_000
    agrees(formula, x=normal(4, LENGTH), t=t, g=np.int32([1, 0, 1, 1]))
