"""A few programs, with what each pass makes of them. Run as a module, this rewrites the records.

A file in golden/ has the arguments of `./dev passes`, a formula, and then what that prints.
"""

import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parent
PRINTER = FOLDER.parents[1] / "bazel-bin/tests/plans/print_passes"
RECORDS = sorted((FOLDER / "golden").glob("*.txt"))


def made_anew(record):
    request = record.read_text().partition("== after")[0]
    arguments, formula = request.split("\n", 1)
    printed = subprocess.check_output([PRINTER, *arguments.split()], input=formula, text=True)
    return f"{request}{printed.rstrip()}\n"


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.stem)
def test_the_passes_do_what_is_recorded(record):
    assert made_anew(record) == record.read_text()


if __name__ == "__main__":
    for path in RECORDS:
        path.write_text(made_anew(path))
