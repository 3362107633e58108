"""Every conformance case, against the NumPy reference."""

from __future__ import annotations

import os
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

from tests.conformance.cases import CASES, Case
from tests.conformance.compare import fault

from .serving import Service
from .task import Task

SECONDS_PER_CASE = 30
CASES_PER_BATCH = 48
COLLATERAL = ("UNAVAILABLE", "INTERNAL", "DEADLINE")  # What another case's fault or hang causes.


def run(task: Task) -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # Cases overflow on purpose.
    cases = CASES[::10] if task.quick else CASES
    cases = random.Random(0).sample(cases, len(cases))  # A run that is cut short has every subject.
    task.expect(len(cases))
    service = Service()
    print(service.pool.status().devices[0].description)

    def check(case: Case) -> str | None:
        try:
            problem: str | None = fault(service.pool, case, timeout=SECONDS_PER_CASE)
        except Exception as error:
            problem = repr(error)
        task.note(case.name, problem is None)
        if problem:
            print(f"FAILED {case.name}: {problem}"[:600])
        return problem

    # Compiling takes most of the time, so cases run together. One that ends the server fails the
    # others too, so those run again alone.
    with ThreadPoolExecutor(min(16, len(os.sched_getaffinity(0)))) as executor:
        for start in range(0, len(cases), CASES_PER_BATCH):
            batch = cases[start : start + CASES_PER_BATCH]
            for case, problem in zip(batch, list(executor.map(check, batch)), strict=True):
                if problem and problem.startswith(COLLATERAL):
                    service.recover()
                    if check(case) is None:
                        print(f"{case.name} passes when it runs alone.")
            service.recover()
            print(f"{start + len(batch)} of {len(cases)} cases have run.")
    if disabled := service.pool.status().devices[0].disabled_leaves:
        print(f"The server disabled these leaves: {', '.join(disabled)}.")
        task.note("no leaf is disabled", False)
    service.stop()
