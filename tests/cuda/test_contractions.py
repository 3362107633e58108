"""Every leaf and delivery on simulated GPUs, at ragged sizes and deep enough to wrap the ring."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_same
from tests.support import counts
from tests.support.basics import MATMUL, fails, integers

LONG = pytest.mark.long
HOMES = {"fma": "sm_80", "mma": "sm_89", "wgmma": "sm_90"}


def product(pool, cut, types=("bf16", "bf16"), layouts=("mk", "kn"), size=(136, 168, 656), **how):
    """Checks a matmul of small whole numbers, which every leaf gets exactly. Returns its kernel."""
    extents = dict(zip("mnk", size, strict=True))
    inputs = {
        name: integers(
            seed, dtype, *(extents[axis] for axis in axes), low=0 if dtype == "u8" else -4
        )
        for seed, (name, dtype, axes) in enumerate(zip("ab", types, layouts, strict=True))
    }
    left, right = (", ".join(axes) for axes in layouts)
    formula = f"c[m, n]: {how.pop('result', 'f32')} = sum(a[{left}] * b[{right}], k)"
    options = dict(partitioning=cut, space=tp.Space({}, dynamic=how.pop("dynamic", [])), **how)
    got = pool.run(formula, inputs, **options)
    want = np.einsum(f"{','.join(layouts)}->mn", *(x.astype(np.float32) for x in inputs.values()))
    assert_same(got, want.astype(got.dtype))
    return pool.explain(formula, inputs, **options).kernels[0]


def cut_for(leaf, walk=None, cubes=None, **options):
    levels = [cubes or tp.cubes(m=128, n=128), *([walk] if walk else [])]
    return tp.Partitioning(*levels, leaf=leaf, **options)


def deliveries(kernel):
    """Of the rows, then of the columns."""
    return [
        line.split("::k")[1][:-1].lower()
        for line in kernel.source.splitlines()
        if "Delivery::" in line
    ]


@pytest.mark.parametrize("layouts", [("mk", "kn"), ("km", "nk")], ids="-".join)
@pytest.mark.parametrize(
    ("leaf", "delivery"),
    [
        *((leaf, delivery) for leaf in HOMES for delivery in ("sync", "async")),
        ("wgmma", "tma"),
    ],
)
def test_each_leaf_and_delivery(gpu, leaf, delivery, layouts):
    dtype, depth = ("f32", 16) if leaf == "fma" else ("bf16", 64)
    cut = cut_for(leaf, tp.walk(k=depth).stages(3).delivery(delivery))
    kernel = product(gpu(HOMES[leaf]), cut, (dtype, dtype), layouts)
    assert (kernel.leaf, deliveries(kernel)) == (leaf, [delivery] * 2)
    assert f".delivery('{delivery}')" in repr(kernel.partitioning)


@pytest.mark.parametrize(
    "layouts", [("mk", "nk"), pytest.param(("km", "kn"), marks=LONG)], ids="-".join
)
@pytest.mark.parametrize(
    "types",
    [("f16", "f16"), ("i8", "u8"), ("f8e4m3", "f8e5m2"), ("f32", "f32"), ("bf16", "i4")],
    ids="-".join,
)
@pytest.mark.parametrize("leaf", ["mma", "wgmma"])
def test_each_type_of_tensor_core(gpu, leaf, types, layouts):
    kernel = product(gpu(HOMES[leaf]), cut_for(leaf), types, layouts, tf32=True)
    held = {"f32": "tf32", "i4": "bf16"}
    for dtype in types:
        assert f"Format = {held.get(dtype, dtype).capitalize()};" in kernel.source


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((131, 77, 333), ["sync", "sync"]),
        ((131, 78, 332), ["async", "async"]),
        ((131, 77, 328), ["tma", "sync"]),
    ],
)
def test_alignment_rules_out_the_faster_deliveries(gpu, size, expected):
    assert deliveries(product(gpu("sm_90"), cut_for("wgmma"), size=size)) == expected


def test_a_view_that_starts_anywhere(gpu):
    pool = gpu("sm_90")
    flat, b = integers(0, "bf16", 70 * 128 + 1), integers(1, "bf16", 128, 64)
    a = pool.put(flat).view((70, 128), offset=1)
    want = flat[1:].reshape(70, 128).astype(np.float32) @ b.astype(np.float32)
    assert_same(pool.run(MATMUL, dict(a=a, b=b)), want.astype(b.dtype))


@pytest.mark.parametrize("stages", [1, 2, 5])
@pytest.mark.parametrize(
    ("leaf", "delivery"), [("mma", "async"), ("wgmma", "async"), ("wgmma", "tma")]
)
def test_any_number_of_stages(gpu, leaf, delivery, stages):
    cut = cut_for(
        leaf, tp.walk(k=32).stages(stages).delivery(delivery), tp.cubes(m=64, n=64), grid=2
    )
    assert f"kStages = {stages};" in product(gpu(HOMES[leaf]), cut).source


@pytest.mark.parametrize(
    "cubes",
    [
        tp.cubes(m=64, n=64).across(k=3).reversed("m").swizzled(2),
        tp.cubes(m=64, n=64).shared_by(5),
        pytest.param(tp.cubes(m=50, n=27), marks=LONG),
        pytest.param(tp.cubes(), marks=LONG),
    ],
    ids=repr,
)
@pytest.mark.parametrize("leaf", HOMES)
def test_splits_and_orders(gpu, leaf, cubes):
    product(gpu(HOMES[leaf]), cut_for(leaf, tp.walk(k=48), cubes))


@pytest.mark.parametrize(
    "cubes",
    [tp.cubes(m=64, n=64), pytest.param(tp.cubes(m=64, n=64).across(k=3), marks=LONG)],
    ids=repr,
)
@pytest.mark.parametrize("leaf", HOMES)
def test_planes_share_a_sum(gpu, leaf, cubes):
    cut = tp.Partitioning(cubes, tp.walk(k=64), tp.planes(k=32), leaf=leaf)
    kernel = product(gpu(HOMES[leaf]), cut)
    assert (kernel.leaf, "kPlaneDepth = 32;" in kernel.source) == (leaf, True)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_ragged_batches_walk_only_their_own_range(architecture):
    formula = "c[s:3, m, n] = sum(a[t, m] * b[t, n], t, where=start[s] <= t < start[s + 1])"
    inputs = dict(a=integers(0, "bf16", 1024, 64), b=integers(1, "bf16", 1024, 64))
    inputs["a"][1000:] = np.nan
    with counts.counting(architecture) as counter:
        launches = counter.count(formula, inputs | dict(start=np.int32([0, 300, 300, 1000])))
    assert 1000 * 64 * 64 <= sum(launch["multiply_adds"] for launch in launches) <= 1200 * 64 * 64


@pytest.mark.parametrize("result", ["bf16", "f32"])
def test_default_cubes_stay_and_store_by_tma(gpu, result):
    pool = gpu("sm_90", multiprocessors=2)
    kernel = product(pool, None, size=(500, 1000, 328), result=result)
    assert (kernel.leaf, kernel.grid) == ("wgmma", 1)  # One cluster of two.
    assert "kStoresByTma = true" in kernel.source
    assert "swizzled" in repr(kernel.partitioning)


@pytest.mark.parametrize("leaf", HOMES)
def test_sums_carry_between_slices(gpu, leaf):
    kernel = product(gpu(HOMES[leaf], clock_khz=100), cut_for(leaf, grid=3))
    assert "kCarries = true" in kernel.source


def test_stages_that_the_server_chose_can_be_stated(gpu):
    cut = cut_for("fma", tp.walk(k=64))  # 64 KiB a stage, of 99.
    reported = product(gpu("sm_89"), cut, ("f32", "f32")).partitioning
    assert ".stages(1)" in repr(reported)
    assert product(gpu("sm_89"), reported, ("f32", "f32")).partitioning == reported


def test_dynamic_extents_share_a_kernel(gpu):
    sizes = [(72, 136, 200), (200, 72, 136)]
    kernels = [
        product(gpu("sm_90"), cut_for("wgmma"), size=size, dynamic=list("mnk")) for size in sizes
    ]
    assert kernels[0].source == kernels[1].source


@pytest.mark.parametrize(
    ("formula", "shapes", "expected"),
    [
        (
            "y[n, h:9, w:11, o]: f32 ="
            " relu(sum(pad(a[n, h + r - 1, w + s - 1, c]) * b[o, r, s, c], r, s, c))",
            dict(a=(2, 9, 11, 24), b=(40, 3, 3, 24)),
            "async",
        ),
        (
            "y[m, n]: f32 = sum(a[i32(abs(s[m, 0])), k] * (b[n, k] * s[n, k // 32]), k) + s[n, 1]",
            dict(a=(5, 160), b=(72, 160), s=(72, 5)),
            "async",
        ),
    ],
    ids=["window", "gather-and-scale"],
)
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_computed_operands_reach_the_tensor_cores(gpu, architecture, formula, shapes, expected):
    inputs = {name: integers(len(shape), "bf16", *shape) for name, shape in shapes.items()}
    pool = gpu(architecture)
    assert_same(pool.run(formula, inputs), reference.run(formula, inputs))
    kernel = pool.explain(formula, inputs).kernels[-1]
    assert kernel.leaf == {"sm_80": "mma", "sm_90": "wgmma"}[architecture]
    assert deliveries(kernel)[0] == expected


@pytest.mark.parametrize(("monoid", "dtype"), [("min", "f32"), ("max", "f64"), ("min", "i32")])
def test_semirings_pad_with_their_identity(gpu, monoid, dtype):
    formula = f"c[m, n] = {monoid}(a[m, k] + b[k, n], k)"
    low, high = (1, 90) if monoid == "min" else (-90, 0)
    inputs = {
        name: integers(seed, dtype, *shape, low=low, high=high)
        for seed, (name, shape) in enumerate(dict(a=(45, 52), b=(52, 70)).items())
    }
    pool = gpu("sm_75")
    assert_same(pool.run(formula, inputs), reference.run(formula, inputs))
    assert "FmaLeaf" in pool.explain(formula, inputs).kernels[0].source


def test_f32_stays_off_the_tensor_cores_unless_asked(gpu):
    inputs = dict(a=np.full((64, 64), 1 + 2**-12, np.float32), b=np.ones((64, 64), np.float32))
    assert (gpu("sm_90").run(MATMUL, inputs) == 64 + 2**-6).all()
    assert (gpu("sm_90").run(MATMUL, inputs, tf32=True) == 64).all()


def test_a_filler_reports_a_read_out_of_range(gpu):
    ids = np.arange(70)
    inputs = dict(a=integers(0, "bf16", 69, 64), b=integers(1, "bf16", 64, 64), ids=ids)
    with fails("OUT_OF_RANGE", "a read of a"):
        gpu("sm_90").run("c[m, n] = sum(a[ids[m], k] * b[k, n], k)", inputs)


@pytest.mark.parametrize(
    ("architecture", "dtype", "cut", "words"),
    [
        (
            "sm_90",
            "bf16",
            cut_for("auto", tp.walk(k=128).stages(4)),
            "needs 256 KiB of shared memory, cuda:0 has 227",
        ),
        (
            "sm_75",
            "f32",
            cut_for("auto", tp.walk(k=32).stages(3)),
            "needs 96 KiB of shared memory, cuda:0 has 64",
        ),
        (
            "sm_80",
            "bf16",
            tp.Partitioning(tp.cubes(m=256, n=256), tp.planes(m=16, n=32), leaf="mma"),
            "needs 4096 threads in a cube, cuda:0 has 1024",
        ),
        (
            "sm_80",
            "bf16",
            tp.Partitioning(tp.cubes(m=128, n=128), tp.planes(m=128, n=128), leaf="mma"),
            "needs 552 registers",
        ),
        ("sm_80", "bf16", cut_for("wgmma"), "cuda:0 has no wgmma leaf"),
        ("sm_75", "f16", cut_for("mma"), "cuda:0 has no mma leaf"),
        ("sm_90", "f32", cut_for("wgmma"), "f32 with tf32"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_numbers(gpu, architecture, dtype, cut, words):
    pool = gpu(architecture)
    a = integers(0, dtype, 512, 512)
    before = pool.status().compilations
    with fails("FAILED_PRECONDITION", words):
        pool.run(MATMUL, dict(a=a, b=a), partitioning=cut)
    assert pool.status().compilations == before
