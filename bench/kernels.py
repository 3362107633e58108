"""Times a group's rows through RPC, beside their peers in this process."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import tilepool as tp

from .contest import Contest, WrongResultError
from .machine import machine
from .rows import GROUPS
from .rows.row import Call, Row
from .timing import best_time, race


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    peer: str  # The fastest.
    peer_seconds: float
    of_limit: float
    limit: str  # What sets it: a type of arithmetic, or "memory".
    of_tuned: float | None  # The tuned plan's time over the default's.

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def able_peers(contest: Contest, with_pytorch: bool) -> Iterator[tuple[str, Call]]:
    ways = contest.in_pytorch() if with_pytorch else ()
    for name, set_up in (*ways, *contest.in_libraries()):
        try:
            yield name, set_up()
        except NotImplementedError:
            pass
        except WrongResultError as error:  # Without VNNI, oneDNN's int8 products saturate.
            print(f"  left out: {error}")


def measure(pool: tp.Pool, row: Row, tuning: float) -> Result:
    contest = Contest(pool, row)
    peers = dict(able_peers(contest, row.races_pytorch))
    arithmetic = machine().arithmetic[row.arithmetic]
    calls = {"tilepool": contest.ours(), "peak": arithmetic.call}
    seconds = race(calls | peers, peers, rounds=row.rounds)
    bandwidth = max(
        probe.work / best_time(probe.call) for probe in (machine().reading, machine().copying)
    )
    least = {
        row.arithmetic: row.operations / arithmetic.work * seconds["peak"],
        "memory": contest.bytes / bandwidth,
    }
    ours, peer = seconds["tilepool"], min(peers, key=seconds.__getitem__)
    limit = max(least, key=least.__getitem__)
    of_tuned = compare_with_tuned(contest, tuning, row.rounds) if tuning else None
    return Result(row.name, ours, peer, seconds[peer], least[limit] / ours, limit, of_tuned)


def compare_with_tuned(contest: Contest, seconds: float, rounds: int) -> float:
    default = contest.explain()
    if contest.tune(seconds) == default:
        return 1
    contest.check_ours()
    calls = {"tuned": contest.ours(), "default": contest.ours("  # Not tuned.")}
    times = race(calls, rounds=rounds)
    return times["tuned"] / times["default"]


def run(group: str, only: str, tuning: float) -> list[Result]:
    results = []
    print(f"{group:46}{'ms':>8}{'peer ms':>9}{'ratio':>7}{'of limit':>15}{'tuned':>7}  best peer")
    with tp.connect() as pool:
        for row in GROUPS[group](1):
            if only not in row.name:
                continue
            results.append(result := measure(pool, row, tuning))
            tuned = "" if result.of_tuned is None else f"{result.of_tuned:.2f}"
            print(
                f"{row.name:46}{result.seconds * 1e3:8.2f}{result.peer_seconds * 1e3:9.2f}"
                f"{result.ratio:7.2f}{result.of_limit:8.0%} {result.limit:6}{tuned:>7}"
                f"  {result.peer}",
                flush=True,
            )
    if ratios := [result.ratio for result in results]:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
    return results
