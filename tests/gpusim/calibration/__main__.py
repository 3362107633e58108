"""Runs the calibration kernels on the first device of whichever libcuda.so.1 the loader finds."""

import argparse
import sys

from .runner import KERNELS, lenient_device, run_all, run_kernel


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", nargs="?", choices=KERNELS, help="by default, all that fit")
    parser.add_argument("size", nargs="*", type=int, help="M N K, for a matmul")
    arguments = parser.parse_args()
    if arguments.kernel:
        options = dict(size=arguments.size) if arguments.size else {}
        problems = {arguments.kernel: run_kernel(lenient_device(), arguments.kernel, **options)}
    else:
        problems = run_all(lenient_device())
    for name, problem in problems.items():
        print(f"{name}: {problem or 'ok'}")
    return int(any(problems.values()))


if __name__ == "__main__":
    sys.exit(main())
