"""Times the rows that have targets on a GPU, and the other types that only a GPU has."""

from __future__ import annotations

from .task import Task
from .timing import Timer, is_tiny
from .workloads import GROUPS

SHRINKING = 32


def run(task: Task) -> None:
    divisor = SHRINKING if is_tiny(task) else 1
    workloads = [workload for group in GROUPS.values() for workload in group(divisor)]
    workloads.sort(key=lambda workload: workload.target is None)  # In case time runs out.
    task.expect(len(workloads))
    with Timer(task) as timer:
        for workload in workloads:
            timer.measure(workload.row, workload.target)
