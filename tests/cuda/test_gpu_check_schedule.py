"""How the check of a real GPU shares out its time, and what it says of a part that is cut short."""

import itertools
import os
import sys
import time

import pytest

from tools.gpu_check import report, schedule, turns
from tools.gpu_check.task import Task


class Clock:
    """Stands in for the time module. Only sleeping moves it."""

    def __init__(self):
        self.now = 1000.0

    def monotonic(self):
        return self.now

    perf_counter = monotonic
    strftime = time.strftime

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (report, schedule, turns):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_time_that_a_part_leaves_or_overdraws_is_shared_by_the_rest(clock):
    limits = {}
    for name, deadline in schedule.deadlines(dict(a=2, b=1, c=1, d=4), clock.now + 80):
        limits[name] = deadline - clock.now
        clock.sleep(dict(a=2, b=13, c=70, d=0)[name])
    assert limits == dict(a=20, b=13, c=13, d=0)


def test_by_default_parts_that_never_end_are_all_over_within_nine_minutes(
    clock, monkeypatch, tmp_path
):
    def never_ends(command, env, deadline, write):
        clock.now = deadline + 2 * schedule.SECONDS_TO_DIE

    monkeypatch.setattr(report, "supervise", never_ends)
    start = clock.now
    verdicts = report.run_parts(tmp_path, report.parse_arguments("", []), print)
    assert 8 * 60 < clock.now - start < 9 * 60
    assert list(verdicts) == list(report.PARTS)
    assert all(verdict.startswith("FAILED: no check") for verdict in verdicts.values())


def test_groups_of_rows_run_alone_unless_other_parts_are_named():
    assert report.parse_arguments("", ["--rows", "conv", "fused"]).only == {"rows"}
    assert report.parse_arguments("", ["--rows=conv", "--only=models"]).only == {"rows", "models"}
    for seconds in ("0", "nan", "inf"):
        with pytest.raises(SystemExit):
            report.parse_arguments("", [f"--seconds={seconds}"])


def test_a_part_is_killed_at_its_deadline_and_otherwise_gives_its_status():
    def supervise(code, seconds):
        command = [sys.executable, "-c", code]
        return schedule.supervise(command, os.environ, time.monotonic() + seconds, lines.append)

    lines = []
    assert supervise("print('last words'); exit(3)", 60) == 3
    assert supervise("import signal; signal.pause()", 0.1) is None
    assert lines == ["last words"]


def test_a_verdict_tells_failure_from_lack_of_time(tmp_path):
    task = Task(tmp_path / "record", 0)
    task.expect(3)
    verdicts = [task.verdict()]
    for name, passed in [("a", True), ("b", False), ("b", True), ("c", True)]:
        task.note(name, passed)
        verdicts.append(task.verdict())
    words = [verdict.partition(":")[0] for verdict in verdicts]
    assert words == ["FAILED", "unfinished", "FAILED", "unfinished", "passed"]


def test_contenders_take_turns_and_rest_alike(clock):
    calls = []

    def contender(name, seconds, overhead):
        def timed():
            is_cold = not calls or calls[-1][0] != name
            taken = seconds * (9 if is_cold else 1)
            calls.append((name, clock.now, clock.now + taken))
            clock.sleep(taken + overhead)
            return taken

        return timed

    contenders = dict(ours=contender("ours", 2, 0.002), peer=contender("peer", 3, 0))
    assert turns.take_turns(contenders, rounds=2, calls=1) == dict(ours=2, peer=3)
    assert [name for name, _, _ in calls[::2]] == ["ours", "peer", "peer", "ours"]
    rests = [after[1] - before[2] for before, after in itertools.pairwise(calls)]
    assert rests == pytest.approx([turns.REST_SECONDS] * 7)
