"""Prints the plans and generated source of some 1,800 requests, on each kind of CPU and GPU.

Run it before and after a change to the planner, and compare: a restructuring must change nothing.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

import tilepool as tp
from bench.arrays import Description
from bench.rows import GROUPS
from tests.conformance.cases import CASES, Case
from tests.conformance.reference import DTYPE_NAMES
from tests.support.random_formulas import Formulas, random_partitioning
from tests.support.random_operations import Operations

PRINTER = "bazel-bin/tests/plans/print_plans"
SEEDS = 500
LEAVES = ("auto", "fma", "mma", "wgmma")


def sizes(by_axis: Mapping[str, int]) -> str:
    return ",".join(f"{axis}={size}" for axis, size in by_axis.items())


def input_word(name: str, value: object) -> str:
    if isinstance(value, Description):
        dtype, shape = value.dtype, value.shape
    elif isinstance(value, np.ndarray):
        dtype, shape = DTYPE_NAMES[value.dtype.newbyteorder("=")], value.shape
    else:
        return f"{name}={value:f}" if isinstance(value, float) else f"{name}={value:d}"
    return f"{name}={dtype}:{','.join(map(str, shape))}"


def record(case: Case, *words: str) -> str:
    """As print_plans.cc reads it."""
    words += tuple(input_word(name, value) for name, value in case.inputs.items())
    words += (f"@{sizes(case.space or {})}", *(f">{name}" for name in case.outputs or ()))
    return f"{case.name}\n{' '.join(words)}\n{case.formula}\0"


def cut_words(partitioning: tp.Partitioning, random: np.random.Generator) -> list[str]:
    words = [f"{level.takers}:{sizes(level.edges)}" for level in partitioning.levels] or ["uncut"]
    if words[0].startswith("cubes") and random.random() < 0.3:
        words.insert(1, "shared:5")
    return [*words, f"leaf:{random.choice(len(LEAVES), p=[0.7, 0.1, 0.1, 0.1])}"]


def some(axes: Sequence[str], random: np.random.Generator) -> list[str]:
    return [f"~{axis}" for axis in axes if random.random() < 0.25]


def records() -> Iterator[str]:
    yield from map(record, CASES)
    for rows in GROUPS.values():
        for row in rows(1):
            outputs = list(row.outputs) if row.outputs else None
            case = Case(row.name, row.formula, dict(row.inputs), dict(row.space or {}), outputs)
            yield record(case, *["tf32"] * row.tf32)
    for seed in range(SEEDS):
        random, operation = np.random.default_rng(seed), Operations(seed).operation()
        cut = random_partitioning(random, operation.results, operation.reduced)
        formula = Formulas(seed).case()
        yield record(formula, *some(list(formula.space), random))
        yield record(operation.case, *some(list(operation.case.space), random))
        yield record(operation.case, *cut_words(cut, random))


if __name__ == "__main__":
    sys.exit(subprocess.run([PRINTER], input="".join(records()).encode(), check=False).returncode)
