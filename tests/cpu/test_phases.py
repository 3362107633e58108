"""Transposed convolutions, each of whose phases multiplies only the taps that it has."""

import random

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support.basics import integers


def transposed(last, inputs, outputs, taps, stride, dilation=1, dtype="f32"):
    offsets = [f"({p} + {taps // 2} - {dilation} * {r})" for p, r in ("pr", "qs")]
    place = ", ".join(f"{offset} // {stride}" for offset in offsets)
    kept = " and ".join(f"{offset} % {stride} == 0" for offset in offsets)
    x, y, w = f"c, {place}", "o, p, q", "c, o, r, s"
    shapes = (inputs, 4, 5), (inputs, outputs, taps, taps)
    if last:
        x, y, w = f"{place}, c", "p, q, o", "r, s, c, o"
        shapes = (4, 5, inputs), (taps, taps, inputs, outputs)
    formula = f"y[{y}]: f32 = sum(pad(x[{x}]) * w[{w}], c, r, s, where={kept}) + 1"
    arrays = dict(x=integers(0, dtype, *shapes[0]), w=integers(1, dtype, *shapes[1]))
    return formula, arrays, dict(p=4 * stride, q=5 * stride - 1)


def check(pool, formula, arrays, space, **options):
    """Returns whether taps were left out. Its later runs may use a prepared copy."""
    want = reference.run(formula, arrays, space=space)
    inputs = {name: pool.put(array) for name, array in arrays.items()}
    options["space"] = tp.Space(space, dynamic=[])
    for _ in range(3):
        assert_same(pool.run(formula, inputs, **options), want)
    return "bool Keeps(" in pool.explain(formula, inputs, **options).kernels[-1].source


@pytest.mark.parametrize(("taps", "stride"), [(3, 2), (2, 3)])
def test_a_phase_may_have_few_taps_or_none(pool, taps, stride):
    assert check(pool, *transposed(True, 300, 64, taps, stride))


def test_a_batch_that_is_left_out_is_not_multiplied(pool):
    formula = "y[b, i, j] = sum(x[b, i, k] * w[b, k, j], k, where=b % 3 != 1)"
    arrays = dict(x=integers(0, "f32", 4, 40, 700), w=integers(1, "f32", 4, 700, 70))
    assert check(pool, formula, arrays, {})


def test_an_infinite_weight_reaches_its_own_phase_alone(pool):
    formula, arrays, space = transposed(False, 9, 20, taps=3, stride=2)
    arrays["w"][0, 0, 2, 2] = np.inf
    assert check(pool, formula, arrays, space)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.long)])
def test_random_layers(any_pool, seeds):
    trimmed = 0
    for seed in seeds:
        choose = random.Random(seed).choice
        layer = transposed(
            last=choose([False, True]),
            inputs=choose([3, 16, 45, 130]),
            outputs=choose([5, 16, 40]),
            taps=choose([1, 2, 3, 3, 5]),
            stride=choose([2, 2, 3]),
            dilation=choose([1, 1, -1]),
            dtype=choose(["f32", "f32", "bf16", "i8"]),
        )
        levels = choose([[], [], [tp.walk(c=7)], [tp.cubes().across(c=3)]])
        options = dict(partitioning=tp.Partitioning(*levels)) if levels else {}
        trimmed += check(any_pool, *layer, **options)
    assert trimmed >= len(seeds) / 4
