"""Precompiles the standard and Abseil headers, which are most of what a compiler reads.

Lint and the sanitizers' build use this. The plain build does not, so it finds a missing include.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tools.compile_commands import ROOT, bazel

# Files whose flags the header does not fit. Bazel matches this with their labels as well.
OWN_FLAGS = "kernels[/:]tile.*|tests/gpusim.*"
COMMON = re.compile(r'^#include (<\w+>|"absl/[^"]+")', re.MULTILINE)
OF_ONE_FILE = {"-MF", "-c", "-o", "-include"}  # Each takes a value.


def precompile(*config: str) -> str:
    """Returns the path of a precompiled header that fits what Bazel compiles with `config`."""
    query = "mnemonic(CppCompile,//core/tensor)"
    graph = json.loads(bazel("aquery", *config, "--output=jsonproto", query))
    command, arguments = [], iter(graph["actions"][0]["arguments"])
    for argument in arguments:
        if argument in OF_ONE_FILE:
            next(arguments)
        elif argument != "-MD":
            command.append(argument)

    names = subprocess.check_output(["git", "ls-files", "*.cc", "*.h"], cwd=ROOT, text=True)
    sources = [path for name in names.split() if (path := ROOT / name).exists()]
    headers = sorted({header for path in sources for header in COMMON.findall(path.read_text())})
    text = (ROOT / "tools/prebuilt_abi.h").read_text()
    text += "".join(f"#include {header}\n" for header in headers)

    # Bazel lets a compiler read the toolchain's folders without being told.
    digest = hashlib.sha256(repr((command, text)).encode()).hexdigest()[:12]
    header = Path(sys.prefix, "lib", "precompiled", f"{digest}.h")
    result = header.with_suffix(".pch")
    if not result.exists():
        header.parent.mkdir(exist_ok=True)
        header.write_text(text)
        aside = f"{result}.{os.getpid()}"
        command += ["-xc++-header", "-fpch-instantiate-templates", str(header), "-o", aside]
        subprocess.check_call(command, cwd=ROOT)
        os.replace(aside, result)
    return str(result)
