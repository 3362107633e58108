"""Random formulas, layouts and partitionings against the reference. A test's number is its seed."""

import numpy as np
import pytest

import tilepool as tp

from .conformance import reference
from .conformance.compare import assert_same
from .random_formulas import Formulas, place, random_partitioning


def seeds(quick, long):
    return [
        *range(quick),
        *(pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, long)),
    ]


@pytest.mark.parametrize("seed", seeds(120, 2000))
def test_any_formula(pool, seed):
    case = Formulas(seed).case()
    want = reference.run(case.formula, case.inputs, case.space)
    random = np.random.default_rng(seed)
    inputs = {name: place(pool, random, value) for name, value in case.inputs.items()}
    space = tp.Space(case.space, dynamic=[axis for axis in case.space if random.random() < 0.25])
    print(case.formula, case.space)
    assert_same(pool.run(case.formula, inputs, space=space), want)


# A formula, its result axes, its reduced axes, and its inputs' axes and types.
KERNELS = [
    ("y[m, n] = a[n, m] + s[m // 16]", "mn", "", {"a": ("nm", "f32"), "s": ("m", "f32")}),
    ("y[m, n, k] = a[m, n, k] * 2", "mnk", "", {"a": ("mnk", "i4")}),
    ("y[m] = sum(a[m, k, l], k, l) + m", "m", "kl", {"a": ("mkl", "f32")}),
    ("y[m, n] = max(a[k, m, n], k)", "mn", "k", {"a": ("kmn", "f16")}),
    ("y[m] = argmin(a[m, k], k, where=m - 20 < k)", "m", "k", {"a": ("mk", "f32")}),
    ("y[n] = argmax(a[k, n], k)", "n", "k", {"a": ("kn", "i8")}),
    (
        "y[n] = sum(a[k] * q[n, k] * s[n, k // 32], k)",
        "n",
        "k",
        {"a": ("k", "f32"), "q": ("nk", "i4"), "s": ("nk", "f32")},
    ),
    (
        "y[m, n] = relu(sum(a[m, k] * b[k, n], k))",
        "mn",
        "k",
        {"a": ("mk", "f32"), "b": ("kn", "f32")},
    ),
    (
        "y[m, n]: f32 = sum(a[k, m] * b[n, k], k)",
        "mn",
        "k",
        {"a": ("km", "bf16"), "b": ("nk", "bf16")},
    ),
    (
        "y[l, m, n] = sum(a[l, m, k] * b[k, n], k)",
        "lmn",
        "k",
        {"a": ("lmk", "i8"), "b": ("kn", "i8")},
    ),
    (
        "y[m, n] = min(a[m, l, k] + b[l, k, n], l, k)",
        "mn",
        "lk",
        {"a": ("mlk", "f64"), "b": ("lkn", "f64")},
    ),
    (
        "y[n, m] = sum(pad(a[k, m + l - 1]) * b[n, k, l], k, l)",
        "nm",
        "kl",
        {"a": ("km", "f32"), "b": ("nkl", "f32")},
    ),
]


@pytest.mark.parametrize("seed", seeds(120, 2000))
def test_any_cut(pool, seed):
    random = np.random.default_rng(seed)
    formula, results, reduced, operands = KERNELS[seed % len(KERNELS)]
    extents = {axis: int(random.choice([1, 3, 16, 37, 70])) for axis in results + reduced}
    if "l" in extents:
        extents["l"] = int(random.integers(1, 5))
    inputs = {
        name: random.integers(-4, 5, [extents[axis] for axis in axes]).astype(
            reference.DTYPES[dtype]
        )
        for name, (axes, dtype) in operands.items()
    }
    partitioning = random_partitioning(random, list(results), list(reduced))
    space = tp.Space(extents, dynamic=[axis for axis in extents if random.random() < 0.5])
    want = reference.run(formula, inputs, extents)
    print(formula, extents, partitioning)

    try:
        plan = pool.explain(formula, inputs, space=space, partitioning=partitioning)
    except tp.Error as error:
        if pool.status().devices[0].name == "cpu" or "KiB of shared memory" not in str(error):
            raise
        pytest.skip(str(error))

    # Every element arrives exactly once.
    got, arrivals = np.zeros_like(want), np.zeros(want.shape, int)
    for block in pool.stream(formula, inputs, space=space, partitioning=partitioning):
        got[block.index] = block.array
        arrivals[block.index] += 1
    assert (arrivals == 1).all()
    assert_same(got, want)

    # What explain reports is valid, and is what runs.
    reported = plan.kernels[-1].partitioning
    assert (
        pool.explain(formula, inputs, space=space, partitioning=reported).kernels[-1].partitioning
        == reported
    )
