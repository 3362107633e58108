"""Runs each part of the check in a process of its own, and gathers what they print."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

# Each is a module here, whose `run(quick)` prints its findings and says whether all was right. With
# its limit, in seconds: all but the last together are under 8 minutes.
PARTS = {"self_test": 80, "conformance": 160, "calibration": 60, "benchmark": 160, "rows": 1800}

Write = Callable[[str], None]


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


def describe_machine(write: Write) -> None:
    write(f"{time.strftime('%Y-%m-%d %H:%M %Z')}, {platform.platform()}, {os.cpu_count()} cores")
    versions = [f"Python {platform.python_version()}"]
    for package in ("numpy", "grpcio", "torch"):
        try:
            versions.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            versions.append(f"no {package}")
    write(", ".join(versions))
    query = [
        "nvidia-smi",
        "--query-gpu=name,driver_version,memory.used,power.limit",
        "--format=csv",
    ]
    try:
        write(subprocess.check_output(query, text=True, timeout=10).rstrip())
    except (OSError, subprocess.SubprocessError) as error:
        write(f"nvidia-smi: {error}")


def supervise(command: list[str], env: dict[str, str], seconds: float, write: Write) -> str:
    """Gives the verdict. Whatever the command started has ended by then."""
    with subprocess.Popen(
        command,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:

        def relay() -> None:
            for line in process.stdout or ():
                write(line.rstrip())

        reader = threading.Thread(target=relay)
        reader.start()
        try:
            return "passed" if process.wait(seconds) == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            return "FAILED: out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            reader.join()


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(prog=f"python3 {folder.name}")
    parser.add_argument("--report", type=Path, default=Path("gpu-check-report.txt"))
    parser.add_argument("--quick", action="store_true", help="a sample, at tiny sizes")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        return int(not importlib.import_module(f".{options.part}", __package__).run(options.quick))

    server = folder / "bin/tilepool-server"
    if not os.access(server, os.X_OK):  # Some ways of copying a folder lose this.
        server.chmod(0o755)
    with (
        options.report.open("w", encoding="utf-8") as report,
        tempfile.TemporaryDirectory(prefix="gpu-check-", dir="/tmp") as scratch,
    ):

        def write(line: str) -> None:
            print(line, flush=True)
            print(line, file=report, flush=True)

        describe_machine(write)
        env = environment(folder, Path(scratch))
        verdicts = {}
        for part, seconds in PARTS.items():
            if part not in options.only:
                continue
            write(f"\n== {part} ==")
            command = [sys.executable, str(folder), f"--part={part}", *["--quick"] * options.quick]
            start = time.monotonic()
            verdict = supervise(command, env, seconds, write)
            verdicts[part] = f"{verdict}, in {time.monotonic() - start:.0f} s"
        write("\n== summary ==")
        for part, verdict in verdicts.items():
            write(f"{part}: {verdict}")
    print(f"\nThe report is in {options.report}.")
    return int(any("FAILED" in verdict for verdict in verdicts.values()))
