"""Maps, reductions and default plans on simulated GPUs. A test's number is its seed."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import integers, normal
from tests.support.random_checks import KERNELS, any_cut, any_formula, streamed
from tests.support.random_formulas import place

ARCHITECTURES = ["sm_90", "sm_80", "sm_90", "sm_89", "sm_75"]


def small(gpu, seed):
    """A GPU so small and slow that small problems take many waves, splits and slices."""
    return gpu(ARCHITECTURES[seed % len(ARCHITECTURES)], multiprocessors=2, clock_khz=2000)


def seeds(quick, long):
    return [pytest.param(seed, marks=[pytest.mark.long] * (seed >= quick)) for seed in range(long)]


@pytest.mark.parametrize("seed", seeds(12, 300))
def test_any_formula(gpu, seed):
    any_formula(small(gpu, seed), seed)


@pytest.mark.parametrize("seed", seeds(12, 300))
def test_any_cut(gpu, seed):
    any_cut(small(gpu, seed), seed)


@pytest.mark.parametrize("seed", seeds(24, 400))
def test_any_size(gpu, seed):
    pool, random = small(gpu, seed), np.random.default_rng(seed)
    formula, results, reduced, operands = KERNELS[seed % len(KERNELS)]
    sizes = [0, 1, 2, 3, 8, 24, 64, 100, 257, 768, 1031, 4096, 20_001, 65_536]
    extents = dict.fromkeys(results + reduced, 0)
    while not any(extents.values()) or np.prod([max(n, 1) for n in extents.values()]) > 3e6:
        extents = {axis: int(random.choice(sizes[axis in reduced :])) for axis in extents}
    inputs = {
        name: integers(seed, dtype, *(extents[axis] for axis in axes), low=-2, high=3)
        for name, (axes, dtype) in operands.items()
    }
    space = tp.Space(extents, dynamic=[axis for axis in extents if random.random() < 0.3])
    placed = {name: place(pool, random, x) if seed % 3 == 0 else x for name, x in inputs.items()}
    print(formula, space, pool.explain(formula, placed, space=space))
    assert_same(pool.run(formula, placed, space=space), reference.run(formula, inputs, extents))


@pytest.mark.parametrize("settings", [{}, dict(multiprocessors=2, clock_khz=2000)], ids=repr)
def test_a_rowwise_kernel_streams_whole_rows(gpu, settings):
    request = dict(formula="y[i, j] = softmax(x[i, j], j)", inputs=dict(x=normal(300, 70)))
    want = reference.run(**request)
    assert_close(streamed(gpu("sm_90", **settings), request, want), want)


def test_positions_past_32_bits(gpu):
    pool = gpu("sm_90")
    inputs = {"q": pool.put(np.zeros(2**30 + 16, np.uint8)).view((2**32 + 64,), dtype="u2")}
    pool.run("q[4294967296 + 2 * i] = 3", inputs, space={"i": 20}, keep=True)
    got = pool.run("y[i:50] = q[4294967290 + i] + q[i]", inputs)
    assert np.flatnonzero(got).tolist() == list(range(6, 46, 2))


def test_coordinates_past_32_bits(gpu):
    formula = "y = sum(k, k=5000000000, where=4999999000 <= k)"
    pool = gpu("sm_90", multiprocessors=1, clock_khz=2_000_000_000)  # Whose slices are long.
    assert pool.run(formula) == sum(range(4_999_999_000, 5_000_000_000))


def test_more_cubes_than_two_dimensions_of_a_grid_could_count(gpu):
    got = gpu("sm_90").run("y[i:70000] = i", partitioning=tp.Partitioning(tp.cubes(i=1)))
    assert_same(got, np.arange(70000))


def test_bits_do_not_depend_on_the_order_of_warps_and_cubes(gpu):
    x = np.random.default_rng(0).standard_normal((300, 3000), np.float32)
    formula = "a = sum(x[i, j], i, j); b[j] = sum(x[i, j], i); c[i, l] = sum(x[i, j] * x[l, j], j)"
    first, second = (
        gpu("sm_90", **how).run(formula, {"x": x}, outputs=list("abc")) for how in ({}, {"seed": 7})
    )
    for name in "abc":
        assert first[name].tobytes() == second[name].tobytes()
