"""Runs every entry of docs/cookbook.md, as the page has it, against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.conformance import reference
from tests.conformance.compare import assert_close
from tests.cookbook.answers import ANSWERS

PAGE = Path(__file__).parents[2] / "docs/cookbook.md"
BLOCKS = re.findall(r"^```\w*\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
ENTRIES = [entry for block in BLOCKS for entry in block.split("\n\n")]


def title(entry):
    """The first sentence of the comment that an entry begins with."""
    return re.match(r"(?:# )?([^.\n]*)", entry)[1]


def listed(label, entry):
    """The names in a remark such as "Space: p, q."."""
    found = re.search(rf"{label}: (\w+(?:, \w+(?=[,.]))*)", entry)
    return found[1].split(", ") if found else None


def widened(value):
    return reference.widen(value).number if isinstance(value, np.ndarray) else value


def check(pool, entry):
    answer, outputs = ANSWERS[title(entry)], listed("Outputs", entry)
    assert listed("Space", entry) == (answer.space and list(answer.space))
    if "pool.run(" in entry:  # A client's code, which leaves its result in y.
        names = dict(answer.inputs, pool=pool)
        exec(entry, names)
        got = names["y"]
    else:
        got = pool.run(entry, answer.inputs, space=answer.space, outputs=outputs)
    want = answer.function(**{name: widened(value) for name, value in answer.inputs.items()})
    if outputs is None:
        got, want = dict(y=got), dict(y=want)
    assert got.keys() == want.keys()
    for name, result in got.items():
        expected = np.asarray(want[name], np.float64)
        if reference.DTYPE_NAMES[result.dtype] in reference.INTEGERS:
            np.testing.assert_array_equal(widened(result).astype(np.float64), expected, strict=True)
        else:
            assert_close(result, expected.astype(result.dtype))


def test_the_page_and_the_answers_have_the_same_entries():
    assert list(map(title, ENTRIES)) == list(ANSWERS)


@pytest.mark.parametrize("entry", ENTRIES, ids=title)
def test_entry(pool, entry):
    check(pool, entry)


@pytest.mark.long
@pytest.mark.parametrize("entry", ENTRIES, ids=title)
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_entry_on_a_simulated_gpu(gpu, architecture, entry):
    check(gpu(architecture), entry)
