"""The CPU's ways with memory and with its matrix unit, at sizes that are ragged in every way."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.basics import integers, sample

STATIC = tp.Space({}, dynamic=[])


def check(pool, formula, inputs, *words, space=STATIC, **options):
    """The last kernel's source has `words`, where lines have sixteen lanes."""
    source = pool.explain(formula, inputs, space=space, **options).kernels[-1].source
    if "kLanes == 16" in source:
        assert [word for word in words if word not in source] == []
    want = reference.run(formula, inputs, space=dict(space.extents))
    assert_same(pool.run(formula, inputs, space=space, **options), want)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize("dtype", ["bf16", slow("f64"), slow("u8"), slow("bool"), slow("i32")])
def test_transposes(any_pool, dtype):
    x = sample(277, 531, dtype=dtype)
    check(any_pool, "y[j, i] = x[i, j]", dict(x=x), "Across")


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y[n, p, q, c] = x[n, c, p, q] + w[c]", ["kDepth = {1, 2}"]),
        ("y[n, q, c, p] = x[n, c, p, q] * 2", ["kWidth = {2, 3}", "kWriteRun = {2, 3}"]),
        ("y[q:25, c] = pad(x[1, c, 3, q - 2], 7) + x[0, c, 0, q // 2] + q", ["Across"]),
    ],
)
def test_permutations_fuse(pool, formula, words):
    inputs = dict(x=integers(0, "f32", 3, 37, 19, 23), w=integers(1, "f32", 37))
    check(pool, formula, inputs, *words)


def test_one_transpose_serves_every_size_and_cut(pool):
    cut = tp.Partitioning(tp.cubes(i=700, j=35), tp.walk(j=7))
    for rows, columns, partitioning in [(1, 1, None), (600, 17, None), (801, 70, cut)]:
        x = integers(0, "i16", rows, columns)
        space = tp.Space({}, dynamic=["i", "j"])
        check(
            pool, "y[j, i] = x[i, j]", dict(x=x), "Across", space=space, partitioning=partitioning
        )


@pytest.mark.parametrize(
    ("left", "right", "types", "size"),
    [
        ("mk", "kn", ("bf16", "bf16"), (96, 70, 2112)),
        ("km", "nk", ("bf16", "bf16"), (45, 33, 75)),
        ("mk", "nk", ("i8", "u8"), (7, 130, 192)),
        slow("km", "kn", ("u8", "i8"), (70, 9, 4231)),
        slow("mk", "kn", ("u8", "u8"), (33, 47, 3)),
        slow("mk", "nk", ("i8", "i8"), (64, 64, 4096)),
    ],
)
def test_dot_instructions(any_pool, left, right, types, size):
    extents = dict(zip("mnk", size, strict=True))
    ranges = {"u8": (0, 256), "i8": (-128, 128), "bf16": (-4, 5)}
    inputs = {
        name: integers(seed, dtype, *map(extents.get, axes), low=low, high=high)
        for seed, (name, axes, dtype) in enumerate(zip("ab", (left, right), types, strict=True))
        for low, high in [ranges[dtype]]
    }
    result = "f32" if types[0] == "bf16" else "i32"
    formula = f"c[m, n]: {result} = sum(a[{', '.join(left)}] * b[{', '.join(right)}], k)"
    check(any_pool, formula, inputs, "kBlockRows")


def test_padding_of_the_depth_hides_what_an_earlier_step_left(pool):
    a, b = integers(0, "bf16", 40, 2048 + 6), integers(1, "bf16", 2048 + 6, 40)
    a[3, 8], b[10, 5] = np.inf, np.inf
    a[:, 10], b[8, :] = 1, 1
    check(pool, "c[m, n]: f32 = sum(a[m, k] * b[k, n], k)", dict(a=a, b=b))


@pytest.mark.parametrize("cut", [None, tp.Partitioning(tp.cubes(n=50).across(k=3), tp.walk(k=96))])
def test_few_rows_times_weights_are_written_along_the_weights(pool, cut):
    inputs = dict(x=integers(0, "f32", 15, 700), w=integers(1, "f32", 203, 700))
    formula = "y[m, n] = sum(x[m, k] * w[n, k], k) + w[n, 0]"
    check(pool, formula, inputs, "kTransposed = {0, 1}", "RowAddress", partitioning=cut)


@pytest.mark.parametrize(
    ("dtype", "channels", "taps", "stride"),
    [("f32", 3, 7, 2), ("f32", 200, 3, 1), slow("bf16", 11, 3, 1)],
)
def test_windows_are_read_in_place_but_at_the_edges(any_pool, dtype, channels, taps, stride):
    place = f"{stride} * p + r - {taps // 2}, {stride} * q + s - {taps // 2}"
    formula = f"y[n, p, q, o]: f32 = sum(pad(x[n, {place}, c]) * w[r, s, c, o], r, s, c)"
    inputs = dict(
        x=integers(0, dtype, 2, 11, 11, channels), w=integers(1, dtype, taps, taps, channels, 64)
    )
    space = tp.Space(dict.fromkeys("pq", -(-11 // stride)), dynamic=[])
    check(any_pool, formula, inputs, *["IsPadding"] * (dtype == "f32"), space=space)


@pytest.mark.parametrize("rows", [slow(9), 131])
def test_a_block_of_rows_is_spread_over_its_step(pool, rows):
    inputs = dict(w=integers(0, "f32", rows, 1001), x=integers(1, "f32", 1001))
    check(pool, "y[n] = sum(w[n, k] * x[k], k)", inputs, "kSpreadAxis = 0")


def test_a_scatter_of_constants_runs_along_the_rows(pool):
    inputs = dict(x=integers(0, "f32", 40, 1100), to=np.random.default_rng(0).permutation(1100))
    formula = "y[i, j] = x[i, j]\ny[i, to[j]] = j"
    check(pool, formula, inputs, "kResults = {0, 1}")


def test_both_halves_of_a_wide_line_are_prefetched(pool):
    inputs = dict(x=integers(0, "i64", 600_000))
    check(pool, "y[j] = cumsum(x[j], j)", inputs, "+ kCacheLine);")


def test_results_that_pass_the_caches_by_arrive_whole(pool):
    a, b = integers(0, "f32", 4099, 9), integers(1, "f32", 9, 8192)
    assert np.array_equal(pool.matmul(a, b), a @ b)


@pytest.mark.parametrize(
    "cut",
    [
        None,
        tp.Partitioning(tp.cubes(m=20), tp.walk(k=32)),
        tp.Partitioning(tp.cubes(n=80).across(k=2), tp.walk(k=32)),
    ],
)
def test_register_blocks_are_written_as_they_are_summed(any_pool, cut):
    inputs = dict(
        a=integers(0, "f32", 3, 31, 70),
        b=integers(1, "f32", 70, 205),
        r=integers(2, "f32", 31, 205),
    )
    formula = "c[z, m, n] = relu(sum(a[z, m, k] * b[k, n], k) + r[m, n]) + z"
    check(any_pool, formula, inputs, "kWritesBlocks = true", partitioning=cut)


def test_permuted_rows_are_read_in_order(pool):
    x = integers(0, "f32", 3, 701, 13, 32)
    check(pool, "y[b, h, t, d] = x[b, t, h, d] + h", dict(x=x), "kResults = {0, 2, 1, 3}")
