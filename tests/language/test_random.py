"""Random formulas, programs and cuts against the reference. A test's number is its seed."""

import pytest

from tests.support.random_checks import (
    any_cut,
    any_formula,
    any_operation,
    any_ordered_formula,
    any_ordered_operation,
    any_program,
)


def seeds(check, first, quick, long):
    return [
        pytest.param(
            check, seed, id=f"{check.__name__}-{seed}", marks=[pytest.mark.long] * (i >= quick)
        )
        for i, seed in enumerate(range(first, first + long))
    ]


@pytest.mark.parametrize(
    ("check", "seed"),
    [
        *seeds(any_formula, 0, quick=32, long=1500),
        *seeds(any_cut, 0, quick=32, long=1500),
        *seeds(any_operation, 0, quick=54, long=2000),
        *seeds(any_ordered_formula, 0, quick=16, long=800),
        *seeds(any_ordered_operation, 0, quick=30, long=1200),
        *seeds(any_program, 0, quick=24, long=1000),
    ],
)
def test_on_the_cpu(pool, check, seed):
    check(pool, seed)


def simulated_seeds(first):
    return [
        *seeds(any_formula, first, quick=1, long=40),
        *seeds(any_cut, first, quick=1, long=60),
        *seeds(any_operation, first, quick=4, long=150),
        *seeds(any_ordered_formula, first, quick=1, long=30),
        *seeds(any_ordered_operation, first, quick=3, long=120),
        *seeds(any_program, first, quick=2, long=60),
    ]


@pytest.mark.parametrize(("check", "seed"), simulated_seeds(9000))
def test_on_sm_80(gpu, check, seed):
    check(gpu("sm_80"), seed)


@pytest.mark.parametrize(("check", "seed"), simulated_seeds(9500))
def test_on_sm_90(gpu, check, seed):
    check(gpu("sm_90"), seed)
