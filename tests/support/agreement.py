"""Compares a pool with the reference, on the CPU and on both simulated GPUs."""

import pytest

from tests.conformance import compare
from tests.conformance.cases import Case

# So slow that a small problem takes many slices.
SLOW_GPU = dict(clock_khz=100)

on_every_device = pytest.mark.parametrize("each_pool", ["cpu", "sm_80", "sm_90"], indirect=True)


def agrees(pool, formula, outputs=None, options=None, **inputs):
    """Asserts that the results are the reference's, and returns the kernels' families."""
    options = options or {}
    case = Case("", formula, inputs, outputs=outputs)
    if fault := compare.fault(pool, case, **options):
        pytest.fail(fault)
    return families(pool, formula, inputs, outputs=outputs, **options)


def families(pool, formula, inputs, **options):
    return [kernel.family for kernel in pool.explain(formula, inputs, **options).kernels]
