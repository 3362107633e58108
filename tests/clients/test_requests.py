"""Plans, spaces and partitionings as the client shows them, and requests that are refused."""

import pickle

import pytest

import tilepool as tp
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MATMUL, assert_serves, invalid, normal

OPERANDS = dict(a=normal(70, 96), b=normal(96, 50))
PRODUCT = OPERANDS["a"] @ OPERANDS["b"]
EVERY_OPTION = tp.Partitioning(
    tp.cubes(m=32, n=32).across(k=2).reversed("m").swizzled(2),
    tp.walk(k=16).stages(3).filled_by(1).delivery("tma"),
    tp.planes(m=16),
    tp.units(m=4, n=8),
    grid=3,
    leaf="fma",
)


def test_a_plan_describes_its_kernels(pool):
    plan = pool.explain(MATMUL + "; y[n] = max(c[m, n] * c[0, n], m); z[n] = y[n] + 1", OPERANDS)
    assert [kernel.family for kernel in plan.kernels] == ["contract", "reduce"]
    kernel = plan.kernels[0]
    assert (plan.device, kernel.result, kernel.leaf) == ("cpu", "c", "fma")
    assert kernel.space.extents == dict(m=70, n=50, k=96)
    assert kernel.grid >= 1
    assert "#include" in kernel.source
    header, first, *_ = str(plan).splitlines()
    assert header.index("family") == first.index("contract")
    assert repr(kernel.partitioning.levels[0]) in first


@pytest.mark.parametrize("stated", [None, tp.Partitioning(), EVERY_OPTION], ids=str)
def test_a_plans_partitioning_gives_the_same_bits(pool, stated):
    planned = pool.explain(MATMUL, OPERANDS, partitioning=stated).kernels[0].partitioning
    got = pool.run(MATMUL, OPERANDS, partitioning=stated)
    assert_close(got, PRODUCT)
    assert_same(pool.run(MATMUL, OPERANDS, partitioning=planned), got)


def test_stated_edges_are_kept(pool):
    partitioning = {"c": tp.Partitioning(tp.cubes(m=24, n=20))}
    plan = pool.explain(MATMUL + "; y[m, n] = c[n, m]", OPERANDS, partitioning=partitioning)
    cubes = plan.kernels[0].partitioning.levels[0]
    assert (cubes.takers, cubes.edges, plan.kernels[0].grid) == ("cubes", dict(m=24, n=20), 9)


@pytest.mark.parametrize(
    "value",
    [
        EVERY_OPTION,
        tp.Partitioning(),
        tp.cubes(m=8).shared_by(5),
        tp.Space(dict(m=3)),
        tp.Space(dict(m=3), dynamic=[]),
        tp.Space(dynamic=["m"]),
    ],
    ids=str,
)
def test_descriptions_are_values(value):
    for twin in (eval(repr(value), vars(tp)), pickle.loads(pickle.dumps(value))):
        assert twin == value
        assert hash(twin) == hash(value)
    with pytest.raises(AttributeError):
        value.grid = 1


def test_equality_goes_by_meaning():
    level = tp.cubes(m=8, n=4)
    assert level.swizzled(2) != level
    assert level == tp.cubes(n=4, m=8) != tp.planes(n=4, m=8)
    assert tp.Space(dict(m=3)) != tp.Space(dict(m=3), dynamic=[])


@pytest.mark.parametrize(
    ("describe", "word"),
    [
        (lambda: tp.Partitioning(tp.cubes(rows=8)), "rows"),
        (lambda: tp.Partitioning(tp.cubes(m=0)), "m"),
        (lambda: tp.Partitioning(tp.cubes(m=8.0)), "integer"),
        (lambda: tp.Partitioning(tp.cubes(k=8)), "k"),
        (lambda: tp.Partitioning(tp.cubes(m=8), tp.planes(m=3)), "divide"),
        (lambda: tp.Partitioning(tp.units(m=2), tp.cubes(m=2)), "order"),
        (lambda: tp.Partitioning(tp.cubes(m=8).across(m=2)), "across"),
        (lambda: tp.Partitioning(tp.cubes(m=8).shared_by(2), grid=2), "shared_by"),
        (lambda: tp.Partitioning(tp.cubes(m=8).stages(2)), "stages"),
        (lambda: tp.Partitioning(tp.walk(k=8).stages(0)), "stages"),
        (lambda: tp.Partitioning(tp.walk(k=8).delivery("post")), "post"),
        (lambda: tp.Partitioning(tp.cubes(m=8), grid=0), "grid"),
        (lambda: tp.Partitioning(leaf="oak"), "oak"),
        (lambda: tp.Partitioning([tp.cubes(m=8)]), "level"),
        (lambda: tp.cubes(m=8), "Partitioning"),
        (lambda: {"elsewhere": tp.Partitioning()}, "elsewhere"),
    ],
)
def test_bad_partitionings(pool, describe, word):
    with invalid(word):
        pool.run(MATMUL, OPERANDS, partitioning=describe())
    assert_serves(pool)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (dict(space=dict(m=-1)), "-1"),
        (dict(space=dict(m=70.0)), "integer"),
        (dict(space=dict(m=2**63)), "64 bits"),
        (dict(space=[70]), "dict"),
        (dict(space=tp.Space(dynamic=["rows"])), "rows"),
        (dict(outputs=["absent"]), "absent"),
        (dict(outputs="c"), "list"),
        (dict(keep=["absent"]), "absent"),
        (dict(keep="c"), "list"),
        (dict(device="abacus"), "abacus"),
        (dict(device=0), "string"),
    ],
    ids=str,
)
def test_bad_options(pool, options, word):
    with invalid(word):
        pool.run(MATMUL, OPERANDS, **options)
    assert_serves(pool)


@pytest.mark.parametrize(
    ("formula", "word"),
    [
        pytest.param("", "empty", id="empty"),
        pytest.param(b"y = 1", "string", id="bytes"),
        pytest.param("y = \ud800", "Unicode", id="surrogate"),
        pytest.param("y = 1" + " " * 13_000_000, "12 MiB", id="long"),
        pytest.param("y = " + "(" * 5000 + "1" + ")" * 5000, "200", id="deep"),
        pytest.param("y = 1 +" + " 1 +" * 100_000 + " $", "line 1", id="long line"),
        pytest.param("y = " + "z" * 100_000, "zzz", id="long name"),
        pytest.param("\n".join(f"y{i} = 1" for i in range(100_001)), "statements", id="statements"),
        pytest.param(f"y = {2**64}", "64 bits", id="literal"),
        pytest.param("y = __import__('os')", "line 1", id="python"),
    ],
)
def test_bad_formulas(pool, formula, word):
    with invalid(word):
        pool.run(formula)
    assert_serves(pool)


def test_bad_inputs(pool):
    with invalid("dict"):
        pool.run(MATMUL, [normal(2, 2)])
    with invalid("name"):
        pool.run(MATMUL, {0: normal(2, 2)})
    with invalid("16"):
        pool.put(normal(*[1] * 17))


def test_an_error_points_at_its_place(pool):
    with invalid("line 2", "column 10") as caught:
        pool.run("c[m] = a[m]\nd[m] = 1+sqr(c[m])", dict(a=normal(2)))
    lines = str(caught.value).splitlines()
    source = next(number for number, line in enumerate(lines) if "1+sqr" in line)
    assert lines[source + 1].index("^") == lines[source].index("sqr")
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (twin.code, str(twin)) == (caught.value.code, str(caught.value))


def test_options_that_change_nothing_on_the_cpu(pool):
    (device,) = pool.status().devices
    assert device == device.name == "cpu"
    got = pool.run(MATMUL, OPERANDS, device=device, tf32=True, timeout=float("inf"))
    assert_close(got, PRODUCT)
