"""Checks all C++, Python and protobuf, or the given files and folders."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.compile_commands import write_commands
from tools.precompile import OWN_FLAGS, precompile

ROOT = Path(__file__).resolve().parent.parent
RELEASED_API = "proto/released.binpb"
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
TIDY_NOISE = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)
# By default the analyzer goes ten times as far, nearly all of it inside libraries.
ANALYZER = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]
# The checks would go through the body of every function in the libraries, for each source.
WITHOUT_BODIES = ["-Xclang", "-skip-function-bodies"]
LARGE_LIBRARY = re.compile(r'^#include ["<](grpcpp|google|gtest|gmock|tilepool/v1)/', re.MULTILINE)
CUDA_HEADER = re.compile(r"^kernels/(tile|families)/cuda/")
CUDA_FLAGS = ["-xc++", "-std=c++20", "-I.", "--target=nvptx64-nvidia-cuda", "-march=sm_90a"]
CUDA_FLAGS += ["-D__CUDA_ARCH__=900", "-include", "tools/cuda_prelude.h"]


def project_files(paths: list[str]) -> list[str]:
    """The files under `paths` that git tracks or would track, other than generated ones."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.check_output(command, text=True).split("\0")
    return sorted({name for name in names if os.path.isfile(name) and "_pb2." not in name})


def passes(*command: str) -> bool:
    """Prints a command's output in one piece, and only if it fails."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode:
        print(TIDY_NOISE.sub("", result.stdout), end="", flush=True)
    return result.returncode == 0


def included_by(sources: Iterable[str]) -> set[str]:
    """The project's headers that these files include, directly or not."""
    found: set[str] = set()
    unread = list(sources)
    while unread:
        headers = set(filter(os.path.isfile, INCLUDE.findall(Path(unread.pop()).read_text())))
        unread += headers - found
        found |= headers
    return found


def tidy_command(file: str, common: str, everything: str) -> list[str]:
    command = ["clang-tidy", "-p=.", "--quiet", "--warnings-as-errors=*", file]
    left_out = []
    if file.endswith(("_test.cc", "_test.joined.cc")):
        # The analyzer spends minutes on the branches inside GoogleTest's macros.
        left_out.append("-clang-analyzer-*")
    if file.endswith(".joined.cc"):
        left_out.append("-readability-duplicate-include")
        # It lies in bazel-out/CONFIGURATION/bin, apart from its package's settings.
        settings = Path(*Path(file).parts[3:-1], ".clang-tidy")
        command.append(f"--config-file={settings if settings.exists() else settings.name}")
    command.append(f"--checks={','.join(left_out)}")
    if CUDA_HEADER.match(file):
        command += ["--", *CUDA_FLAGS]
    elif file.endswith(".cc") and not re.search(OWN_FLAGS, file):
        texts = (Path(name).read_text() for name in {file} | included_by([file]))
        libraries = everything if any(map(LARGE_LIBRARY.search, texts)) else common
        command += [f"--extra-arg={flag}" for flag in ("-include-pch", libraries, *ANALYZER)]
    return command


def tidy_all(files: list[str]) -> bool:
    """A header is checked with the sources that include it, or by itself if none does."""
    joined = {whole: parts for whole, parts in write_commands().items() if {*parts} <= {*files}}
    covered = included_by(file for file in files if file.endswith(".cc") or CUDA_HEADER.match(file))
    units = sorted({*files, *joined}.difference(covered, *joined.values()), key=os.path.getsize)
    common, everything = (precompile(name, [], *WITHOUT_BODIES) for name in ("common.h", "all.h"))

    def tidy(unit: str) -> bool:
        command = tidy_command(unit, common, everything)
        if unit not in joined:
            return passes(*command)
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            return True
        # Only the parts give findings with their own files and lines.
        print(f"{Path(unit).name} has findings; checking its parts", flush=True)
        return [tidy(part) for part in joined[unit]].count(False) == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        results = list(executor.map(tidy, reversed(units)))
    return all(results)


def check(files: list[str], fix: bool) -> Iterator[tuple[str, bool]]:
    """Yields each check's name and whether it passed, the quick ones first."""
    if any(file.endswith(".proto") for file in files):
        mode = ["--write"] if fix else ["--diff", "--exit-code"]
        yield "buf format", passes("buf", "format", *mode, "proto")
        yield "buf lint", passes("buf", "lint", "proto")
        yield "buf breaking", passes("buf", "breaking", "proto", "--against", RELEASED_API)
    if python := [file for file in files if file.endswith(".py")]:
        only_check = [] if fix else ["--check"]
        yield "messages", passes(sys.executable, "tools/generate_messages.py", *only_check)
        if fix:  # What this leaves is reported below, after formatting.
            passes("ruff", "check", "--fix-only", *python)
        yield "ruff format", passes("ruff", "format", *only_check, *python)
        yield "ruff check", passes("ruff", "check", *python)
    if typed := [file for file in python if not file.startswith("tests/")]:
        yield "mypy", passes("mypy", *typed)
    if cpp := [file for file in files if file.endswith((".cc", ".h"))]:
        mode = ["-i"] if fix else ["--dry-run", "--Werror"]
        yield "clang-format", passes("clang-format", *mode, *cpp)
        yield "clang-tidy", tidy_all(cpp)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat and regenerate first")
    parser.add_argument("paths", nargs="*", help="relative to the repository's root")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    for path in arguments.paths:
        if not os.path.exists(path):
            parser.error(f"{path} does not exist")

    failed = False
    for name, passed in check(project_files(arguments.paths), arguments.fix):
        print(f"{name}: {'ok' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
