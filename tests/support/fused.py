"""What the tests of the fused families share."""

from tests.conformance.compare import fault


def families(pool, case, **options):
    options.setdefault("space", case.space)
    plan = pool.explain(case.formula, case.inputs, outputs=case.outputs, **options)
    return [kernel.family for kernel in plan.kernels]


def assert_runs_as(wanted, pool, case, **options):
    """The case is right, and its kernels are of the `wanted` families, such as "reduce map"."""
    assert families(pool, case, **options) == wanted.split()
    assert fault(pool, case, **options) is None
