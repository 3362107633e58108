"""The planner's rewrites: split axes, rows grouped by expert, separable filters and tables."""

import math

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import fails, integers, normal


def small(*shape, dtype="f32"):
    """Whole numbers, whose sums are exact in any order."""
    return integers(len(shape), dtype, *shape, low=-2, high=3)


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def planned(pool, formula, inputs, space=None, dynamic=(), compare=assert_same):
    """Checks the result, and that the reported cut gives the same kernels. Returns those."""
    stated = tp.Space(space or {}, dynamic=list(dynamic))
    compare(pool.run(formula, inputs, space=stated), reference.run(formula, inputs, space))
    kernels = pool.explain(formula, inputs, space=stated).kernels
    again = pool.explain(formula, inputs, space=stated, partitioning=kernels[-1].partitioning)
    assert [(kernel.family, kernel.space) for kernel in again.kernels] == [
        (kernel.family, kernel.space) for kernel in kernels
    ]
    levels = kernels[-1].partitioning.levels
    assert again.kernels[-1].partitioning.levels[: len(levels)] == levels
    return kernels


def points(kernels):
    return sum(math.prod(kernel.space.extents.values()) for kernel in kernels)


BY_TILE = "y[t, n] = sum(x[t, k] * w[expert[t // 16], n, k], k)"
TRANSPOSED = (
    "y[o, t] = sum(pad(x[c, (t + 1 - r) // 2]) * w[c, o, r], c, r, where=(t + 1 - r) % 2 == 0)"
)


def by_tile(rows, dtype="f32"):
    expert = integers(0, "i32", -(-rows // 16), low=0, high=3)
    return dict(x=small(rows, 40, dtype=dtype), w=small(3, 24, 40, dtype=dtype), expert=expert)


# A formula, its inputs and space, and some of the extents of its one contraction.
SPLITS = {
    "grouped convolution": (
        "y[o, p] = sum(pad(x[o // 8 * 3 + c, p + r - 1]) * w[o, c, r], c, r) + bias[o]",
        dict(x=small(6, 37), w=small(16, 3, 3), bias=small(16)),
        dict(p=37),
        {"o // 8": 2, "o % 8": 8},
    ),
    "routed by tile": (BY_TILE, by_tile(45), None, {"t // 16": 3, "t % 16": 16}),
    "transposed by phase": (
        "y[o, t] = sum(pad(x[c, t // 2 - r]) * w[c, o, 2 * r + t % 2], c, r=2)",
        dict(x=small(5, 18), w=small(5, 7, 4)),
        dict(t=37),
        {"t // 2": 19, "t % 2": 2},
    ),
    "transposed": (
        TRANSPOSED,
        dict(x=small(5, 18), w=small(5, 7, 5)),
        dict(t=37),
        {"t // 2": 19, "t % 2": 2, "r // 2": 3},
    ),
    "transposed and dilated, in two dimensions": (
        "y[p, q, o] = sum(pad(x[(p - 2 * r) // 3, (q - s) // 2, c]) * w[r, s, c, o], r, s, c,"
        " where=(p - 2 * r) % 3 == 0 and (q - s) % 2 == 0)",
        dict(x=small(4, 6, 5), w=small(3, 4, 5, 9)),
        dict(p=14, q=14),
        {"p // 3": 5, "q // 2": 7, "r // 3": 1, "s // 2": 2},
    ),
    "added into rows that are picked": (
        "y[to[t], n] += sum(x[t, k] * w[t >> 3, k, n], k)",
        dict(y=small(9, 7), to=integers(0, "i32", 21, low=0), x=small(21, 9), w=small(3, 9, 7)),
        None,
        {"t // 8": 3, "t % 8": 8},
    ),
}


@pytest.mark.parametrize("name", SPLITS)
def test_an_axis_that_is_read_in_runs_splits(pool, name):
    formula, inputs, space, extents = SPLITS[name]
    kernels = planned(pool, formula, inputs, space)
    (kernel,) = kernels[1:-1] if "+=" in formula else kernels  # Sums are cleared, and added up.
    assert kernel.family == "contract"
    assert extents.items() <= kernel.space.extents.items()


def test_grouped_heads_become_query_rows(pool):
    formula = """
        score = sum(q[h, d] * k[h // 4, j, d], d) / 4
        o[h, e] = sum(softmax(score, j) * v[h // 4, j, e], j)"""
    inputs = dict(q=normal(8, 16), k=normal(2, 50, 16), v=normal(2, 50, 16, seed=1))
    (kernel,) = planned(pool, formula, inputs, compare=assert_close)
    assert kernel.family == "attention"
    assert {"h // 4": 2, "h % 4": 4}.items() <= kernel.space.extents.items()


def test_one_kernel_serves_a_split_axis_that_is_dynamic(pool):
    sources = {planned(pool, BY_TILE, by_tile(rows), dynamic="t")[0].source for rows in (5, 32, 45)}
    assert len(sources) == 1


def test_a_partitioning_of_a_split_axis_serves_no_rows_too(pool):
    cut = pool.explain(BY_TILE, by_tile(45)).kernels[0].partitioning
    assert any("t % 16" in level.edges for level in cut.levels)
    assert pool.run(BY_TILE, by_tile(0), partitioning=cut).shape == (0, 24)


def test_a_split_axis_faults_only_where_the_formula_does(pool):
    formula = BY_TILE.replace("x[t, k]", "x[t + skip, k]")
    inputs = dict(by_tile(45), skip=0)
    assert "t % 16" in planned(pool, formula, inputs, dict(t=45))[0].space.extents
    with fails("OUT_OF_RANGE", "a read of x,"):
        pool.run(formula, dict(inputs, skip=1), space=dict(t=45))


def test_a_split_write_reads_its_tensor_as_it_was(pool):
    formula = "x[t, n] = sum(x[44 - t, k] * w[t // 16, n, k], k)"
    planned(pool, formula, dict(x=small(45, 24), w=small(3, 24, 24)))


def test_a_split_axis_streams_each_element_once(pool):
    want = reference.run(BY_TILE, by_tile(45))
    got, arrivals = np.zeros_like(want), np.zeros(want.shape, int)
    for block in pool.stream(BY_TILE, by_tile(45)):
        got[block.index] = block.array
        arrivals[block.index] += 1
    assert (arrivals == 1).all()
    assert_same(got, want)


def test_a_tap_that_a_phase_lacks_reads_nothing(pool):
    formula, inputs, space, _ = SPLITS["transposed"]
    inputs = dict(inputs, x=np.where(np.arange(18) == 7, np.float32(np.nan), inputs["x"]))
    got = pool.run(formula, inputs, space=space)
    assert np.flatnonzero(np.isnan(got[0])).tolist() == list(range(13, 18))


def experts(*shape, count=5):
    """Uneven, and with none of expert 1."""
    chosen = np.minimum(np.random.default_rng(0).geometric(0.4, shape) - 1, count - 1)
    return np.where(chosen == 1, 0, chosen).astype(np.int32)


ROUTED = "y[t, n] = sum(x[t, k] * w[expert[t], k, n], k)"
ONE = dict(x=small(150, 64), w=small(5, 64, 40), expert=experts(150))
TWO = dict(ONE, x=small(75, 64), expert=experts(75, 2), gate=small(75, 2))
DROPPED = np.where(np.arange(150) % 7 == 0, -1, ONE["expert"]).astype(np.int32)

# A formula, its inputs, and the families of the kernels that follow the sort.
ROUTES = {
    "plain": (ROUTED, ONE, ["contract"]),
    "quantised, and added": (
        "y[t, n] += relu(sum(x[t, k] * q[expert[t], n, k] * s[expert[t], n, k // 32], k)"
        " + bias[expert[t], n])",
        dict(ONE, y=small(150, 40), q=small(5, 40, 64, dtype="i4"), s=small(5, 40, 2))
        | dict(bias=small(5, 40)),
        ["contract"],
    ),
    "summed over the slots": (
        "y[t, n] = sum(gate[t, s] * x[t, k] * w[expert[t, s], k, n], s, k)",
        TWO,
        ["contract", "reduce"],
    ),
    "dropped rows": (
        "y[t, n] = sum(x[t, k] * pad(w[expert[t], k, n], 1), k, where=expert[t] != 3) + expert[t]",
        dict(ONE, expert=DROPPED),
        ["contract"],
    ),
    "gated": (
        "y[t, s, n] = relu(sum(x[t, k] * w[expert[t, s], k, n], k))"
        " * sum(x[t, k] * up[expert[t, s], n, k], k)",
        dict(TWO, up=small(5, 40, 64)),
        ["contract", "contract"],
    ),
    "routed by a maximum": (
        "y[t, n] = sum(x[t, k] * w[argmax(logits[t, e], e), k, n], k)",
        dict(ONE, logits=normal(150, 5)),
        ["contract"],
    ),
}


@pytest.mark.parametrize("name", [*list(ROUTES)[:4], *map(long, list(ROUTES)[4:])])
def test_routed_rows_are_grouped_by_expert(pool, name):
    formula, inputs, families = ROUTES[name]
    kernels = planned(pool, formula, inputs)[-len(families) :]
    assert [kernel.family for kernel in kernels] == families
    assert next(iter(kernels[0].space.extents)).startswith("tile of t")


@pytest.mark.parametrize("wrong", [-1, 5, 2**31 - 1])
def test_a_grouped_row_whose_expert_is_out_of_range_faults(pool, wrong):
    expert = np.where(np.arange(150) == 99, wrong, ONE["expert"]).astype(np.int32)
    with fails("OUT_OF_RANGE", "a read of w,"):
        pool.run(ROUTED, dict(ONE, expert=expert))


@pytest.mark.parametrize("expert", [np.full(150, 4), np.arange(150) % 5, np.arange(150) // 32])
def test_any_routing_fits_the_tiles(pool, expert):
    inputs = dict(ONE, expert=expert.astype(np.int32))
    assert_same(pool.run(ROUTED, inputs), reference.run(ROUTED, inputs))


def test_grouping_costs_in_proportion_to_the_rows(pool):
    def sorting(rows):
        x = pool.put(np.zeros(64, np.float32)).view((rows, 64), strides=(0, 1))
        expert = pool.put(np.zeros(1, np.int32)).view((rows,), strides=(0,))
        *sort, product = pool.explain(ROUTED, dict(ONE, x=x, expert=expert)).kernels
        assert points([product]) < 1.5 * rows * 64 * 40
        return points(sort) / rows

    assert max(map(sorting, [5_000, 200_000, 10_000_000])) < 256


@pytest.mark.long
def test_one_set_of_kernels_groups_any_number_of_rows(pool):
    plans = [
        planned(pool, ROUTED, dict(ONE, x=small(rows, 64), expert=experts(rows)), dynamic="t")
        for rows in (1, 128, 700)
    ]
    assert len({tuple(kernel.source for kernel in plan) for plan in plans}) == 1


@pytest.mark.long
def test_rows_in_many_runs_of_chunks(pool):
    x, w, expert = small(140_000, 32), small(5, 32, 32), experts(140_000)
    want = np.take_along_axis(x @ w, expert[None, :, None], 0)[0]
    assert_same(pool.run(ROUTED, dict(x=x, w=w, expert=expert)), want)


OWN_RANGE = "t, where=start[b] <= t < start[b + 1]"
# A formula, and a space that the CPU could not walk in time.
RAGGED = {
    "reduce": (f"y[b:3, m] = sum((t ^ m) % 3, {OWN_RANGE})", dict(m=40, t=1 << 31)),
    "contract": (
        f"y[b:3, m, n] = sum(f16((t ^ m) % 3) * f16((t ^ n) % 5), {OWN_RANGE})",
        dict(m=256, n=256, t=1 << 24),
    ),
}


@pytest.mark.parametrize("family", RAGGED)
def test_a_ragged_batch_walks_only_its_own_range(pool, family):
    (formula, space), inputs = RAGGED[family], dict(start=np.int32([3, 20, 20, 37]))
    cut = None
    if pool.status().devices[0].name != "cpu":
        space, cut = dict.fromkeys(space, 40) | dict(t=1 << 19), tp.Partitioning(tp.cubes(b=1))
    (kernel,) = pool.explain(formula, inputs, space=space, partitioning=cut).kernels
    assert kernel.family == family
    got = pool.run(formula, inputs, space=space, partitioning=cut, timeout=30)
    assert_same(got, reference.run(formula, inputs, space | dict(t=37)))


def test_the_cpu_takes_ragged_sequences_one_by_one(pool):
    formula = f"y[b:size(start, 0) - 1, d] = sum(x[t, d], {OWN_RANGE})"
    inputs = dict(x=small(4096, 32), start=np.arange(0, 4097, 8, dtype=np.int32))
    (kernel,) = planned(pool, formula, inputs)
    assert [level.edges["b"] for level in kernel.partitioning.levels if "b" in level.edges][-1] == 1


LANCZOS = """
    cy = (p + 0.5) * {down} - 0.5; iy = i64(floor(cy)) + r - {reach}
    cx = (q + 0.5) * {across} - 0.5; ix = i64(floor(cx)) + s - {reach}
    wy = sinc((iy - cy) / {width}) * sinc((iy - cy) / {width} / 3)
    wx = sinc((ix - cx) / {width}) * sinc((ix - cx) / {width} / 3)
    inside = 0 <= iy < size(x, 0) and 0 <= ix < size(x, 1)
    y[p, q, c] = sum(wy * wx * pad(x[iy, ix, c]), r, s) / sum(wy * wx, r, s, where=inside)"""
TAPS = dict(a=small(7), b=small(7), x=small(2, 30, 33))
BLUR = "y[c, p, q] = sum(a[r] * b[s] * {}, r, s{})"
BLURRED = dict(p=30, q=33)

# A formula, its inputs and space, and how many terms a result may cost.
FILTERS = {
    "shrinking": (
        LANCZOS.format(down=2, across=2.5, width=2.5, reach=7),
        dict(x=integers(0, "u8", 48, 60, 3, low=0, high=256)),
        dict(p=24, q=24, r=16, s=16),
        64,
    ),
    "clamped": (
        BLUR.format("x[c, clamp(p + r - 3, 0, 29), clamp(q + s - 3, 0, 32)]", ""),
        TAPS,
        BLURRED,
        14,
    ),
    "padded with 2": (BLUR.format("pad(x[c, p + r - 3, q + s - 3], 2)", ""), TAPS, BLURRED, 15),
    "with tests": (
        BLUR.format("pad(x[c, p + r - 3, q + s - 3])", ", where=r != p and s < q"),
        TAPS,
        BLURRED,
        15,
    ),
    "a box in three dimensions": (
        "y[p, q, z] = sum(x[p + r, q + s, z + u + 1], r=5, s=5, u=5)",
        dict(x=small(16, 16, 20, dtype="i8")),
        dict(p=12, q=12, z=12),
        21,
    ),
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_separable_filter_costs_the_sum_of_its_taps(pool, name):
    formula, inputs, space, terms = FILTERS[name]
    kernels = planned(pool, formula, inputs, space, compare=assert_close)
    assert points(kernels) <= terms * reference.run(formula, inputs, space).size


def test_a_window_that_leaves_its_image_faults(pool):
    formula = BLUR.format("x[c, top[p] + r, left[q] + s]", "")
    inputs = dict(TAPS, top=np.arange(24), left=np.arange(27))
    assert points(planned(pool, formula, inputs)) < 2 * 24 * 27 * 20
    for name in ("top", "left"):
        with fails("OUT_OF_RANGE", "a read of x,"):
            pool.run(formula, inputs | {name: inputs[name] + 1})


def test_factored_sums_are_0_only_with_no_terms(pool):
    formula = "y[p, q] = sum(a[r] * b[s], r, s, where=r < p and s < q)"
    inputs = dict(a=np.float32([0, np.nan, 2] * 3), b=np.float32([1, -1, np.nan] * 3))
    assert points(planned(pool, formula, inputs, dict(p=20, q=20))) < 3 * 20 * 20


def test_a_pass_hides_a_nan_only_where_it_has_no_terms(pool):
    formula, inputs, space, _ = FILTERS["with tests"]
    spoilt = np.float32([1, 2, 1, np.nan, 1, 2, 1])
    for name in "ab":
        planned(pool, formula.replace("r != p", "r < p"), inputs | {name: spoilt}, space)


def test_a_partitioning_that_suits_no_pass_gets_the_sum_as_written(pool):
    formula = "y[p:20, q:20] = sum(a[r] * b[s], r, s, where=r < p and s < q)"
    inputs, cut = dict(a=small(9), b=small(9)), tp.Partitioning(tp.cubes(p=4, q=4), tp.walk(r=2))
    assert len(pool.explain(formula, inputs, partitioning=cut).kernels) == 1
    assert_same(pool.run(formula, inputs, partitioning=cut), reference.run(formula, inputs))


def test_costly_weights_are_computed_once(pool):
    formula = LANCZOS.format(down=0.5, across=0.5, width=1, reach=2)
    space = dict(p=128, q=160, r=6, s=6)
    kernels = planned(pool, formula, dict(x=normal(64, 80, 3)), space, compare=assert_close)
    with_sincs = [kernel.space.extents for kernel in kernels if "Sinc" in kernel.source]
    assert {"".join(sorted(axes)) for axes in with_sincs} == {"pr", "qs"}


@pytest.mark.parametrize("architecture", ["sm_90", long("sm_80")])
def test_on_a_simulated_gpu(gpu, architecture):
    pool = gpu(architecture)
    (kernel,) = planned(pool, BY_TILE, by_tile(45, "f16"))
    assert kernel.leaf == "mma"
    halves = {name: ONE[name].astype(np.float16) for name in "xw"}
    product = planned(pool, ROUTED, ONE | halves)[-1]
    assert (product.family, product.leaf) == ("contract", "mma")


@pytest.mark.long
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("check", "name"),
    [
        *((test_an_axis_that_is_read_in_runs_splits, name) for name in SPLITS),
        *((test_routed_rows_are_grouped_by_expert, name) for name in ROUTES),
        *((test_a_ragged_batch_walks_only_its_own_range, name) for name in RAGGED),
        *((test_a_separable_filter_costs_the_sum_of_its_taps, name) for name in FILTERS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_on_a_simulated_gpu(gpu, architecture, check, name):
    check(gpu(architecture), name)
