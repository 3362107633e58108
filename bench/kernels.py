"""Times a group's rows through RPC, beside their peers in this process."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import tilepool as tp

from .contest import Contest, WrongResultError, is_emulated
from .machine import machine
from .rows import GROUPS
from .rows.row import Call, Row
from .timing import Preceded, best_time, race

SHORT_SECONDS = 2e-3  # A row that takes its peer less is also timed inside a compiled function,
FUNCTION_SECONDS = 16e-3  # with enough repeats to take about this long.


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    single_seconds: float | None  # Of a call of its own, if `seconds` is from inside a function.
    is_emulated: bool  # Whether the peers lack an instruction for its type.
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
    ours_by_way = {"single": contest.ours()}
    glance = min(best_time(call) for call in peers.values())
    repeats = math.ceil(FUNCTION_SECONDS / glance)
    if glance < 2 * SHORT_SECONDS and (function := contest.in_function(repeats)):
        ours_by_way["function"] = function
    may_prepare = any(kernel.family == "contract" for kernel in contest.explain().kernels)
    calls: dict[str, Call] = {
        way: Preceded(call, contest.change_inputs) if may_prepare else call
        for way, call in ours_by_way.items()
    }
    seconds = race(calls | {"peak": arithmetic.call} | peers, peers, rounds=row.rounds)
    bandwidth = max(
        probe.work / best_time(probe.call) for probe in (machine().reading, machine().copying)
    )
    least = {
        row.arithmetic: row.operations / arithmetic.work * seconds["peak"],
        "memory": contest.bytes / bandwidth,
    }
    peer = min(peers, key=seconds.__getitem__)
    is_short = "function" in seconds and seconds[peer] < SHORT_SECONDS
    ours = seconds["function"] / repeats if is_short else seconds["single"]
    limit = max(least, key=least.__getitem__)
    of_tuned = compare_with_tuned(contest, tuning, row.rounds) if tuning else None
    return Result(
        name=row.name,
        seconds=ours,
        single_seconds=seconds["single"] if is_short else None,
        is_emulated=is_emulated(row.arithmetic),
        peer=peer,
        peer_seconds=seconds[peer],
        of_limit=least[limit] / ours,
        limit=limit,
        of_tuned=of_tuned,
    )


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
    print(f"{group:46}{'ms':>8}{'single':>8}{'peer ms':>9}{'ratio':>7}{'of limit':>15}{'tuned':>7}  best peer")
    with tp.connect() as pool:
        for row in GROUPS[group](1):
            if only not in row.name:
                continue
            results.append(result := measure(pool, row, tuning))
            tuned = "" if result.of_tuned is None else f"{result.of_tuned:.2f}"
            single = "" if result.single_seconds is None else f"{result.single_seconds * 1e3:.2f}"
            print(
                f"{row.name:46}{result.seconds * 1e3:8.2f}{single:>8}{result.peer_seconds * 1e3:9.2f}"
                f"{result.ratio:7.2f}{result.of_limit:8.0%} {result.limit:6}{tuned:>7}"
                f"  {result.peer}",
                flush=True,
            )
    if ratios := [result.ratio for result in results if not result.is_emulated]:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
    return results
