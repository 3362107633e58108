"""Each capability in docs/tile_model.md runs fused, on the CPU and on simulated GPUs.

Where a conformance case shows one, it is used as it is: its kernels are compiled already.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.cases import CASES, MATMUL, Case, ints, normal
from tests.conformance.compare import assert_close, tolerance

ROOT = Path(__file__).parents[2]
TARGETS = ("cpu", "sm_80", "sm_90")
TENSOR_CORES = dict(sm_80="mma", sm_90="wgmma")
FEW_ROWS = dict(sm_80="mma", sm_90="mma")  # wgmma takes 64 at once.


@dataclass
class Fused:
    """A case, and the families of the kernels that it must run as, in order."""

    case: Case
    families: str
    cut: tp.Partitioning | None = None
    dynamic: tuple[str, ...] = ()
    tiles: dict[str, list[tuple[int, ...]]] = field(default_factory=dict)  # By input.
    leaves: dict[str, str] = field(default_factory=dict)  # The last kernel's, by target.
    grid: int | None = None
    targets: tuple[str, ...] = TARGETS
    long: bool = False


def conformance(families, *names, **expected):
    by_name = {case.name: case for case in CASES}
    return [Fused(by_name[name], families, **expected) for name in names]


def product(name, *levels, dtype="bf16", grid=None, leaf="auto", **expected):
    """A matmul that overhangs its tiles on every axis."""
    case = Case(name, MATMUL, dict(a=normal(72, 200, dtype=dtype), b=normal(200, 136, dtype=dtype)))
    cut = tp.Partitioning(*levels, grid=grid, leaf=leaf) if levels else None
    return Fused(case, "contract", cut, grid=grid, **expected)


def cut_up(name, case, family, *levels, **expected):
    return Fused(replace(case, name=name), family, tp.Partitioning(*levels), **expected)


TRANSPOSE = Case("", "y[j, i] = x[i, j]", dict(x=normal(37, 70)))
ROW_SUMS = Case("", "y[i] = sum(x[i, k], k)", dict(x=normal(5, 301)))
ROUTED = Case(
    "routed",
    "y[t, n] = sum(x[t, k] * w[expert[t], k, n], k)",
    dict(x=normal(150, 64, dtype="f16"), w=normal(5, 64, 40, dtype="f16"), expert=ints(0, 5, 150)),
)
SORT = "map reduce reduce reduce reduce reduce map map"
BLUR = Case(
    "separable",
    "y[p, q] = sum(a[r] * a[s] * x[p + r, q + s], r, s)",
    dict(a=normal(9), x=normal(48, 45)),
    dict(p=40, q=37),
)
CUBES, WALK = tp.cubes(m=64, n=64), tp.walk(k=32)

CAPABILITIES = {
    "grids": [
        cut_up("derived", TRANSPOSE, "map", tp.cubes(i=16, j=32), grid=9),
        cut_up("uncut", TRANSPOSE, "map", grid=1, long=True),
        product("stated", CUBES, grid=4, long=True),
    ],
    "orders": [
        cut_up("swizzled", TRANSPOSE, "map", tp.cubes(i=8, j=8).reversed("i").swizzled(2)),
        cut_up("planes-outermost", TRANSPOSE, "map", tp.planes(i=8), long=True),
        cut_up("units-outermost", TRANSPOSE, "map", tp.units(i=3, j=5), long=True),
    ],
    "storage": [
        Fused(replace(TRANSPOSE, name="map"), "map", tiles=dict(x=[(16, 12), (2, 3)])),
        product("product", CUBES, tiles=dict(a=[(48, 24), (4, 8)], b=[(6, 20)]), long=True),
    ],
    "products": [
        *conformance("contract", "matmul/f32", "matmul/batch-broadcast", "matmul/many-axes"),
        *conformance("contract", "semiring/min-plus", "semiring/max-plus"),
        product("dynamic", dynamic=("m", "n", "k"), leaves=TENSOR_CORES, long=True),
    ],
    "stages": [
        product("async", CUBES, WALK.stages(3).delivery("async"), leaves=TENSOR_CORES),
        product("sync", CUBES, WALK.stages(1).delivery("sync"), leaves=TENSOR_CORES, long=True),
        product("fillers", CUBES, WALK.stages(2).filled_by(2), leaves=TENSOR_CORES, long=True),
    ],
    "warpgroups": [
        product("tma", CUBES, WALK.delivery("tma"), leaf="wgmma", targets=("sm_90",)),
    ],
    "splits": [
        product("across-cubes", CUBES.across(k=3), WALK, leaves=TENSOR_CORES),
        product("stream", CUBES.shared_by(5), WALK, leaves=TENSOR_CORES, long=True),
        product("across-planes", CUBES, tp.walk(k=64), tp.planes(k=32), long=True),
    ],
    "reductions": [
        *conformance("reduce", "reduce/long-f16", "reduce/max-pool", "recipe/dft"),
        *conformance("rowwise", "reduce/arg-ties-and-nan"),
        cut_up("planes", ROW_SUMS, "reduce", tp.cubes().across(k=2), tp.planes(k=32), long=True),
    ],
    "convolutions": [
        *conformance("contract", "conv/1d-dilated", "conv/grouped", "conv/transposed"),
        *conformance("contract", "conv/2d-strided-padded", leaves=TENSOR_CORES),
        *conformance("reduce", "conv/depthwise"),
    ],
    "recipes": [
        *conformance("map", "recipe/arange", "recipe/uniform", "recipe/causal-mask"),
        Fused(BLUR, "reduce reduce"),
    ],
    "fusion": [
        *conformance("map", "map/functions", "write/window"),
        *conformance("contract", "matmul/epilogue", "write/accumulate"),
    ],
    "quantised": [
        *conformance("map", "quant/dequantize", "quant/odd-packed-rows"),
        *conformance("reduce map", "quant/quantize"),
        *conformance("contract", "quant/blocked-axis", "quant/codebook"),
        *conformance("contract", "matmul/i8", leaves=TENSOR_CORES),
        *conformance("contract", "quant/fp8-block-scaled", leaves=FEW_ROWS),
    ],
    "decoding": conformance("reduce", "quant/int4-decode"),
    "microscaling": conformance("contract", "quant/mxfp4", "quant/nvfp4", leaves=FEW_ROWS),
    "indexed": [
        *conformance("map", "map/gather", "indexed/page-append", "write/masked"),
        *conformance("map map map", "write/scatter-add"),
        *conformance("reduce", "indexed/ragged-sum"),
        *conformance("contract", "indexed/routed-by-tile"),
        Fused(ROUTED, f"{SORT} contract", leaves=FEW_ROWS, long=True),
        *conformance("attention", "attention/paged-decode", "attention/packed-sequences"),
    ],
    "attention": [
        *conformance("attention", "attention/plain", "attention/empty-rows"),
        *conformance(
            "attention",
            "attention/causal-grouped",
            "attention/window-softcap-alibi",
            leaves=TENSOR_CORES,
        ),
    ],
    "rows": [
        *conformance("rowwise", "rowwise/softmax", "rowwise/softmax-gradient"),
        *conformance("rowwise", "rowwise/rms-norm", "rowwise/layer-norm"),
    ],
}


@pytest.fixture
def on(request, gpu):
    """`on(target)` gives a pool."""
    return lambda target: request.getfixturevalue("pool") if target == "cpu" else gpu(target)


def families(plan):
    return [kernel.family for kernel in plan.kernels]


@pytest.mark.parametrize(
    ("target", "fused"),
    [
        pytest.param(
            target,
            fused,
            id=f"{name}-{fused.case.name}-{target}",
            marks=[pytest.mark.long] * fused.long,
        )
        for name, cases in CAPABILITIES.items()
        for fused in cases
        for target in fused.targets
    ],
)
def test_capability(on, target, fused):
    pool, case = on(target), fused.case
    tiled = {name: pool.put(case.inputs[name], tiles=tiles) for name, tiles in fused.tiles.items()}
    request = dict(
        formula=case.formula,
        inputs=case.inputs | tiled,
        space=tp.Space(case.space or {}, dynamic=fused.dynamic),
        partitioning=fused.cut,
        outputs=case.outputs,
    )
    plan = pool.explain(**request)
    print(plan)
    kernel = plan.kernels[-1]
    assert families(plan) == fused.families.split()
    assert kernel.leaf == fused.leaves.get(target, kernel.leaf)
    assert kernel.grid == (fused.grid or kernel.grid)
    for stated in fused.cut.levels if fused.cut else []:
        assert any(
            level.takers == stated.takers and level.edges.items() >= stated.edges.items()
            for level in kernel.partitioning.levels
        )

    got, again = pool.run(**request), pool.run(**request)
    want = reference.run(case.formula, case.inputs, case.space, case.outputs)
    if case.outputs is None:
        got, again, want = dict(y=got), dict(y=again), dict(y=want)
    for name, result in want.items():
        assert_close(got[name], result, tolerance(case, result))
        assert got[name].tobytes() == again[name].tobytes() or case.name == "write/scatter-add"


def test_the_table_names_every_capability():
    page = (ROOT / "docs/tile_model.md").read_text()
    assert re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE) == list(CAPABILITIES)
    for path in re.findall(r"`(\w+/test_\w+\.py)`", page):
        assert (ROOT / "tests" / path).exists()
