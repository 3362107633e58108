"""Every conformance case gets the reference's answer, or its error."""

import pytest

from tests.conformance import reference
from tests.conformance.cases import CASES
from tests.conformance.compare import fault

FAILURES = {"INVALID_ARGUMENT": reference.InvalidFormula, "OUT_OF_RANGE": reference.OutOfRange}
MATMULS = [case for case in CASES if case.name.startswith("matmul/")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_server(pool, case):
    assert fault(pool, case) is None


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize(
    "architecture", ["sm_80", "sm_90", pytest.param("sm_120", marks=pytest.mark.long)]
)
def test_simulated_gpu(gpu, architecture, case):
    assert fault(gpu(architecture), case) is None


@pytest.mark.parametrize("case", MATMULS, ids=lambda case: case.name)
@pytest.mark.parametrize("architecture", ["sm_75", "sm_89"])
def test_matmuls_on_other_gpus(gpu, architecture, case):
    assert fault(gpu(architecture), case) is None


@pytest.mark.parametrize("case", [case for case in CASES if case.error], ids=lambda case: case.name)
def test_the_reference_refuses_what_the_server_must(case):
    with pytest.raises(FAILURES[case.error]):
        reference.run(case.formula, case.inputs, case.space, case.outputs)
