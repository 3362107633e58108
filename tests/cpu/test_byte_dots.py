"""Products of i8 activations and integer codes, which are summed as integers."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.reference import DTYPES
from tests.support.basics import fails, integers

RANGES = dict(i8=(-128, 128), u8=(0, 256), i4=(-8, 8), u4=(0, 16), i2=(-2, 2), u2=(0, 4))
COLUMNS = 37


def codes(seed, dtype, rows, depth):
    """The first two rows begin with the values that would saturate a 16-bit sum."""
    low, high = RANGES[dtype]
    values = integers(seed, dtype, rows, depth, low=low, high=high)
    values[0, :32], values[1:2, :32] = low, high - 1
    return values


def scales(seed, rows, depth, group):
    """Powers of two, which keep the sums exact."""
    return np.exp2(integers(seed, "f32", rows, -(-depth // group), low=0, high=2))


def spread(values, group, depth):
    return values.astype(np.float64).repeat(group, 1)[:, :depth]


def check(pool, formula, inputs, want, dots=True, **options):
    options["space"] = tp.Space({}, dynamic=[])
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    assert ("ByteDot" in kernel.source) == (dots and "kLanes == 4" not in kernel.source)
    np.testing.assert_allclose(pool.run(formula, inputs, **options), want, 3e-7, 0)


@pytest.mark.parametrize(
    ("dtype", "rows", "depth", "group", "zero", "dots"),
    [
        ("i4", 1, 576, 32, False, True),
        ("u4", 3, 330, 64, True, True),
        ("i8", 2, 101, 32, False, True),
        ("u8", 1, 96, 32, True, True),
        ("i2", 1, 1024, 128, True, True),
        ("u2", 4, 36, 32, False, True),
        ("i4", 1, 256, 16, False, False),  # A scale changes within a dot.
        ("i4", 1, 129, 32, False, False),  # A row begins within a byte.
    ],
)
def test_codes_with_scales_and_zero_points(pool, dtype, rows, depth, group, zero, dots):
    a, q = codes(0, "i8", rows, depth), codes(1, dtype, COLUMNS, depth)
    d, s = scales(2, rows, depth, 32), scales(3, COLUMNS, depth, group).astype(DTYPES["bf16"])
    inputs, weight, values = dict(a=a, q=q, d=d, s=s), "q[n, k]", q.astype(np.float64)
    if zero:
        inputs["z"] = integers(4, "u8", *s.shape, low=0, high=256 if dtype == "u8" else 16)
        weight = f"(q[n, k] - z[n, k // {group}])"
        values -= spread(inputs["z"], group, depth)
    formula = f"y[m, n]: f32 = sum(a[m, k] * d[m, k // 32] * {weight} * s[n, k // {group}], k)"
    want = (a * spread(d, 32, depth)) @ (values * spread(s, group, depth)).T
    check(pool, formula, inputs, want, dots)


def test_gguf_blocks_in_place(pool):
    blocks = 5
    a, d = codes(0, "i8", 1, 32 * blocks), scales(1, 1, blocks, 1)
    s = scales(2, COLUMNS, blocks, 1).astype(np.float16)
    packed = integers(3, "u8", COLUMNS, blocks, 16, low=0, high=256)
    raw = pool.put(np.concatenate([s[..., None].view(np.uint8), packed], 2))
    inputs = dict(
        a=a.reshape(1, blocks, 32),
        d=d,
        s=raw.view(s.shape, dtype="f16", strides=(9 * blocks, 9)),
        q=raw.view((*s.shape, 32), dtype="u4", strides=(36 * blocks, 36, 1), offset=4),
    )
    values = np.stack([packed & 15, packed >> 4], 3).reshape(COLUMNS, -1) - 8.0
    want = (a * d.repeat(32, 1)) @ (values * s.repeat(32, 1)).T
    formula = "y[m, n] = sum(a[m, g, i] * d[m, g] * (q[n, g, i] - 8) * s[n, g], g, i)"
    check(pool, formula, inputs, want)


def test_a_depth_that_is_cut_within_a_dot(pool):
    a, q, s = codes(0, "i8", 1, 640), codes(1, "i4", COLUMNS, 640), scales(2, COLUMNS, 640, 32)
    formula = "y[m, n] = sum(a[m, k] * q[n, k] * s[n, k // 32], k)"
    want = a @ (q.astype(np.float64) * s.repeat(32, 1)).T
    check(pool, formula, dict(a=a, q=q, s=s), want, partitioning=tp.Partitioning(tp.walk(k=200)))


def test_a_scale_out_of_range_is_found(pool):
    inputs = dict(a=codes(0, "i8", 1, 64), q=codes(1, "i4", COLUMNS, 64), g=np.int32([0, 2]))
    inputs["s"] = scales(2, COLUMNS, 64, 32)
    formula = "y[m, n] = sum(a[m, k] * q[n, k] * s[n, g[k // 32]], k)"
    with fails("OUT_OF_RANGE"):
        pool.run(formula, inputs)
