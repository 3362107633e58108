"""Every conformance case, against the NumPy reference."""

from __future__ import annotations

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

from tests.conformance.cases import CASES, Case
from tests.conformance.compare import fault

from .serving import Service

SECONDS_PER_CASE = 30


def run(quick: bool) -> bool:
    warnings.simplefilter("ignore", RuntimeWarning)  # Cases overflow on purpose.
    cases = CASES[::10] if quick else CASES
    service = Service()
    print(service.pool.status().devices[0].description)

    def problem_with(case: Case) -> str | None:
        try:
            return fault(service.pool, case, timeout=SECONDS_PER_CASE)
        except Exception as error:
            return repr(error)

    # Compiling takes most of the time, so cases run together, a few dozen at a time. One that ends
    # the server fails the others too, so each that fails runs again alone.
    failures = 0
    with ThreadPoolExecutor(min(16, len(os.sched_getaffinity(0)))) as executor:
        for start in range(0, len(cases), 48):
            batch = cases[start : start + 48]
            for case, first in zip(batch, list(executor.map(problem_with, batch)), strict=True):
                if first is None:
                    continue
                service.recover()
                problem = problem_with(case)
                if problem or not first.startswith(("UNAVAILABLE", "INTERNAL", "DEADLINE")):
                    failures += 1
                    print(f"FAILED {case.name}: {problem or f'the first time only: {first}'}"[:600])
            service.recover()
            print(f"{start + len(batch)} of {len(cases)} cases run, {failures} failed")
    disabled = service.pool.status().devices[0].disabled_leaves
    if disabled:
        print(f"The server disabled these leaves: {', '.join(disabled)}.")
    service.stop()
    return failures == 0 and not disabled
