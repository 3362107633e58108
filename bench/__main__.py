"""./dev bench [GROUP ...] [--only TEXT]"""

from __future__ import annotations

import argparse
import os
from importlib import import_module

GROUPS = [
    "matmul",
    "streaming",
    "rowwise",
    "attention",
    "conv",
    "quantized",
    "service",
    "sharing",
    "counts",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="default: all")
    parser.add_argument("--only", default="", help="run only the rows whose name holds this text")
    options = parser.parse_args()
    # These would hold OpenBLAS to an older processor's kernels. It reads them as it loads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for group in options.groups or GROUPS:
        import_module(f"bench.{group}").run(options.only)
        print()


main()
