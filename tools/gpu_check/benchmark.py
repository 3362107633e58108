"""Times the rows that have targets on a GPU, and the other types that only a GPU has."""

from __future__ import annotations

from .task import Task
from .timing import Timer, is_tiny
from .workloads import attentions, matmuls, streams


def run(task: Task) -> None:
    small, large = (128, 256) if is_tiny(task) else (4096, 8192)
    rows = [*matmuls(small, large), *attentions(small), *streams(large)]
    task.expect(len(rows))
    with Timer(task) as timer:
        for row, target in rows:
            timer.measure(row, target)
