"""Formulas on chunked arrays give what they give on whole ones, or say what to rechunk."""

import re

import dask
import dask.array as da
import numpy as np
import pytest

import tilepool as tp
import tilepool.dask
from tests.conformance import reference
from tests.conformance.cases import CASES, Case
from tests.conformance.compare import assert_close, assert_same, tolerance
from tests.support.basics import MATMUL, fails, integers, invalid, normal
from tests.support.random_formulas import Formulas


@pytest.fixture
def run(server):
    return lambda *arguments, **options: tp.dask.run(
        *arguments, servers=[server.address], **options
    )


def chunked(array, *chunks):
    return da.from_array(array, chunks)


def halves(size):
    return (size // 2, size - size // 2) if size > 1 else (size,)


def run_as_chunked_as_may_be(run, case, cut=halves):
    """Cuts every dimension, then joins those that each refusal names. Returns what is left cut."""
    chunks = {
        name: [cut(size) for size in value.shape]
        for name, value in case.inputs.items()
        if isinstance(value, np.ndarray)
    }
    while True:
        inputs = case.inputs | {name: chunked(case.inputs[name], *chunks[name]) for name in chunks}
        still_cut = [
            (name, i) for name in chunks for i, sizes in enumerate(chunks[name]) if len(sizes) > 1
        ]
        try:
            results = run(case.formula, inputs, space=case.space, outputs=case.outputs)
            return dask.compute(results)[0], still_cut
        except tp.Error as error:
            if "rechunk" not in str(error):
                raise
            named = {
                (name, int(i)) for i, name in re.findall(r"dimension (\d+) of (\w+)", str(error))
            }
            # An earlier result has its chunks from some input.
            for name, i in (
                named.intersection(still_cut) or still_cut[-1:] or pytest.fail(str(error))
            ):
                chunks[name][i] = (case.inputs[name].shape[i],)


def check_case(run, case):
    if case.error:
        with fails(case.error, *case.mentions):
            run_as_chunked_as_may_be(run, case)
        return
    got, _ = run_as_chunked_as_may_be(run, case)
    want = reference.run(case.formula, case.inputs, case.space, case.outputs)
    for name in case.outputs or [None]:
        result, expected = (got[name], want[name]) if name else (got, want)
        assert_close(result, expected, tolerance(case, expected))


# Each block's shape is a kernel to compile, so the quick tests take one case in four.
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.name, marks=[pytest.mark.long] * (i % 4 != 0 and not case.error))
        for i, case in enumerate(CASES)
    ],
)
def test_conformance(run, case):
    check_case(run, case)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 400))]
)
def test_random_formulas_and_chunks(run, seed):
    case, random = Formulas(seed).case(), np.random.default_rng(seed)

    def cut(size):
        first = int(random.integers(size + 1))
        return (first, size - first) if random.random() < 0.3 and size else (size,)

    got, _ = run_as_chunked_as_may_be(run, case, cut)
    assert_same(got, reference.run(case.formula, case.inputs, case.space))


X, V = integers(0, "f32", 8, 64), integers(1, "f32", 64)
STAY_CUT = {
    "a product with an epilogue": ("y[m]: f16 = relu(sum(x[m, k] * v[k], k) - 3)", dict(x=X, v=V)),
    "coordinates": ("y[i, j] = x[i, j] + i * size(j) + j + size(x, 0) + j % 5 + j % 8", dict(x=X)),
    "a condition on coordinates": ("y[i] = min(x[i, j] + j, j, where=j > 9 * i)", dict(x=X)),
    "nested reductions": ("y = max(sum(x[i, j], j) * mean(x[i, j], j), i)", dict(x=X)),
    "a mean of some terms": ("y[i] = mean(x[i, j], j, where=j < 8 * i)", dict(x=X)),
    "logsumexp": ("y[i] = logsumexp(x[i, j] * 50, j, where=j < 8 * i)", dict(x=X)),
    "any and all": ("y[j] = any(x[i, j] > 3, i) + 2 * all(x[i, j] > -4, i)", dict(x=X)),
    "integers that wrap": ("y = prod(2 * i64(v[k]) + 1, k)", dict(v=V)),
    "NaN": ("y[i] = max(where(i == 2 and j == 40, nan, x[i, j]), j)", dict(x=X)),
    "one tensor read two ways": ("y[i, j] = min(d[i, k] + d[k, j], k)", dict(d=X[:, :8])),
    "a diagonal": ("y[i] = d[i, i]", dict(d=X[:, :8])),
    "block scales": ("y[n] = sum(x[n, k] * s[k // 16], k)", dict(x=X, s=V[:4])),
    "a prefix": ("y[i, j:count - 1] = x[i, j]", dict(x=X, count=50)),
    "statements": ("h[i] = sum(x[i, j], j); y[i, j] = x[i, j] - h[i]", dict(x=X)),
    "a write": ("x[i, j] += x[i, j] * sum(v[j], j)", dict(x=X, v=V)),
    "rank 0": ("t[()] = sum(v[k], k); y[k] = v[k] * t + u", dict(v=V, u=np.array(2, np.int8))),
    "names that Python would change": ("y[µ] = sum(x[µ, ℓ] + ℓ, ℓ=64)", dict(x=X)),
    "names like those it makes": ("sum_1[k_1] = sum(x[k_1, k] + k, k) * 2", dict(x=X)),
    "a mean that would wrap": ("y = mean(t[i], i)", dict(t=np.full(8, 2**62))),
    "f64 from wide integers": (
        "y[i] = t[i] - mean(t[i], i)",
        dict(t=np.int32([1, 2, 4, 9]) + 2_000_000_000),
    ),
    "f64 from another part": (
        "y[k] = w[k] * sum(v[j] > 0.1, j)",
        dict(v=np.full(4, 0.1, np.float32), w=np.ones(2)),
    ),
}


@pytest.mark.parametrize(("formula", "inputs"), STAY_CUT.values(), ids=STAY_CUT)
def test_every_dimension_may_be_cut(run, formula, inputs):
    got, still_cut = run_as_chunked_as_may_be(run, Case("", formula, inputs))
    assert len(still_cut) == sum(map(np.ndim, inputs.values()))
    assert_close(got, reference.run(formula, inputs))


def test_the_result_is_lazy_and_has_the_common_chunks(run, pool):
    a, b = normal(10, 12), normal(12, 6)
    before = pool.status().device_seconds
    c = run(MATMUL, dict(a=chunked(a, 4, 5), b=chunked(b, 3, 4)))
    assert (c.chunks, c.dtype) == (((4, 4, 2), (4, 2)), np.float32)
    assert pool.status().device_seconds == before
    assert_close(c.compute(), a @ b)
    assert run(MATMUL, dict(a=chunked(a, 4, 5), b=chunked(b, 3, 4))).name == c.name


def test_partial_sums_are_not_rounded_to_the_results_type(run):
    x = np.float16([2048, 1, 1, 0, -2048, 1])
    assert run("y = sum(x[i], i)", dict(x=chunked(x, 2))).compute() == 3


def test_a_whole_tensor_may_be_read_at_any_index(run):
    inputs = dict(v=V, table=X, ids=integers(2, "i32", 64, low=0, high=8))
    formula = "y[t] = table[ids[t], t // 3] + pad(v[t - 1])"
    got = run(formula, inputs | dict(ids=chunked(inputs["ids"], 20)))
    assert got.numblocks == (4,)
    assert_same(got.compute(), reference.run(formula, inputs))


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y[i, j] = sort(x[i, j], j)", ["sort", "rechunk axis j", "dimension 1 of x"]),
        ("y[i] = x[i, argmax(x[i, j], j)]", ["dimension 1 of x", "argmax(x[i, j], j)"]),
        ("y[i, t:60] = sum(x[i, t + r], r=3)", ["dimension 1 of x", "axis t", "t + r"]),
        ("y[i, k:640] = x[i, k // 10] * x[i, k // 7 % 2]", ["dimension 1 of x", "axis k"]),
        ("y[i, j] = x[i, j] * x[i, j // 5]", ["rechunk axis j to multiples of 5"]),
        ("w[j % 4] += x[0, j]", ["write to w[j % 4]", "rechunk axis j"]),
    ],
)
def test_what_cannot_be_cut_is_refused_naming_the_axis(run, formula, words):
    with invalid(*words):
        run(formula, dict(x=chunked(X, -1, 32), w=V))


def test_mistakes_are_found_before_anything_is_computed(run, pool):
    with invalid("axis k is 64 in a", "8 in b"):
        run(MATMUL, dict(a=chunked(X, 4, 4), b=X))
    with invalid("resident"):
        run("y[i] = v[i]", dict(v=pool.put(V)))
    with invalid("compute_chunk_sizes"):
        run("y[i] = v[i]", dict(v=(v := chunked(V, 8))[v > 0]))
    with invalid("too many for Dask"):
        run(
            "d0 = v[i];" + "".join(f"d{n + 1} = d{n} * d{n};" for n in range(40)) + "y[i] = d40",
            dict(v=V),
        )
    with invalid("too long a chain"):
        run("y[i] = v[i]" + " + 1" * 1500, dict(v=V))
    for servers in [[], [""], "localhost:1"]:
        with invalid("servers must be a list"):
            tp.dask.run("y = 1", servers=servers)


def test_a_read_out_of_range_names_the_tensor(run):
    ids = chunked(np.int32([0, 1, 2, 64]), 2)
    with fails("OUT_OF_RANGE", "table"):
        run("y[t] = table[ids[t]]", dict(table=V, ids=ids)).compute()


def test_masked_elements_are_refused(run):
    x = np.ma.masked_greater(np.arange(6.0), 4)
    total = "y = sum(x[i], i)"
    with invalid("input x", "masked"):
        run(total, dict(x=x))
    with invalid("a chunk of input x", "masked"):
        run(total, dict(x=chunked(x, (3, 3)))).compute()
    assert run(total, dict(x=chunked(x, (3, 3))[:5])).compute() == 10
