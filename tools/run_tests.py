"""Runs the C++ tests, plain and under the sanitizers, then the end-to-end tests."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from tools.precompile import bazel_flag

ROOT = Path(__file__).resolve().parent.parent
TESTS = ".*_test.*"  # Their files and their labels.
SHARED_STATE = ("resources", "programs", "tensors", "teams", "execution", "tuning", "device/host")
THREADED = ("//kernels/jit:jit_test", *(f"//server/{layer}:all" for layer in SHARED_STATE))


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.passed + other.passed, self.failed + other.failed)

    def given(self, succeeded: bool) -> Tally:
        """A build error, a crash or a leak is a failure, though no test case reports it."""
        return self if succeeded else Tally(self.passed, max(self.failed, 1))


def count_cases(report: Path) -> Tally:
    """Reads a JUnit report. Skipped cases count as neither passed nor failed."""
    tally = Tally()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                tally += Tally(failed=1)
            elif "skipped" not in tags and case.get("status") != "notrun":
                tally += Tally(passed=1)
    return tally


def run_bazel(events: Path, *flags: str, targets: Sequence[str] = ("//...",)) -> Tally:
    command = ["bazel", "test", "--keep_going", "--noshow_progress", "--test_summary=terse"]
    command += [f"--build_event_json_file={events}", *flags, *targets]
    succeeded = subprocess.call(command) == 0
    tally = Tally()
    for line in events.read_text().splitlines() if events.exists() else []:
        result = json.loads(line).get("testResult", {})
        for output in result.get("testActionOutput", []):
            if output["name"] == "test.xml":
                report = Path(unquote(urlparse(output["uri"]).path))
                tally += count_cases(report).given(result["status"] == "PASSED")
    return tally.given(succeeded)


def run_pytest(directory: Path, *flags: str) -> Tally:
    report = directory / "pytest.xml"
    environment = {
        **os.environ,
        "PATH": f"{ROOT / 'bazel-bin/server'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "client/python"),
        "TILEPOOL_CACHE_DIR": str(directory / "kernels"),
    }
    command = [sys.executable, "-m", "pytest", "-q", f"--junit-xml={report}", *flags]
    # Tests mostly wait for one compiler or one simulator. A file's tests share servers and kernels.
    command += [f"--numprocesses={min(len(os.sched_getaffinity(0)), 8)}", "--dist=loadfile"]
    succeeded = subprocess.call(command, env=environment) == 0
    return count_cases(report).given(succeeded)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument("--long", action="store_true", help="add the long random sweeps")
    long = ["--long"] if parser.parse_args().long else []
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory(prefix="tilepool-tests-") as name:
        directory = Path(name)
        tally = Tally()
        if long:
            tally = tally.given(subprocess.call(["bazel", "build", "//..."]) == 0)
        # Most of these runs is their builds, so only what the server ships with is optimised.
        plain = [bazel_flag(files=f".*,-{TESTS}"), f"--per_file_copt={TESTS}@-O0"]
        plain += [bazel_flag("--copt=-O0", files=TESTS), "--define=join=all"]
        tally += run_bazel(directory / "plain.json", *plain)
        asan = ["--config=asan", "--copt=-O0"]
        tally += run_bazel(directory / "asan.json", *asan, bazel_flag(*asan), "--build_tests_only")
        tsan = ["--config=tsan", "--copt=-O0"]
        tally += run_bazel(directory / "tsan.json", *tsan, bazel_flag(*tsan), targets=THREADED)
        tally += run_pytest(directory, *long)
    print(f"{tally.passed} passed, {tally.failed} failed")
    return int(tally.failed > 0)


if __name__ == "__main__":
    sys.exit(main())
