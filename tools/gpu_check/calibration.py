"""The Triton kernels that the simulator is calibrated on, through the real driver."""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.gpusim.calibration.driver import Device
from tests.gpusim.calibration.runner import kernels_for

from .task import Task

SECONDS_PER_KERNEL = 20


def attempt(name: str) -> tuple[bool, str]:
    """Whether it is right, and what it printed. It has a process to itself, to poison or hang."""
    try:
        result = subprocess.run(
            [sys.executable, "-m", "tests.gpusim.calibration", name],
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            timeout=SECONDS_PER_KERNEL,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, f"{name}: had not ended after {SECONDS_PER_KERNEL} s"
    return result.returncode == 0, (result.stdout + result.stderr).rstrip()


def run(task: Task) -> None:
    names = kernels_for(Device().architecture)
    names = names[::5] if task.quick else names
    task.expect(len(names))
    with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as executor:
        for name, (is_right, printed) in zip(names, executor.map(attempt, names), strict=True):
            print(printed)
            task.note(name, is_right)
