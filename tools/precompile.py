"""Precompiles the libraries' headers, which are most of what a compiler reads.

As a program it prints the flag with which Bazel uses them. They hide a missing include, so
`./dev test --long` also builds without.
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.compile_commands import ROOT, bazel

# Files whose flags the header does not fit. Bazel matches this with their labels as well.
OWN_FLAGS = "kernels[/:]tile.*|tests/gpusim.*"
OF_ONE_FILE = {"-MF", "-c", "-o", "-include"}  # Each takes a value.
# All that the headers and the compiler's command come from, within one environment.
INPUTS = [
    ".bazelrc",
    "tools/conda.BUILD",
    "tools/prebuilt_abi.h",
    "tools/precompiled/all.h",
    "tools/precompiled/common.h",
]


def compiler_command(config: Sequence[str]) -> list[str]:
    query = "mnemonic(CppCompile,//core/tensor)"
    graph = json.loads(bazel("aquery", *config, "--output=jsonproto", query))
    command, arguments = [], iter(graph["actions"][0]["arguments"])
    for argument in arguments:
        if argument in OF_ONE_FILE:
            next(arguments)
        elif argument != "-MD":
            command.append(argument)
    return command


def precompile(header: str, config: Sequence[str], *flags: str) -> str:
    """Returns the path of `header`, precompiled to fit what Bazel compiles with `config`."""
    texts = {name: (ROOT / name).read_text() for name in INPUTS}
    digest = hashlib.sha256(repr((header, list(config), flags, texts)).encode()).hexdigest()[:12]
    # Bazel lets a compiler read the toolchain's folders without being told, so all goes there.
    folder = Path(sys.prefix, "lib", "precompiled", digest)
    result = folder / "libraries.pch"
    if not result.exists():
        for name, text in texts.items():
            if name.endswith(".h") and not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
        compiler, *command = compiler_command(config)
        command += ["-include", str(folder / "tools/prebuilt_abi.h"), *flags, "-xc++-header"]
        aside = f"{result}.{os.getpid()}"
        command += [str(folder / "tools/precompiled" / header), "-o", aside]
        subprocess.check_call([compiler, "-iquote", str(folder), *command], cwd=ROOT)
        os.replace(aside, result)
    return str(result)


def bazel_flag(*config: str, files: str = ".*") -> str:
    header = precompile("all.h", config, "-fpch-instantiate-templates")
    return f"--per_file_copt={files},-{OWN_FLAGS}@-include-pch,{header}"


if __name__ == "__main__":
    print(bazel_flag())
