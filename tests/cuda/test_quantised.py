"""Quantised products on simulated GPUs: which instructions take them, and that they are exact."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.basics import integers

LONG = pytest.mark.long
HOMES = {"mma": "sm_89", "wgmma": "sm_90"}
M, N, K = 72, 136, 896


def powers_of_two(seed, dtype, *shape):
    return np.exp2(integers(seed, "f32", *shape, low=-1, high=2)).astype(reference.DTYPES[dtype])


def scaled(dtype, group, tile=1, scales="f32"):
    """Both sides have scales, which `tile` columns share."""
    return f"a[m, k] * sa[m, k // {group}] * b[n, k] * sb[n // {tile}, k // {group}]", dict(
        a=integers(0, dtype, M, K),
        b=integers(1, dtype, N, K),
        sa=powers_of_two(2, scales, M, K // group),
        sb=powers_of_two(3, scales, -(-N // tile), K // group),
    )


def weights(term, dtype, scales, low=-4, **more):
    return f"a[m, k] * {term} * s[n, k // 32]", dict(
        a=integers(0, "bf16", M, K),
        b=integers(1, dtype, N, K, low=low),
        s=powers_of_two(2, scales, N, K // 32),
        **more,
    )


# Each has a term, its inputs, and what the tensor cores take.
PRODUCTS = {
    "fp8": (*scaled("f8e4m3", 128, tile=128), "F8e4m3"),
    "int8": (*scaled("i8", 32), "I8"),
    "mxfp8": (*scaled("f8e5m2", 32, scales="f8e8m0"), "F8e5m2"),
    "int4-both": (*scaled("i4", 64), "I8"),
    "nvfp4": (*scaled("f4e2m1", 16, scales="f8e4m3"), "Bf16"),
    "mxfp4": (*weights("b[n, k]", "f4e2m1", "f8e8m0"), "Bf16"),
    "zero-points": (
        *weights("(b[n, k] - z[n, k // 32])", "u4", "f32", 0, z=integers(3, "u4", N, 28, low=0)),
        "Bf16",
    ),
    "codebook": (*weights("book[b[n, k]]", "u4", "f32", 0, book=integers(3, "f32", 16)), "Bf16"),
}


def check(pool, name, cut):
    term, inputs, held = PRODUCTS[name]
    formula = f"c[m, n]: f32 = sum({term}, k)"
    options = dict(partitioning=cut, space=tp.Space({}, dynamic=[]))
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    assert (kernel.family, kernel.source.count(f"Format = {held};")) == ("contract", 2)
    assert_same(pool.run(formula, inputs, **options), reference.run(formula, inputs))
    return kernel


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[LONG] * (i >= 2)) for i, name in enumerate(PRODUCTS)]
)
@pytest.mark.parametrize("leaf", HOMES)
def test_codes_reach_the_tensor_cores(gpu, leaf, name):
    cut = tp.Partitioning(tp.cubes(m=64, n=64), tp.walk().stages(2))
    assert check(gpu(HOMES[leaf]), name, cut).leaf == leaf


@LONG
@pytest.mark.parametrize(
    "levels",
    [
        (tp.cubes(m=64, n=64).across(k=3), tp.walk(k=96)),
        (tp.cubes(m=64, n=64).shared_by(5), tp.walk(k=256), tp.planes(k=128)),
    ],
    ids=["across", "stream-and-planes"],
)
@pytest.mark.parametrize("leaf", HOMES)
def test_scales_follow_a_split(gpu, leaf, levels):
    check(gpu(HOMES[leaf]), "int8", tp.Partitioning(*levels, leaf=leaf))
