"""Runs each part of the check in a process of its own, and gathers what they print."""

from __future__ import annotations

import argparse
import importlib
import math
import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from .schedule import SECONDS_TO_DIE, Write, deadlines, supervise
from .task import Task

# Each is a module here, with a `run(task)`. The most valuable come first. The numbers are their
# shares of the time, and what one leaves goes to those after it.
PARTS = {
    "self_test": 60,
    "conformance": 80,
    "benchmark": 200,
    "pytorch": 80,
    "models": 50,
    "calibration": 30,
    "rows": 40,
}
DEFAULT_SECONDS = 9 * 60
SECONDS_TO_END = 2 * SECONDS_TO_DIE + 3  # To kill the last part, and to remove the kernels.
SECONDS_TO_DESCRIBE = 10


def environment(folder: Path, scratch: Path) -> dict[str, str]:
    """Finds the folder's server first, and NVRTC in the places where the server does not look."""
    libraries = [str(folder / "lib"), *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    homes = [Path(path) / "nvidia/cu13" for path in sys.path]  # Where pip puts CUDA 13.
    homes += [Path(os.environ.get("CUDA_HOME", sys.prefix)), *Path("/usr/local").glob("cuda-13*")]
    libraries += [str(path.parent) for home in homes for path in home.glob("lib*/libnvrtc.so.13")]
    ours = {name: value for name, value in os.environ.items() if not name.startswith("TILEPOOL_")}
    if "TILEPOOL_LOAD_PTX" in os.environ:
        ours["TILEPOOL_LOAD_PTX"] = os.environ["TILEPOOL_LOAD_PTX"]
    return {
        **ours,
        "PATH": f"{folder / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        "PYTHONUNBUFFERED": "1",
        "TILEPOOL_CACHE_DIR": str(scratch / "kernels"),
        "GPU_CHECK_LIBRARIES": ":".join(filter(None, libraries)),
        "GPU_CHECK_SCRATCH": str(scratch),
    }


def describe_machine(deadline: float, write: Write) -> None:
    write(f"{time.strftime('%Y-%m-%d %H:%M %Z')}, {platform.platform()}, {os.cpu_count()} cores")
    versions = [f"Python {platform.python_version()}"]
    for package in ("numpy", "grpcio", "torch"):
        try:
            versions.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            versions.append(f"no {package}")
    write(", ".join(versions))
    query = "--query-gpu=name,driver_version,memory.used,power.limit"
    try:
        supervise(["nvidia-smi", query, "--format=csv"], os.environ, deadline, write)
    except OSError as error:
        write(f"nvidia-smi: {error}")


def parse_arguments(program: str, arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=program)
    parser.add_argument("--report", type=Path, default=Path("gpu-check-report.txt"))
    parser.add_argument("--quick", action="store_true", help="a sample, at tiny sizes")
    parser.add_argument(
        "--seconds",
        type=float,
        default=DEFAULT_SECONDS,
        help="end within this time (default: %(default)s)",
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[], help="these parts")
    parser.add_argument(
        "--rows",
        nargs="+",
        default=[],
        metavar="GROUP",
        help="time these groups of rows, and run no other part unless --only names it",
    )
    # These make it the process of one part.
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    parser.add_argument("--deadline", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if not SECONDS_TO_END < options.seconds < math.inf:
        parser.error(f"--seconds must be a number above {SECONDS_TO_END}")
    options.only = {*options.only, *["rows"] * bool(options.rows)} or set(PARTS)
    return options


def task_for(part: str, deadline: float, scratch: str, options: argparse.Namespace) -> Task:
    return Task(Path(scratch, f"{part}.jsonl"), deadline, options.quick, tuple(options.rows))


def run_parts(folder: Path, options: argparse.Namespace, write: Write) -> dict[str, str]:
    """Gives each one's verdict."""
    end = time.monotonic() + options.seconds - SECONDS_TO_END
    describe_machine(min(time.monotonic() + SECONDS_TO_DESCRIBE, end), write)
    verdicts = {}
    chosen = {part: share for part, share in PARTS.items() if part in options.only}
    with tempfile.TemporaryDirectory(
        prefix="gpu-check-", dir="/tmp", ignore_cleanup_errors=True
    ) as scratch:
        env = environment(folder, Path(scratch))
        for part, deadline in deadlines(chosen, end):
            start = time.monotonic()
            write(f"\n== {part}, for at most {deadline - start:.0f} s ==")
            command = [sys.executable, str(folder), *sys.argv[1:]]
            status = supervise(
                [*command, f"--part={part}", f"--deadline={deadline}"], env, deadline, write
            )
            verdict = task_for(part, deadline, scratch, options).verdict()
            if status:
                verdict = f"FAILED: it exited with {status}"
            verdicts[part] = f"{verdict}, in {time.monotonic() - start:.0f} s"
    return verdicts


def main(folder: Path) -> int:
    options = parse_arguments(f"python3 {folder.name}", sys.argv[1:])
    if options.part:
        task = task_for(options.part, options.deadline, os.environ["GPU_CHECK_SCRATCH"], options)
        importlib.import_module(f".{options.part}", __package__).run(task)
        return 0

    server = folder / "bin/tilepool-server"
    if not os.access(server, os.X_OK):  # Some ways of copying a folder lose this.
        server.chmod(0o755)
    with options.report.open("w", encoding="utf-8") as report:

        def write(line: str) -> None:
            print(line, flush=True)
            print(line, file=report, flush=True)

        verdicts = run_parts(folder, options, write)
        write("\n== summary ==")
        for part, verdict in verdicts.items():
            write(f"{part}: {verdict}")
    print(f"\nThe report is in {options.report}.")
    return int(any(verdict.startswith("FAILED") for verdict in verdicts.values()))
