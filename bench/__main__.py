"""./dev bench [GROUP ...] [--only TEXT] [--tune SECONDS] [--write]"""

from __future__ import annotations

import argparse
import ctypes
import os
import sys
import tempfile
from importlib import import_module

# Those that print tables of their own.
OTHERS = [
    "pytorch",
    "pytorch_waits",
    "models",
    "programs",
    "transfer",
    "scaling",
    "streaming",
    "quantized",
]
OTHERS += ["service", "sharing", "storage", "workers", "counts"]


def favour_the_peers() -> None:
    """Must come before they load."""
    # These would hold OpenBLAS to an older processor's kernels.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    # Like the server's, their results get huge pages that have been touched before.
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)
    # With an older compiler, torch.compile uses no vector instruction.
    os.environ["CXX"] = f"{sys.prefix}/bin/g++"
    # Their threads spin for as long as the server's, and not for 200 ms of every turn.
    os.environ["KMP_BLOCKTIME"] = "2"


def main() -> None:
    favour_the_peers()
    from . import kernels, report
    from .rows import GROUPS

    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("groups", nargs="*", choices=[*GROUPS, *OTHERS], help="default: all")
    parser.add_argument("--only", default="", help="run only the rows whose name holds this text")
    parser.add_argument(
        "--tune", type=float, default=0, metavar="SECONDS", help="also tune each row for so long"
    )
    parser.add_argument(
        "--write", action="store_true", help="update the rows, summary and chart in docs/"
    )
    options = parser.parse_args()
    if options.write and options.only:
        parser.error("--write needs whole groups")
    with tempfile.TemporaryDirectory() as cache:
        if options.tune:  # What is tuned must not count as a later run's default.
            os.environ["TILEPOOL_CACHE_DIR"] = cache
        for group in options.groups or [*GROUPS, *OTHERS]:
            if group in OTHERS:
                import_module(f"bench.{group}").run(options.only)
            else:
                results = kernels.run(group, options.only, options.tune)
                if options.write:
                    report.write(group, results)
            print()


main()
