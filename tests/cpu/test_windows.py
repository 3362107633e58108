"""Small windows that slide over staged patches: depthwise and grouped convolutions, and pooling."""

import random

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.basics import fails, integers


def check(pool, formula, inputs, space, dynamic=(), **options):
    """Returns whether the window slid."""
    want = reference.run(formula, inputs, space=space)
    options["space"] = tp.Space(space, dynamic=dynamic)
    assert_same(pool.run(formula, inputs, **options), want)
    return "window.h" in pool.explain(formula, inputs, **options).kernels[-1].source


def convolution(last, groups, inputs, outputs, size, taps, stride=1, dilation=1, dtype="f32"):
    """`inputs` and `outputs` are a group's. A negative dilation flips the window."""
    height, width = size
    place = ", ".join(f"{stride} * {p} + {dilation} * ({r} - {taps // 2})" for p, r in ("pr", "qs"))
    channel = f"o // {outputs} * {inputs} + c"
    x, y, w = f"n, {channel}, {place}", "n, o, p, q", "o, c, r, s"
    shapes = (2, groups * inputs, height, width), (groups * outputs, inputs, taps, taps)
    if last:
        x, y, w = f"n, {place}, {channel}", "n, p, q, o", "r, s, c, o"
        shapes = (2, height, width, groups * inputs), (taps, taps, inputs, groups * outputs)
    formula = f"y[{y}]: f32 = maximum(sum(pad(x[{x}]) * w[{w}], c, r, s) + bias[o], 0)"
    arrays = dict(x=integers(0, dtype, *shapes[0]), w=integers(1, dtype, *shapes[1]))
    arrays["bias"] = integers(2, "f32", groups * outputs)
    return formula, arrays, dict(p=-(-height // stride), q=-(-width // stride))


@pytest.mark.parametrize(
    "layer",
    [
        dict(last=True, groups=37, inputs=1, outputs=1, size=(9, 31), taps=3),
        dict(last=False, groups=3, inputs=1, outputs=1, size=(33, 70), taps=5, stride=2),
        dict(
            last=True, groups=7, inputs=4, outputs=4, size=(6, 9), taps=3, dilation=-2, dtype="bf16"
        ),
    ],
)
def test_convolutions(any_pool, layer):
    assert check(any_pool, *convolution(**layer))


def random_layer(choose):
    stride = choose([1, 1, 2, 3])
    return convolution(
        last=choose([False, True]),
        groups=choose([1, 3, 8, 21]),
        inputs=choose([1, 1, 2, 3, 4, 16]),
        outputs=choose([1, 1, 2, 4, 8, 12, 16]),
        size=(choose([2, 7, 19]), choose([7, 16, 37])),
        taps=choose([2, 3, 4, 7]),
        stride=stride,
        dilation=choose([1, 2, -1] if stride == 1 else [1]),
        dtype=choose(["f32", "f32", "f16", "f64"]),
    )


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 150), marks=pytest.mark.long)])
def test_random_convolutions(any_pool, seeds):
    slid = 0
    for seed in seeds:
        choose = random.Random(seed).choice
        levels = choose([[], [], [tp.cubes(n=1, p=3, q=5)], [tp.walk(r=1)]])
        options = dict(partitioning=tp.Partitioning(*levels)) if levels else {}
        slid += check(any_pool, *random_layer(choose), choose([[], ["n"], ["p", "q"]]), **options)
    assert slid >= len(seeds) / 8


def test_pooling_keeps_its_fill_and_its_nans(any_pool):
    x = integers(0, "f32", 30, 21, 19) - 20
    x[4, 7, 3] = np.nan
    formula = "y[p, q, c] = max(pad(x[2 * p + r - 1, 2 * q + s - 1, c], -inf), r=3, s=3)"
    assert check(any_pool, formula, dict(x=x), dict(p=15, q=11))


def test_padding_times_an_infinite_weight_is_nan(pool):
    formula, inputs, space = convolution(True, 16, 1, 1, (8, 8), 3)
    inputs["w"][0, 0, 0, 5] = np.inf
    assert check(pool, formula, inputs, space)


def test_a_window_out_of_range_is_found(pool):
    formula = "y[p:40, q:40, c] = sum(x[p + r, q + s, c], r=3, s=3)"
    with fails("OUT_OF_RANGE"):
        pool.run(formula, dict(x=integers(0, "f32", 41, 42, 16)))
