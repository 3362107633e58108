"""Times the rows of `./dev bench`, group by group. The groups share the time equally."""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from bench.rows import GROUPS
from bench.rows.row import Row

from .schedule import deadlines
from .task import Task
from .timing import Timer, is_tiny

SHRINKING = 64


def rows_of(group: str, task: Task) -> list[Row]:
    if is_tiny(task):
        return [replace(next(iter(GROUPS[group](SHRINKING))), compiles=False)]
    return list(GROUPS[group](1))


def time_group(timer: Timer, group: str, rows: Sequence[Row], deadline: float) -> None:
    print(f"\n{group}:")
    ratios = []
    for number, row in enumerate(rows):
        if number > 0 and time.monotonic() >= deadline:
            print(f"Its time is up, with {len(rows) - number} of {len(rows)} rows left.")
            break
        if ratio := timer.measure(row, group=group):
            ratios.append(ratio)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{len(ratios)} of its rows ran at {mean:.2f} of PyTorch's speed, by geometric mean.")


def run(task: Task) -> None:
    if unknown := [group for group in task.groups if group not in GROUPS]:
        sys.exit(f"There is no group {unknown[0]}. The groups are {', '.join(GROUPS)}.")
    groups = {group: rows_of(group, task) for group in task.groups or GROUPS}
    task.expect(sum(map(len, groups.values())))
    with Timer(task) as timer:
        for group, deadline in deadlines(dict.fromkeys(groups, 1), task.deadline):
            time_group(timer, group, groups[group], deadline)
