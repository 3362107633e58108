"""Times the rows of `./dev bench`."""

from __future__ import annotations

from dataclasses import replace

from bench.rows import GROUPS

from . import timing

SHRINKING = 64


def run(quick: bool) -> bool:
    if quick or timing.DEVICE == "cpu":
        firsts = (next(iter(rows(SHRINKING))) for rows in GROUPS.values())
        return timing.run([(replace(row, compiles=False), None) for row in firsts], quick)
    return timing.run([(row, None) for rows in GROUPS.values() for row in rows(1)], quick)
