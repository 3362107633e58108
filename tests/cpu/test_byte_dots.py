"""Products of i8 activations and integer codes, which are summed as integers."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.reference import DTYPES
from tests.support.basics import fails, integers
from tests.support.servers import running_server

RANGES = dict(i8=(-128, 128), u8=(0, 256), i4=(-8, 8), u4=(0, 16), i2=(-2, 2), u2=(0, 4))
COLUMNS = 37


@pytest.fixture(scope="module", params=["", "avx512", "avxvnni", "avx2", "portable"])
def each_cpu(request):
    """Each has other instructions for bytes, as far as this processor does."""
    with running_server(env={"TILEPOOL_INTERNAL_VECTORS": request.param}) as server:
        yield server.connect()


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


def product(dtype, rows, depth, group, zero):
    """Its formula, its inputs and its result."""
    a, q = codes(0, "i8", rows, depth), codes(1, dtype, COLUMNS, depth)
    d, s = scales(2, rows, depth, 32), scales(3, COLUMNS, depth, group).astype(DTYPES["bf16"])
    inputs, weight, values = dict(a=a, q=q, d=d, s=s), "q[n, k]", q.astype(np.float64)
    if zero:
        inputs["z"] = integers(4, "u8", *s.shape, low=0, high=256 if dtype == "u8" else 16)
        weight = f"(q[n, k] - z[n, k // {group}])"
        values -= spread(inputs["z"], group, depth)
    formula = f"y[m, n]: f32 = sum(a[m, k] * d[m, k // 32] * {weight} * s[n, k // {group}], k)"
    want = (a * spread(d, 32, depth)) @ (values * spread(s, group, depth)).T
    return formula, inputs, want


def check(pool, formula, inputs, want, dots=True, **options):
    options["space"] = tp.Space({}, dynamic=[])
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    assert ("ByteDot" in kernel.source) == (dots and "kLanes == 4" not in kernel.source)
    np.testing.assert_allclose(pool.run(formula, inputs, **options), want, 3e-7, 0)


@pytest.mark.parametrize(
    ("dtype", "rows", "depth", "group", "zero", "dots"),
    [
        ("i4", 1, 576, 32, False, True),
        ("u4", 2, 330, 64, True, True),
        ("i8", 4, 101, 32, False, True),
        ("u8", 1, 96, 32, True, True),
        ("i2", 1, 1024, 128, True, True),
        ("u2", 2, 36, 32, False, True),
        ("i4", 1, 256, 16, False, True),
        ("i4", 1, 256, 8, False, False),  # A scale changes within half a dot.
        ("i4", 1, 129, 32, False, False),  # A row begins within a byte.
    ],
)
def test_codes_with_scales_and_zero_points(each_cpu, dtype, rows, depth, group, zero, dots):
    check(each_cpu, *product(dtype, rows, depth, group, zero), dots)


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


@pytest.mark.parametrize(
    "weight",
    [
        "(q[n, k] >> 4) * s[n, k // 32] - s[n, 0]",
        "((q[n, k] & 15 | (q[0, k] >> 6) << 4) - 32) * s[n, k // 16]",
        "(q[n, k] - s[n, 1]) * s[n, k // 32]",
    ],
)
def test_bit_fields_and_minima(each_cpu, weight):
    inputs = dict(a=codes(0, "i8", 2, 192), q=codes(1, "u8", COLUMNS, 192))
    inputs["s"] = scales(2, COLUMNS, 192, 16)
    formula = f"y[m, n] = sum(a[m, k] * ({weight}), k)"
    check(each_cpu, formula, inputs, reference.run(formula, inputs))


@pytest.mark.parametrize(
    ("dtype", "rows", "depth", "group", "zero", "partitioning"),
    [
        ("i4", 70, 2144, 32, False, None),
        ("u4", 5, 96, 96, True, None),
        ("u8", 19, 64, 32, False, None),
        ("i2", 33, 640, 128, False, tp.Partitioning(tp.cubes(m=20).across(k=2), tp.walk(k=96))),
        ("i4", 33, 640, 32, False, tp.Partitioning(tp.walk(k=80))),  # It cuts a group.
    ],
)
def test_many_rows(each_cpu, dtype, rows, depth, group, zero, partitioning):
    formula, inputs, want = product(dtype, rows, depth, group, zero)
    options = dict(space=tp.Space({}, dynamic=["m"]), partitioning=partitioning)
    (kernel,) = each_cpu.explain(formula, inputs, **options).kernels
    if dtype == "i4":
        is_whole = partitioning is None and "kLanes == 4" not in kernel.source
        assert ("ContractScaled" in kernel.source) == is_whole
    np.testing.assert_allclose(each_cpu.run(formula, inputs, **options), want, 3e-7, 0)
