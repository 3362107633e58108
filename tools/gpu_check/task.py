"""What a part of the check is asked to do, and the record of how far it came."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Task:
    """A part's process is killed at its deadline, so it records each result in a file at once."""

    record: Path
    deadline: float  # By time.monotonic, which all processes share.
    quick: bool = False
    groups: tuple[str, ...] = ()  # Of the rows to time. If it is empty, all are.

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def expect(self, checks: int) -> None:
        self._append(expected=checks)

    def note(self, name: str, passed: bool) -> None:
        """A later note about the same check replaces this one."""
        self._append(name=name, passed=passed)

    def verdict(self) -> str:
        """It starts with "passed", "unfinished" or "FAILED"."""
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        entries = [json.loads(line) for line in lines]
        expected = sum(entry.get("expected", 0) for entry in entries)
        results = {entry["name"]: entry["passed"] for entry in entries if "name" in entry}
        if not results:
            return "FAILED: no check ended in time"
        if failures := list(results.values()).count(False):
            return f"FAILED: {failures} of the {len(results)} checks that ran"
        if len(results) < expected:
            return f"unfinished: {len(results)} of {expected} checks ran, and those passed"
        return f"passed: {len(results)} checks"

    def _append(self, **entry: object) -> None:
        with self.record.open("a") as file:
            file.write(json.dumps(entry) + "\n")
