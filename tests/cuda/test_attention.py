"""Attention on simulated GPUs: each leaf, at ragged sizes and with enough keys to wrap the ring."""

import re

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.cases import CASES, Case, poisoned_pages
from tests.conformance.compare import assert_same
from tests.support import counts
from tests.support.attention import attention, qkv
from tests.support.basics import fails, integers, normal
from tests.support.fused import assert_runs_as, families

LONG = pytest.mark.long
HOMES = {"fma": "sm_80", "mma": "sm_80", "wgmma": "sm_90"}
TYPES = {"fma": "f32", "mma": "f16", "wgmma": "f16"}
TENSOR_CORES = ["mma", "wgmma"]
CAUSAL = "j <= i + size(j) - size(i)"


def check(pool, leaf, formula, inputs, cut=None, extents=None, dynamic=()):
    """It is one kernel, with that leaf, which is right and repeats its bits. Returns the kernel."""
    options = dict(partitioning=cut, space=tp.Space(extents or {}, dynamic=dynamic))
    assert_runs_as("attention", pool, Case("", formula, inputs, extents), **options)
    assert_same(*(pool.run(formula, inputs, **options) for _ in range(2)))
    (kernel,) = pool.explain(formula, inputs, **options).kernels
    assert kernel.leaf == leaf
    return kernel


def cut_for(leaf, walk=None, cubes=None, *more, **options):
    levels = [cubes or tp.cubes(h=1, i=128), *([walk] if walk else []), *more]
    return tp.Partitioning(*levels, leaf=leaf, **options)


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name.startswith("attention/")][:-1], ids=lambda c: c.name
)
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_conformance_cases_are_one_kernel(gpu, architecture, case):
    assert families(gpu(architecture), case) == ["attention"]


@pytest.mark.parametrize(
    ("leaf", "delivery", "stages"),
    [
        ("fma", "async", 2),
        ("mma", "async", 3),
        ("wgmma", "async", 3),
        ("wgmma", "tma", 2),
        *(pytest.param(leaf, "sync", 2, marks=LONG) for leaf in HOMES),
        *(pytest.param(leaf, "async", 1, marks=LONG) for leaf in HOMES),
        pytest.param("wgmma", "tma", 1, marks=LONG),
    ],
)
def test_each_leaf_and_delivery(gpu, leaf, delivery, stages):
    cut = cut_for(leaf, tp.walk(j=32).stages(stages).delivery(delivery), grid=3)
    inputs = qkv(139, 333, dtype=TYPES[leaf])
    kernel = check(gpu(HOMES[leaf]), leaf, attention(where=CAUSAL), inputs, cut)
    assert f".stages({stages})" in repr(kernel.partitioning)
    assert f".delivery('{delivery}')" in repr(kernel.partitioning)


def variants():
    half = qkv(77, 330, dtype="f16")
    bias = np.where(normal(77, 330) > -0.5, normal(77, 330, seed=3), np.float32(-np.inf))
    bias[0] = -np.inf
    lengths = qkv(77, 300, dtype="f16", heads=3) | dict(length=np.int32([0, 131, 300]))
    for head, length in enumerate(lengths["length"]):
        lengths["k"][head, length:] = lengths["v"][head, length:] = np.nan
    return [
        Case("window", attention(where="i + 100 < j <= i + 170"), half),
        Case("lengths", attention(where="j < length[h]"), lengths),
        Case("holes", attention(where="(i + j) % 3 != 0 and j <= 4 * i"), half),
        Case("bias", attention("dot * 3 + bias[i, j]"), half | dict(bias=bias)),
        Case("odd-sizes", attention(), qkv(41, 131, 13, 7, "f16")),
        Case("wide", attention(), qkv(70, 200, 192, 300, "bf16", heads=1)),
        Case(
            "transposed",
            attention(key="k[h, d, j]", value="v[h, e, j]"),
            half | dict(k=normal(2, 24, 328, dtype="f16"), v=normal(2, 40, 328, dtype="f16")),
        ),
        Case(
            "quantised",
            attention(key="k[h, j, d] * s[h, j]", value="f16(v[h, j, e] * s[h, j])"),
            half
            | dict(
                k=integers(0, "i8", 2, 330, 24),
                v=integers(1, "i4", 2, 330, 40),
                s=normal(2, 330, dtype="f16"),
            ),
        ),
        Case(
            "many-axes",
            "o[a, i, e, f] = sum(softmax(sum(q[i, a, c, d] * k[p, j, c, d], c, d), p, j)"
            " * v[j, p, e, f], p, j)",
            dict(
                q=normal(77, 3, 2, 5, dtype="f16"),
                k=normal(3, 21, 2, 5, dtype="f16"),
                v=normal(21, 3, 3, 17, dtype="f16"),
            ),
        ),
    ]


@LONG
@pytest.mark.parametrize("case", variants(), ids=lambda case: case.name)
@pytest.mark.parametrize("leaf", TENSOR_CORES)
def test_any_score_mask_and_operand(gpu, leaf, case):
    check(gpu(HOMES[leaf]), leaf, case.formula, case.inputs)


@pytest.mark.parametrize(
    ("leaf", "rows"),
    [("mma", 1), pytest.param("mma", 40, marks=LONG), pytest.param("wgmma", 40, marks=LONG)],
)
def test_grouped_heads_share_paged_keys(gpu, leaf, rows):
    formula = """
        key = k[table[b, j // 16], j % 16, h // 4, d]
        value = v[table[b, j // 16], j % 16, h // 4, e]
        score = sum(q[b, h, i, d] * key, d) / 8
        o[b, h, i, e] = sum(softmax(score, j, where=j < length[b]) * value, j)"""
    length = np.int32([1000, 17, 0])
    table = np.full((3, 64), 65, np.int32)  # That page is all NaN.
    table[0, :63], table[1, :2] = np.split(np.random.default_rng(0).permutation(65), [63])
    inputs = dict(q=normal(3, 8, rows, 32, dtype="f16"), table=table, length=length)
    inputs |= {name: poisoned_pages(table, length, 66, 16, 2, 32) for name in "kv"}
    pool = gpu(HOMES[leaf])
    kernel = check(pool, leaf, formula, inputs, extents=dict(j=1024))
    cubes = kernel.partitioning.levels[0]
    assert cubes.edges["h // 4"] == 1
    assert rows > 1 or (cubes.edges["h % 4"] >= 4 and "across(j=" in repr(cubes))
    table[0, 40] = 66
    with fails("OUT_OF_RANGE", "a read of"):
        pool.run(formula, inputs, space=tp.Space(dict(j=1024), dynamic=[]))


@pytest.mark.parametrize(
    ("cubes", "planes"),
    [
        pytest.param(tp.cubes(h=1, i=64).across(j=5), tp.planes(j=32), id="across-planes-too"),
        pytest.param(tp.cubes(h=1, i=64, e=16).shared_by(5), None, id="stream", marks=LONG),
        pytest.param(tp.cubes(i=50).reversed("i").swizzled(2), None, id="order", marks=LONG),
    ],
)
@pytest.mark.parametrize("leaf", [pytest.param("fma", marks=LONG), *TENSOR_CORES])
def test_splits_merge_by_log_sum_exp(gpu, leaf, cubes, planes):
    cut = cut_for(leaf, tp.walk(j=64), cubes, *([planes] if planes else []))
    inputs = qkv(70, 400, dtype=TYPES[leaf])
    kernel = check(gpu(HOMES[leaf]), leaf, attention("dot", "j <= 5 * i + 10"), inputs, cut)
    assert not planes or "kPlaneDepth = 32;" in kernel.source


@LONG
@pytest.mark.parametrize("leaf", HOMES)
def test_sums_carry_between_slices(gpu, leaf):
    pool, inputs = gpu(HOMES[leaf], clock_khz=100), qkv(139, 700, dtype=TYPES[leaf])
    formula = attention(where="i + 130 < j <= i + 500")
    assert "kCarries = true" in check(pool, leaf, formula, inputs, cut_for(leaf, grid=3)).source


@LONG
@pytest.mark.parametrize("leaf", TENSOR_CORES)
def test_dynamic_extents_share_a_kernel(gpu, leaf):
    pool, formula = gpu(HOMES[leaf]), attention(where=CAUSAL)
    kernels = [
        check(pool, leaf, formula, inputs, cut_for(leaf), dynamic=["h", "i", "j"])
        for inputs in (qkv(70, 200, dtype="f16"), qkv(201, 77, dtype="f16", heads=3))
    ]
    assert kernels[0].source == kernels[1].source


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_bounds_skip_the_tiles_that_are_masked(architecture):
    formula = attention(where="i - before < j <= i + after")
    inputs = qkv(1024, 1024, 32, 32, "bf16", heads=1)
    with counts.counting(architecture) as counter:
        full, causal, window = (
            sum(launch["multiply_adds"] for launch in counter.count(formula, inputs | reach))
            for reach in (
                dict(before=1024, after=1024),
                dict(before=1024, after=0),
                dict(before=100, after=0),
            )
        )
    assert full == 1024 * 1024 * (32 + 32)
    assert causal <= 0.57 * full
    assert window <= 0.25 * full


def test_what_cannot_be_honoured_is_refused(gpu):
    with fails("FAILED_PRECONDITION", "16-bit floats"):
        gpu("sm_90").explain(attention(), qkv(70, 90), partitioning=cut_for("wgmma"))
    with fails("FAILED_PRECONDITION", "KiB of shared memory, cuda:0 has 227"):
        cut = cut_for("wgmma", tp.walk(j=128).stages(9))
        gpu("sm_90").explain(attention(), qkv(70, 900, 128, 128, "f16"), partitioning=cut)


@pytest.mark.parametrize("slow", [False, pytest.param(True, marks=LONG)])
def test_causal_tiles_are_dealt_to_cubes_that_stay(gpu, slow):
    pool = gpu("sm_90", multiprocessors=2, **({"clock_khz": 100} if slow else {}))
    kernel = check(pool, "wgmma", attention(where=CAUSAL), qkv(300, 300, dtype="f16", heads=3))
    assert re.search("kDealtBatches = [1-9]", kernel.source)


@pytest.mark.parametrize("score", ["dot * 1e9", pytest.param("dot * -1e4", marks=LONG)])
@pytest.mark.parametrize("leaf", TENSOR_CORES)
def test_a_folded_scale_leaves_huge_scores_finite(gpu, leaf, score):
    inputs = {
        name: integers(i, "f16", *x.shape) for i, (name, x) in enumerate(qkv(70, 200).items())
    }
    check(gpu(HOMES[leaf]), leaf, attention(score), inputs)
