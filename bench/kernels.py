"""Times a group's rows through RPC, beside their peers in this process."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import tilepool as tp

from .contest import Contest, WrongResultError, is_emulated
from .machine import machine
from .rows import GROUPS
from .rows.row import Call, Row
from .timing import Preceded, best_time, race, repeat

SHORT_SECONDS = 2e-3  # A row that takes its peer less is also timed inside a compiled function,
FUNCTION_SECONDS = 16e-3  # with enough repeats to take about this long.


@dataclass(frozen=True)
class Times:
    """In seconds."""

    ours: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


@dataclass(frozen=True)
class Result:
    name: str
    times: Times
    single: Times | None  # Of one call each, where `times` are from inside a compiled function.
    peer: str  # The fastest.
    is_emulated: bool  # Whether the peers lack an instruction for its type.
    of_limit: float
    limit: str  # What sets it: a type of arithmetic, or "memory".
    of_tuned: float | None  # The tuned plan's time over the default's.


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
    may_prepare = any(kernel.family == "contract" for kernel in contest.explain().kernels)

    def on_new_inputs(call: Call) -> Call:
        return Preceded(call, contest.change_inputs) if may_prepare else call

    arithmetic = machine().arithmetic[row.arithmetic]
    calls = {"tilepool": on_new_inputs(contest.ours()), "peak": arithmetic.call}
    seconds = race(calls | peers, peers, rounds=row.rounds)
    bandwidth = max(
        probe.work / best_time(probe.call) for probe in (machine().reading, machine().copying)
    )
    least = {
        row.arithmetic: row.operations / arithmetic.work * seconds["peak"],
        "memory": contest.bytes / bandwidth,
    }
    limit, peer = max(least, key=least.__getitem__), min(peers, key=seconds.__getitem__)
    times, single = Times(seconds["tilepool"], seconds[peer]), None
    repeats = math.ceil(FUNCTION_SECONDS / times.peer)
    if times.peer < SHORT_SECONDS and (function := contest.in_function(repeats)):
        calls = {"ours": on_new_inputs(function), "peer": partial(repeat, peers[peer], repeats)}
        seconds = race(calls, rounds=row.rounds)
        times, single = Times(seconds["ours"] / repeats, seconds["peer"] / repeats), times
    return Result(
        name=row.name,
        times=times,
        single=single,
        peer=peer,
        is_emulated=is_emulated(row.arithmetic),
        of_limit=least[limit] / times.ours,
        limit=limit,
        of_tuned=compare_with_tuned(contest, tuning, row.rounds) if tuning else None,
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
    headings = f"{'ms':>8}{'peer ms':>9}{'ratio':>7}{'single':>7}{'of limit':>15}{'tuned':>7}"
    print(f"{group:46}{headings}  best peer")
    with tp.connect() as pool:
        for row in GROUPS[group](1):
            if only not in row.name:
                continue
            results.append(result := measure(pool, row, tuning))
            tuned = "" if result.of_tuned is None else f"{result.of_tuned:.2f}"
            single = "" if result.single is None else f"{result.single.ratio:.2f}"
            times = result.times
            print(
                f"{row.name:46}{times.ours * 1e3:8.2f}{times.peer * 1e3:9.2f}{times.ratio:7.2f}"
                f"{single:>7}{result.of_limit:8.0%} {result.limit:6}{tuned:>7}  {result.peer}",
                flush=True,
            )
    if ratios := [result.times.ratio for result in results if not result.is_emulated]:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
    return results
