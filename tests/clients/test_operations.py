"""Recipes and the five formula helpers, against NumPy."""

import itertools
import math

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import invalid, normal, sample


@pytest.mark.parametrize("shape", [(), 5, (2, 0), (2, 3, 4)], ids=str)
def test_recipes_of_any_rank(pool, shape):
    zeros = np.zeros(shape, np.float32)
    assert_same(pool.zeros(shape), zeros)
    assert_same(pool.arange(shape), np.arange(zeros.size, dtype=np.float32).reshape(shape))
    drawn = reference.run("y[i] = -1 + 4 * random(7, i)", space=dict(i=zeros.size))
    assert_close(pool.uniform(shape, 7, -1, 3), drawn.reshape(shape))


@pytest.mark.parametrize("dtype", reference.DTYPES)
def test_recipes_of_any_dtype(pool, dtype):
    want = reference.convert(np.arange(21).reshape(3, 7), dtype)
    assert_same(pool.arange((3, 7), dtype), want)
    assert_same(pool.arange((3, 7), reference.DTYPES[dtype]), want)


def test_uniform_integers_are_even(pool):
    values, counts = np.unique(pool.uniform(4000, 1, -2, 2, "i8").numpy(), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1]
    assert counts.min() > 900


FLOATS = [name for name in reference.DTYPES if name.startswith(("f", "bf"))]


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_floats_stay_in_range_once_rounded(pool, dtype):
    for low, high in (0, 1), (0.51, 4), (-3.3, 1.01), (2, 2.001), (-1e5, 1e5):
        values = pool.uniform(30_000, 5, low, high, dtype).numpy().astype(np.float64)
        assert low <= values.min() and values.max() < high


@pytest.mark.parametrize(("dtype", "bound"), [("f32", 3e38), ("f64", 1.7e308)])
def test_uniform_spans_a_range_whose_width_overflows(pool, dtype, bound):
    values = pool.uniform(1000, 5, -bound, bound, dtype).numpy() / bound
    assert -1 <= values.min() < -0.9 and 0.9 < values.max() < 1
    assert abs(np.median(values)) < 0.1


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        *[("bool", 0, 2), ("i2", -2, 2), ("u8", 0, 256), ("i16", -2.5, 1.5)],
        *[("i32", 2**20 - 9, 2**20), ("i32", -(2**31), -(2**31) + 7), ("u32", 2**32 - 5, 2**32)],
        *[("i64", 2**63 - 3, 2**63), ("i64", -(10**18) - 1, -(10**18) + 50)],
    ],
)
def test_uniform_gives_every_integer_and_no_other(pool, dtype, low, high):
    values = pool.uniform(20_000, 9, low, high, dtype).numpy().astype(np.int64)
    assert np.unique(values).tolist() == list(range(math.ceil(low), math.ceil(high)))


@pytest.mark.parametrize(("low", "high"), [(-(2**63), 2**63), (-7, 3 * 2**61), (0, 10**9 + 7)])
def test_uniform_is_even_in_the_first_and_last_digits_of_a_wide_range(pool, low, high):
    values = [value - low for value in pool.uniform(16_000, 2, low, high, "i64").numpy().tolist()]
    firsts, lasts = [16 * value // (high - low) for value in values], np.array(values, object) % 16
    for digits in firsts, lasts.tolist():
        counts = np.bincount(digits)
        assert len(counts) == 16 and counts.min() > 850


@pytest.mark.parametrize(("low", "high"), [(-50, 1000), (0, 2**24)])
def test_uniform_integers_follow_the_seeds_random_values(pool, low, high):
    drawn = reference.run("y[i] = random(4, i)", space=dict(i=999))
    scaled = low + (high - low) * drawn.astype(np.float64)
    assert_same(pool.uniform(999, 4, low, high, "i64"), np.floor(scaled).astype(np.int64))


@pytest.mark.parametrize(
    ("low", "high", "dtype", "cause"),
    [
        (2, 1, "f32", "above"),
        (0, math.inf, "f32", "finite"),
        ("0", 1, "f32", "finite"),
        (4.5, 5.5, "f4e2m1", "no value"),
        (0.2, 0.8, "i8", "no integer"),
        (-1, 5, "u8", "[0, 256)"),
    ],
)
def test_uniform_refuses_a_range_that_it_cannot_fill(pool, low, high, dtype, cause):
    with invalid(cause):
        pool.uniform(2, 0, low, high, dtype)


def test_bad_recipes(pool):
    with invalid("negative"):
        pool.zeros((2, -1))
    with invalid("complex64"):
        pool.arange(2, np.complex64)
    with invalid("seed"):
        pool.uniform(2, seed=0.5)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 5, 7), (7,)),
        ((4, 1, 5, 7), (2, 7, 3)),
        ((5, 0), (0, 3)),
    ],
    ids=str,
)
def test_matmul(pool, a, b):
    a, b = normal(*a), normal(*b, seed=1)
    assert_close(pool.matmul(a, b), a @ b)


@pytest.mark.parametrize("dtypes", ["i8 i8", "i8 u8", "bool bool", "f16 f16", "f16 f32", "i32 f32"])
def test_matmul_promotes_as_numpy_does(pool, dtypes):
    first, second = dtypes.split()
    a, b = sample(4, 3, dtype=first), sample(3, 5, dtype=second)
    assert_close(pool.matmul(a, b), a @ b)


def test_helpers_take_and_keep_tensors(pool):
    a, b = normal(5, 7, dtype="bf16"), normal(7, 3, dtype="bf16")
    kept = pool.matmul(pool.put(a), b, keep=True, device=pool.status().devices[0], timeout=60)
    assert isinstance(kept, tp.Tensor)
    assert_close(kept, (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype))


@pytest.mark.parametrize(
    ("a", "b"), [((), (1,)), ((2, 1), (3, 2)), ((3,), (4,)), ((2, 1, 1), (3, 1, 1))], ids=str
)
def test_matmul_refuses_what_numpy_does(pool, a, b):
    for matmul in (np.matmul, pool.matmul):
        with pytest.raises(ValueError, match=r"matmul|broadcast"):
            matmul(normal(*a), normal(*b))


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk", [(3, 4), (4, 5)]),
        ("bA", [(3, 4)]),
        ("ii", [(4, 4)]),
        ("iji->ij", [(4, 2, 4)]),
        (" i , j -> j i ", [(3,), (4,)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j->...i", [(3, 2, 4), (4,)]),
        ("ij,ij->", [(3, 1), (3, 4)]),
        ("x,,xy,y->x", [(3,), (), (3, 4), (4,)]),
    ],
    ids=str,
)
def test_einsum(pool, spec, shapes):
    operands = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    assert_close(pool.einsum(spec, *operands), np.einsum(spec, *operands))


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk", [(3, 4)]),
        ("ij,jk", [(3, 4), (5, 2)]),
        ("i", [(3, 4)]),
        ("ijk...", [(3, 4)]),
        ("ii", [(1, 4)]),
        ("i>", [(3, 4)]),
        ("..i", [(3, 4)]),
        ("ij->ii", [(3, 3)]),
        ("ij->k", [(3, 4)]),
        ("ij->i->j", [(3, 4)]),
        ("...i->i", [(3, 4)]),
        ("...,...", [(3,), (4,)]),
    ],
    ids=str,
)
def test_einsum_refuses_what_numpy_does(pool, spec, shapes):
    operands = [normal(*shape) for shape in shapes]
    with pytest.raises(ValueError):
        np.einsum(spec, *operands)
    with invalid("einsum"):
        pool.einsum(spec, *operands)


@pytest.mark.parametrize(
    "sublists",
    [
        ([0, 1], [1, 2]),
        ([30, 2], [2, 10]),
        ([..., 51], (np.int64(51), 0), [0, ...]),
        ([0, 1], [1, 2], []),
    ],
    ids=str,
)
def test_einsum_with_sublists(pool, sublists):
    arguments = normal(2, 3), sublists[0], normal(3, 4), *sublists[1:]
    assert_close(pool.einsum(*arguments), np.einsum(*arguments))


def test_einsum_takes_the_labels_that_opt_einsum_does(pool):
    a, b = normal(2, 3), normal(3, 4)
    assert_close(pool.einsum("À×,×1->1À", a, b), (a @ b).T)
    assert_close(pool.einsum("βk,kα", a, b), (a @ b).T)
    assert_close(pool.einsum(a, ["row", 99], b, [99, (0, 1)], ["row", (0, 1)]), a @ b)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ([], "sublist after each"),
        ([0], "list of labels"),
        ([[[0], [1]]], "list of labels"),
        ([[0]], "does not fit"),
        ([[..., ...]], "at most one"),
        ([[0, 0]], "0 is both 2 and 3"),
        ([[0, 1], [5]], "5 is in no operand"),
        ([[0, "j"]], "no order"),
    ],
    ids=str,
)
def test_einsum_refuses_bad_sublists(pool, rest, cause):
    with invalid("einsum", cause):
        pool.einsum(normal(2, 3), *rest)


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@pytest.mark.parametrize("axis", [-1, 0, (0, 2), None], ids=str)
def test_softmax(pool, axis):
    x = normal(3, 4, 5) * 30
    assert_close(pool.softmax(x, axis), softmax(x, axis))


def test_softmax_of_integers(pool):
    assert_close(pool.softmax([1, 2, 3]), softmax(np.array([1, 2, 3]), 0))


@pytest.mark.parametrize("axis", [2, -3, (0, -2), 0.5], ids=str)
def test_softmax_refuses_a_bad_axis(pool, axis):
    with invalid("ax"):
        pool.softmax(normal(3, 4), axis)


def convolve(x, w, stride, margins, dilation, groups):
    """Tap by tap, on a batched input."""
    x = np.pad(x, [(0, 0), (0, 0), *margins])
    spans = (np.array(w.shape[2:]) - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, x.ndim))
    steps = [*np.broadcast_to(stride, spans.shape), *np.broadcast_to(dilation, spans.shape)]
    windows = windows[(..., *(slice(None, None, step) for step in steps))]
    total = 0
    for tap in itertools.product(*map(range, w.shape[2:])):
        pairs = zip(
            np.split(windows[(..., *tap)], groups, 1), np.split(w[(..., *tap)], groups), strict=True
        )
        total += np.concatenate([np.einsum("nc...,oc->no...", *pair) for pair in pairs], 1)
    return total


@pytest.mark.parametrize(
    ("x", "w", "stride", "padding", "margins", "dilation", "groups"),
    [
        ((2, 3, 17), (4, 3, 3), 2, "valid", [(0, 0)], 3, 1),
        ((2, 3, 9, 11), (5, 3, 3, 2), (2, 1), (1, 2), [(1, 1), (2, 2)], (1, 2), 1),
        ((1, 3, 9, 8), (5, 3, 4, 3), 1, "same", [(1, 2), (1, 1)], 1, 1),
        ((2, 6, 7, 7), (4, 3, 3, 3), 1, 1, [(1, 1)] * 2, 1, 2),
        ((2, 5, 7, 7), (5, 1, 3, 3), 2, 0, [(0, 0)] * 2, 1, 5),
        ((1, 2, 7), (6, 1, 3), 1, 0, [(0, 0)], 1, 2),
        ((1, 2, 5, 6, 1), (3, 2, 2, 3, 3), (1,), 1, [(1, 1)] * 3, 1, 1),
    ],
    ids=["1-D", "2-D", "same", "grouped", "depthwise", "multiplied", "3-D"],
)
def test_conv(pool, x, w, stride, padding, margins, dilation, groups):
    x, w = normal(*x), normal(*w)
    want = convolve(x, w, stride, margins, dilation, groups)
    assert_close(pool.conv(x, w, None, stride, padding, dilation, groups), want)


def test_conv_with_a_bias_and_no_batch(pool):
    x, w, bias = normal(3, 17), normal(4, 3, 3), normal(4)
    assert_close(pool.conv(x, w, bias), convolve(x[None], w, 1, [(0, 0)], 1, 1)[0] + bias[:, None])


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (dict(x=normal(4, 5)), "dimensions"),
        (dict(x=normal(1, 1, 5, 5)), "channels"),
        (dict(groups=4), "groups"),
        (dict(groups=0), "groups"),
        (dict(bias=normal(1)), "bias"),
        (dict(stride=0), "stride"),
        (dict(stride=(1, 1, 1)), "stride"),
        (dict(padding=-1), "padding"),
        (dict(padding="full"), "full"),
        (dict(padding="same", stride=2), "same"),
        (dict(dilation=3), "larger"),
    ],
)
def test_conv_refuses_what_pytorch_does(pool, options, word):
    with invalid(word):
        pool.conv(**{"x": normal(1, 4, 5, 5), "w": normal(6, 4, 3, 3), **options})


def attend(q, k, v, mask=None, causal=False, scale=None):
    if q.ndim > 2 and k.ndim > 2:
        k, v = (np.repeat(each, q.shape[-3] // each.shape[-3], -3) for each in (k, v))
    scores = q.astype(np.float64) @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        rows, keys = scores.shape[-2:]
        scores = np.where(np.tri(rows, keys, keys - rows, bool), scores, -np.inf)
    weights = np.exp(scores)
    return (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v).astype(q.dtype)


@pytest.mark.parametrize(
    ("q", "k", "options"),
    [
        ((5, 8), (9, 8), dict(scale=0.1)),
        ((2, 6, 5, 8), (2, 2, 9, 8), dict(causal=True)),
        ((3, 9, 8), (5, 8), dict(causal=True, mask=normal(5) > -1)),
        ((2, 3, 5, 8), (1, 1, 9, 8), dict(mask=normal(2, 1, 1, 9) > 0)),
        ((3, 5, 8), (3, 9, 8), dict(mask=normal(5, 9, dtype="f64"))),
    ],
    ids=["one head", "grouped and causal", "empty rows", "bool mask", "additive mask"],
)
def test_attention(pool, q, k, options):
    q, k, v = normal(*q), normal(*k, seed=1), normal(*k[:-1], 4)
    assert_close(pool.attention(q, k, v, **options), attend(q, k, v, **options))


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (dict(q=normal(8)), "rows"),
        (dict(q=normal(2, 4, 1, 1)), "features"),
        (dict(v=normal(2, 2, 1, 8)), "rows"),
        (dict(q=normal(2, 3, 1, 8)), "heads"),
        (dict(q=normal(3, 4, 1, 8)), "broadcast"),
        (dict(mask=normal(5, 9)), "mask"),
        (dict(mask=np.ones(9, np.int32)), "i32"),
    ],
)
def test_attention_refuses_shapes_that_do_not_fit(pool, options, word):
    operands = dict(q=normal(2, 4, 1, 8), k=normal(2, 2, 9, 8), v=normal(2, 2, 9, 8))
    with invalid(word):
        pool.attention(**{**operands, **options})
