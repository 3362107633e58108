"""Writes the Python client's message module from the .proto file: generate_messages.py [--check]

The module is committed, so that installing the client needs no protoc.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTO = ROOT / "proto/tilepool/v1/tilepool.proto"
PACKAGE = ROOT / "client/python/tilepool/_proto"

# protoc makes the module refuse any runtime older than itself, though all that it holds is a
# serialized descriptor, which much older ones read.
VERSION_CHECK = re.compile(
    r"^from google\.protobuf import runtime_version .*?\n|^_runtime_version\.Validate.*?^\)\n",
    re.MULTILINE | re.DOTALL,
)


def generate() -> dict[Path, str]:
    """The text that each generated file should have."""
    with tempfile.TemporaryDirectory() as directory:
        outputs = [f"--python_out={directory}", f"--pyi_out={directory}"]
        subprocess.run(["protoc", f"-I{ROOT / 'proto'}", *outputs, PROTO], check=True)
        texts = {path.name: path.read_text() for path in Path(directory).rglob("*_pb2.py*")}
    # Pickle finds a message's class by the module name that protoc writes here.
    module = "'tilepool.v1.tilepool_pb2'", "__name__"
    return {
        PACKAGE / name: VERSION_CHECK.sub("", text).replace(*module) for name, text in texts.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    check = parser.parse_args().check
    stale = False
    for path, text in generate().items():
        if not check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            print(f"{path.relative_to(ROOT)} is stale: run ./dev lint --fix")
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
