"""Checks tilepool on this machine's GPU, and writes a report: run `python3` on this folder.

It needs an NVIDIA driver, CUDA 13's NVRTC, and a Python with NumPy, PyTorch and grpcio.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    compiled = folder / f"python3.{sys.version_info[1]}"
    if not compiled.is_dir():
        versions = ", ".join(sorted(path.name for path in folder.glob("python3.*")))
        sys.exit(f"this folder runs with one of {versions}")
    sys.path[:0] = [str(folder / "python"), str(compiled)]
    sys.modules.pop("google", None)  # An old protobuf's .pth file may have claimed the name.

    from tools.gpu_check.report import main

    sys.exit(main(folder))
