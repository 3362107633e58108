"""What the planner makes of programs of many statements."""

import numpy as np
import pytest

import tilepool as tp
from examples.operations import PROGRAMS
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MIB, fails, normal


def families(plan):
    return [kernel.family for kernel in plan.kernels]


def notes(plan):
    return "\n".join(note for kernel in plan.kernels for note in kernel.notes)


def checked(pool, formula, inputs, outputs=None, **options):
    """The plan, once its results have matched the reference's."""
    got = pool.run(formula, inputs, outputs=outputs, **options)
    want = reference.run(formula, inputs, outputs=outputs)
    for name in outputs or ():
        assert_close(got[name], want[name])
    if outputs is None:
        assert_close(got, want)
    return pool.explain(formula, inputs, outputs=outputs, **options)


def shapes_of(program, **extents):
    return {name: [extents[axis] for axis in axes] for name, axes in program.inputs.items()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_operation_a_statement_plans_as_well_as_by_hand(each_pool, name):
    program = PROGRAMS[name]
    shapes = shapes_of(program, h=2, i=20_000, c=30_000, d=64)
    inputs = {name: np.broadcast_to(np.float32(0), shape) for name, shape in shapes.items()}
    spelled, fused = (each_pool.explain(text, inputs) for text in program[:2])
    # A loss that picks one of its logits stores them, a block at a time.
    assert len(spelled.kernels) <= len(fused.kernels) + (name == "loss"), f"{spelled}\n{fused}"
    assert spelled.workspace_bytes < 200 * MIB  # i by c would take 2,300.
    assert ("attention" in families(spelled)) == (name == "attention")


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_operation_a_statement_is_right(pool, name):
    program = PROGRAMS[name]
    shapes = shapes_of(program, h=2, i=37, c=50, d=24)
    inputs = {name: normal(*shapes[name], seed=seed) for seed, name in enumerate(shapes)}
    checked(pool, program.by_operation, inputs)


X = dict(x=normal(40, 48), r=normal(40, 48, seed=1), w=normal(48, 48), u=normal(48, 48, seed=1))


def test_dead_statements_go_and_common_ones_merge(pool):
    formula = """
        unused[i, j] = sum(r[i, k] * u[k, j], k)
        a[i, j] = sum(x[i, k] * w[k, j], k)
        b[m, n] = sum(x[m, d] * w[d, n], d)
        y[i, j] = a[i, j] * b[i, j]"""
    assert families(checked(pool, formula, X)) == ["contract"]


def test_views_and_concatenations_are_index_arithmetic(pool):
    formula = """
        flat[n:1920] = x[n // 48, n % 48]
        back[i:40, k:48] = flat[i * 48 + k]
        both[i:80, k:48] = 0.0
        both[0 + i, k] = back[i, k]
        both[40 + i, k] = r[i, k]
        wt[j, k] = w[k, j]
        y[i, j] = sum(both[i, k] * wt[j, k], k)"""
    plan = checked(pool, formula, X)
    assert [kernel.lines for kernel in plan.kernels] == [(2, 3, 4, 5, 6, 7, 8)]


@pytest.mark.parametrize(
    ("formula", "outputs"),
    [
        ("m[i] = mean(x[i, k], k); s[i] = mean(x[i, k] ** 2, k)", ["m", "s"]),
        ("m[i] = mean(x[i, k], k); v[i] = mean((x[i, k] - m[i]) ** 2, k)", ["m", "v"]),
        ("h[i, k] = x[i, k] + r[i, k]; y[i, k] = h[i, k] / sum(h[i, k] ** 2, k)", ["h", "y"]),
        ("w[i, k] = 0.9 * w[i, k] + 1; u[i, k] = u[i, k] - 0.1 * w[i, k]", ["w", "u"]),
        ("y[o] = silu(sum(x[0, k] * w[o, k], k)) * sum(x[0, k] * u[o, k], k)", ["y"]),
    ],
    ids=["moments", "variance", "residual", "optimiser", "swiglu"],
)
def test_siblings_share_a_kernel(each_pool, formula, outputs):
    assert len(checked(each_pool, formula, X, outputs).kernels) == 1


@pytest.mark.parametrize("dtype", ["bf16", "f8e4m3", "i4"])
def test_a_fused_temporary_keeps_its_rounding(pool, dtype):
    formula = f"t[i, k] = {dtype}(x[i, k] * 8); y[i, k]: f32 = t[i, k] * 2"
    assert_same(pool.run(formula, X), reference.run(formula, X))
    assert len(pool.explain(formula, X).kernels) == 1


def test_a_spelled_out_softmax_gives_nan_for_an_empty_row(each_pool):
    formula = PROGRAMS["attention"].by_operation.replace("j <= i", "j < i")
    inputs = {name: normal(1, 20, 16, seed=seed) for seed, name in enumerate("qkv")}
    assert families(checked(each_pool, formula, inputs)) == ["attention"]
    assert np.isnan(each_pool.run(formula, inputs)[0, 0]).all()


def test_a_stated_partitioning_is_honoured(pool):
    formula = "t[i, k] = exp(x[i, k]); y[i] = sum(t[i, k], k)"
    cut = tp.Partitioning(tp.cubes(i=7))
    plan = checked(pool, formula, X, partitioning=dict(t=cut))
    assert plan.kernels[0].partitioning.levels[0] == cut.levels[0]
    assert "t is stored, because it has a stated partitioning" in notes(plan)


def test_a_plan_says_why_in_the_users_names_and_lines(pool):
    formula = (
        "\nscores[i, j] = sum(x[i, k] * w[k, j], k)\n\ny[i, j] = sum(scores[i, k] * u[k, j], k)"
    )
    plan = pool.explain(formula, X)
    assert [kernel.lines for kernel in plan.kernels] == [(2,), (4,)]
    assert "scores is stored, because line 4 would repeat its reduction" in notes(plan)
    assert plan.kernels[0].operations == 2 * 40 * 48 * 48
    assert plan.kernels[0].bytes == 4 * (2 * 40 * 48 + 48 * 48)


@pytest.mark.parametrize(
    "last",
    ["y[i] = max(t[i, j] * c[j], j)", "y[()] = max(t[i, j] * c[j], i, j)"],
    ids=["rows", "all"],
)
def test_a_large_temporary_is_made_block_by_block(pool, last):
    """Its dots are of integers, which no pairwise kernel takes."""
    a, b, c = (np.int64(normal(*shape) * 3) for shape in [(5003, 4), (4, 4100), (4100,)])
    formula, inputs = f"t[i, j] = sum(a[i, k] * b[k, j], k)\n{last}", dict(a=a, b=b, c=c)
    got = pool.run(formula, inputs)
    assert_same(got, (a @ b * c).max(1 if got.ndim else None))
    plan = pool.explain(formula, inputs)
    assert plan.workspace_bytes < 40 * MIB
    assert "points of i at a time" in notes(plan)


def test_statements_that_differ_in_names_share_a_kernel(start_server):
    pool = start_server("--cache_dir=").connect()
    formula = "".join(
        f"x{n + 1}[i{n}, j] = tanh(sum(x{n}[i{n}, k] * w[k, j], k))\n" for n in range(30)
    )
    checked(pool, formula, dict(x0=X["x"], w=X["w"] / 16))
    assert pool.status().compilations == 1


def test_a_literal_that_keeps_changing_becomes_an_argument(start_server):
    pool = start_server("--cache_dir=").connect()
    for step in range(1, 12):
        got = pool.run(f"y[i, k] = x[i, k] * {step}.37", X)
        assert_close(got, X["x"] * np.float32(step + 0.37))
    assert pool.status().compilations <= 3


@pytest.mark.parametrize("size", [1e20, 1e-25])
@pytest.mark.parametrize(
    "term", ["(a[i, k] / s[i]) * (a[j, k] / s[j])", "a[i, k] * r * (a[j, k] * r)"]
)
def test_a_scale_stays_inside_its_sum(each_pool, term, size):
    inputs = dict(a=np.full((3, 40), size, "f"), s=np.full(3, size, "f"), r=1 / size)
    assert_close(each_pool.run(f"y[i, j] = sum({term}, k)", inputs), np.full((3, 3), 40, "f"))


def test_real_sizes_order_a_product(pool):
    formula = "y[m, e] = sum(a[m, d] * b[n, d] * c[n, e], n, d)"
    for shape in (90, 70), (130, 100), (50_000, 64), (64, 50_000):
        plan = pool.explain(formula, dict.fromkeys("abc", np.broadcast_to(np.float32(0), shape)))
        assert plan.workspace_bytes < 16 * MIB
        if shape[0] < 200:
            pool.run(formula, dict.fromkeys("abc", np.zeros(shape, "f")))


def chain(statements):
    return "".join(f"t{n + 1}[i] = t{n}[i] + 1\n" for n in range(statements))


def test_the_limit_on_statements(pool):
    inputs = dict(t0=np.zeros(3, "f"))
    assert pool.run(chain(100_000), inputs).tolist() == [100_000] * 3
    with fails("INVALID_ARGUMENT", "100000 statements"):
        pool.run(chain(100_001), inputs)


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_weights_in_the_values_type_are_attentions(each_pool, dtype):
    formula = f"""
        dots[i, j]: f32 = sum(q[i, d] * k[j, d], d)
        share[i, j]: {dtype} = softmax(dots[i, j] / 4, j)
        y[i, e] = sum(share[i, j] * v[j, e], j)"""
    inputs = {name: normal(20, 16, dtype=dtype, seed=seed) for seed, name in enumerate("qkv")}
    assert families(checked(each_pool, formula, inputs)) == ["attention"]
