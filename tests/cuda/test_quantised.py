"""Quantised products on simulated GPUs: which instructions take them, and that they are exact."""

import itertools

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


def coded(form, rows, dtype):
    """A product of `rows` with 4-bit weights, whose last step is ragged."""
    n, k, scale = 40, 672, "s[n, k // 32]"
    s, zeros = powers_of_two(2, dtype, n, k // 32), integers(3, "u4", n, k // 32, low=0)
    signed, unsigned = (
        integers(1, "i4", n, k, low=-8, high=8),
        integers(1, "u4", n, k, low=0, high=16),
    )
    every_float = unsigned.view(reference.DTYPES["f4e2m1"])
    term, inputs = {
        "signed": (f"q[n, k] * {scale}", dict(q=signed, s=s)),
        "offset": (f"(q[n, k] - 8) * {scale}", dict(q=unsigned, s=s)),
        "zero-points": (f"(q[n, k] - z[n, k // 32]) * {scale}", dict(q=unsigned, s=s, z=zeros)),
        "mxfp4": (
            f"q[n, k] * {scale}",
            dict(q=every_float, s=powers_of_two(2, "f8e8m0", *s.shape)),
        ),
        "codebook": (f"t[q[n, k]] * {scale}", dict(q=unsigned, s=s, t=integers(4, dtype, 16))),
    }[form]
    return f"y[m, n]: f32 = sum(x[m, k] * {term}, k)", inputs | dict(x=integers(0, dtype, rows, k))


FORMS = ["signed", "offset", "zero-points", "mxfp4", "codebook"]
QUICK = [
    ("offset", 1, "bf16"),
    ("zero-points", 13, "f16"),
    ("mxfp4", 5, "bf16"),
    ("signed", 70, "bf16"),
]


@pytest.mark.parametrize(
    ("form", "rows", "dtype"),
    [
        pytest.param(*case, marks=[LONG] * (case not in QUICK))
        for case in itertools.product(FORMS, [1, 5, 13, 70], ["bf16", "f16"])
        if case[::2] != ("mxfp4", "f16")  # f16 does not hold such scales.
    ],
)
@pytest.mark.parametrize("architecture", [pytest.param("sm_80", marks=LONG), "sm_90"])
def test_codes_are_decoded_in_pairs(gpu, architecture, form, rows, dtype):
    pool, (formula, inputs) = gpu(architecture), coded(form, rows, dtype)
    space = tp.Space({}, dynamic=[])
    assert_same(pool.run(formula, inputs, space=space), reference.run(formula, inputs))
    (kernel,) = pool.explain(formula, inputs, space=space).kernels
    assert "kCodeGroup = 32;" in kernel.source
    assert ("contract_coded.h" in kernel.source) == (rows <= 16)


@pytest.mark.parametrize("rows", [1, pytest.param(70, marks=LONG)])
def test_gguf_blocks_are_decoded_where_they_lie(gpu, rows):
    pool, n, blocks = gpu("sm_90"), 40, 21
    scales = powers_of_two(0, "f16", n, blocks, 1)
    codes = np.random.default_rng(0).integers(0, 256, (n, blocks, 16), np.uint8)
    raw = pool.put(np.concatenate([scales.view(np.uint8), codes], 2).ravel())
    inputs = dict(
        x=integers(1, "f16", rows, 32 * blocks),
        d=raw.view((n, blocks), dtype="f16", strides=(9 * blocks, 9)),
        q=raw.view((n, blocks, 32), dtype="u4", strides=(36 * blocks, 36, 1), offset=4),
    )
    formula = """
        a[m, g:size(q, 1), i:32] = x[m, 32 * g + i // 2 + i % 2 * 16]
        y[m, n]: f32 = sum(a[m, g, i] * (q[n, g, i] - 8) * d[n, g], g, i)"""
    weights = (np.concatenate([codes & 15, codes >> 4], 2) - 8.0) * scales
    assert_same(pool.run(formula, inputs), np.float32(inputs["x"] @ weights.reshape(n, -1).T))
    assert "kCodeGroup" in pool.explain(formula, inputs).kernels[-1].source


@pytest.mark.parametrize(
    "cut",
    [
        None,
        *(
            pytest.param(tp.Partitioning(*levels), marks=LONG)
            for levels in [
                (tp.cubes(m=64, n=64).across(k=3), tp.walk(k=64).stages(3)),
                (tp.cubes(m=32, n=50), tp.walk(k=256), tp.planes(k=128)),
            ]
        ),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("group", "scales"), [(32, "f8e8m0"), (16, "f8e4m3")], ids=["mx", "nv"])
def test_blackwell_takes_block_scales_as_they_are(gpu, group, scales, cut):
    term, inputs = scaled("f4e2m1", group, scales=scales)
    inputs["a"] = integers(0, "u4", M, K, low=0, high=16).view(inputs["a"].dtype)
    if scales == "f8e4m3":
        inputs["sb"][::3] *= -1.5  # The instruction has no negative scales.
    inputs = {name: x[:, : x.shape[1] * 27 // 28] for name, x in inputs.items()}
    pool, formula = gpu("sm_120"), f"c[m, n]: f32 = sum({term}, k)"
    options = dict(partitioning=cut, space=tp.Space({}, dynamic=[]))
    assert_same(pool.run(formula, inputs, **options), reference.run(formula, inputs))
    assert "BlockScaledLeaf" in pool.explain(formula, inputs, **options).kernels[0].source
