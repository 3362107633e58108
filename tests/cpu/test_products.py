"""The CPU's ways with quantised weights, convolutions and ragged products."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.conformance.reference import DTYPES
from tests.support.basics import fails, integers


def check(pool, formula, inputs, family, *words, space=None, **options):
    """One kernel, whose source has `words` where lines have sixteen lanes."""
    options["space"] = tp.Space(space or {}, dynamic=[])
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    assert kernel.family == family
    if "kLanes == 16" in kernel.source:
        assert [word for word in words if word not in kernel.source] == []
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    want = reference.run(formula, arrays, space=space)
    assert_same(pool.run(formula, inputs, **options), want)


def codes(dtype, *shape):
    low, high = {"u4": (0, 16), "i2": (-2, 2), "u8": (0, 256)}.get(dtype, (-8, 8))
    return integers(1, dtype, *shape, low=low, high=high)


def scales(dtype, *shape):
    """Powers of two, which keep the sums exact."""
    return np.exp2(integers(2, "f32", *shape, low=-2, high=2)).astype(DTYPES[dtype])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("weight", "types", "rows", "depth", "word"),
    [
        ("q[n, k] * s[n, k // 32]", ("f16", "i4", "f16"), 1, 320, "LoadInterleaved"),
        ("book[q[n, k]] * s[n, k // 32]", ("f32", "u4", "f8e8m0"), 3, 77, "GatherNear<16>"),
        slow("(q[n, k] - z[n, k // 32]) / s[n, k // 32]", ("bf16", "u4", "bf16"), 2, 96, "LookUp"),
        slow("q[n, k] * s[n, k // 16]", ("f32", "f4e2m1", "f8e4m3"), 1, 256, "LookUpElement"),
        slow("q[n, k] * s[n, k // 32]", ("f32", "i2", "f32"), 4, 130, "LookUp<2>"),
        slow("book[q[n, k] % 5] * s[n, k // 32]", ("f32", "u8", "f32"), 1, 64, "IntegersOf"),
        slow("q[n, k] * s[n, k // 32]", ("f32", "i8", "f16"), 1, 1000, "Fetch"),
        slow("q[n, k] * s[n, k // 32]", ("f32", "i4", "f16"), 40, 1100, "kBlockRows"),
    ],
)
def test_quantised_products(any_pool, weight, types, rows, depth, word):
    inputs = {
        "x": integers(0, types[0], rows, depth),
        "q": codes(types[1], 23, depth),
        "s": scales(types[2], 23, -(-depth // 16)),
        "z": codes("u4", 23, -(-depth // 16)),
        "book": integers(3, "f32", 16),
    }
    formula = f"y[m, n]: f32 = sum(x[m, k] * ({weight}), k)"
    check(any_pool, formula, inputs, "contract" if rows > 1 else "reduce", word)


def test_runs_of_codes_may_start_anywhere(pool):
    inputs = {
        "x": integers(0, "f32", 640),
        "q": codes("i4", 9, 640),
        "s": scales("f32", 9, 20),
    }
    formula = "y[n] = sum(x[k] * q[n, k] * s[n, k // 32], k, where=k >= 70 and k % 3 > 0)"
    cut = tp.Partitioning(tp.cubes(n=5), tp.walk(k=208))
    check(pool, formula, inputs, "reduce", "LoadInterleaved", "Bounds", partitioning=cut)


def test_nibbles_a_byte_apart_are_read_in_place(any_pool):
    blocks = codes("u8", 11, 5, 18)
    blocks[..., :2] = scales("f16", 11, 5, 1).view(np.uint8)
    stored = any_pool.put(blocks)
    inputs = {
        "x": integers(0, "f32", 1, 160),
        "s": stored.view((11, 5), dtype="f16", strides=(45, 9)),
        "q": stored.view((11, 5, 2, 16), dtype="u4", strides=(180, 36, 1, 2), offset=4),
    }
    formula = "y[m, n] = sum(x[m, 32 * g + 16 * h + j] * (q[n, g, h, j] - 8) * s[n, g], g, h, j)"
    check(any_pool, formula, inputs, "reduce", "LoadRawStrided<2>", "Fetch")


def test_a_short_codebook_is_checked_against_the_codes_that_occur(pool):
    formula = "y[n] = sum(x[k] * book[q[n, k]], k)"
    inputs = {"x": integers(0, "f32", 64), "q": codes("u4", 5, 64), "book": integers(3, "f32", 9)}
    with fails("OUT_OF_RANGE", "book"):
        pool.run(formula, inputs)
    inputs["q"] = integers(1, "u4", 5, 64, low=0, high=9)
    check(pool, formula, inputs, "reduce")


def test_every_small_float_decodes_alone_and_in_lines(any_pool):
    names = ["f8e4m3", "f8e5m2", "f8e8m0"]
    inputs = {name[2:]: np.arange(256, dtype=np.uint8).view(DTYPES[name]) for name in names}
    total = "where(t == 0, e4m3[i], where(t == 1, e5m2[i], e8m0[i]))"
    for formula in (f"y[t:3, i]: f32 = {total}", f"y[t:3, i, j:32]: f32 = {total}"):
        check(any_pool, formula, inputs, "map")


def test_strided_lines_touch_only_their_own_elements(any_pool):
    inputs = {"x": integers(0, "f32", 73), "z": integers(1, "i8", 109), "y": integers(2, "f32", 73)}
    formula = "y[2 * i] = x[2 * i] + z[3 * i] + pad(x[4 * i - 5])"
    words = ["StoreStrided<2>", "LoadRawStrided<3>", "LoadRawStrided<4>"]
    check(any_pool, formula, inputs, "map", *words, space={"i": 37})


NCHW = "y[n, o, p, q] = sum(pad(x[n, c, S * p + r - P, S * q + t - P]) * w[o, c, r, t], c, r, t)"
NHWC = "y[n, p, q, o] = sum(pad(x[n, S * p + r - P, S * q + t - P, c]) * w[r, t, c, o], r, t, c)"


@pytest.mark.parametrize(
    ("layout", "taps", "stride", "size", "words"),
    [
        (NCHW, 3, 2, 27, ["LoadRawStrided<2>", "RowAddress", "kWriteRun = {2, 3}"]),
        (NHWC, 1, 2, 13, ["RowAddress"]),
        slow(NCHW, 1, 1, 14, ["RowAddress", "kColumnsRun = {2, 3}", "kWriteRun = {2, 3}"]),
        slow(NCHW, 3, 1, 7, []),
        slow(NHWC, 3, 1, 14, []),
    ],
)
def test_convolutions(pool, layout, taps, stride, size, words):
    formula = layout.replace("S", str(stride)).replace("P", str(taps // 2))
    x, w = integers(0, "f32", 2, 35, size, size), integers(1, "f32", 20, 35, taps, taps)
    if layout == NHWC:
        x, w = x.transpose(0, 2, 3, 1).copy(), w.transpose(2, 3, 1, 0).copy()
    space = dict.fromkeys("pq", -(-size // stride))
    check(pool, formula, {"x": x, "w": w}, "contract", *words, space=space)


def test_a_window_of_integers_is_unrolled(pool):
    formula = "y[c, p, q] = sum(pad(x[c, p + r - 1, q + t - 1]) * w[c, r, t], r, t)"
    inputs = {"x": integers(0, "i32", 9, 37, 37), "w": integers(1, "i32", 9, 3, 3)}
    check(pool, formula, inputs, "reduce", "kUnrolled = {3, 4}", space={"p": 37, "q": 37})


RAGGED = (
    "c[b:size(start, 0) - 1, m, n] = sum(x[t, m] * y[t, n], t, where=start[b] <= t < start[b + 1])"
)


def test_a_walk_starts_at_its_bounds_however_far_they_are(pool):
    formula = "y[b] = sum(t % 7, t, where=start[b] <= t < start[b] + 100)"
    start = np.array([0, 2**40 + 3, 2**50 - 60, 2**60])
    want = [sum(t % 7 for t in range(first, min(first + 100, 2**50))) for first in start.tolist()]
    assert pool.run(formula, {"start": start}, space={"t": 2**50}, timeout=60).tolist() == want


@pytest.mark.parametrize("cubes", [None, tp.cubes(b=3).across(t=3)])
def test_ragged_products_walk_their_own_range(pool, cubes):
    inputs = {
        "x": integers(0, "f32", 700, 19),
        "y": integers(1, "f32", 700, 21),
        "start": np.array([-5, 3, 3, 290, 280, 601, 2**62]),
    }
    cut = cubes and tp.Partitioning(cubes, tp.walk(t=128))
    check(pool, RAGGED, inputs, "contract", "kBlockRows", "Span Bounds", partitioning=cut)


@pytest.mark.parametrize("types", [("i8", "i8"), ("u8", "i8")])
def test_integer_products_do_not_saturate(any_pool, types):
    """Neighbouring products of extremes overflow 16 bits."""
    ends = [np.iinfo(DTYPES[dtype]) for dtype in types]
    a, b = (
        np.where(integers(seed, "i8", 19, 75) < 0, end.min, end.max).astype(end.dtype)
        for seed, end in enumerate(ends)
    )
    check(any_pool, "c[m, n]: i32 = sum(a[m, k] * b[n, k], k)", dict(a=a, b=b), "contract")
