"""Writes a folder that checks tilepool on a GPU machine with no network and no toolchain."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from tools.package.bundle import Bundle, copy_stripped

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 50 << 20
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
SOURCES = {
    "tilepool": "client/python/tilepool",
    **{
        path: path
        for path in [
            "bench",
            "examples/llama.py",
            "examples/resnet.py",
            "tests/__init__.py",
            "tests/support/__init__.py",
            "tests/support/counts.py",
            "tests/support/pytorch.py",
            "tests/support/servers.py",
            "tests/conformance",
            "tests/gpusim/__init__.py",
            "tests/gpusim/calibration",
            "tools/gpu_check",
        ]
    },
}


def add_sources(folder: Path) -> None:
    shutil.copy(Path(__file__).with_name("launcher.py"), folder / "__main__.py")
    for name, path in SOURCES.items():
        source, target = ROOT / path, folder / "python" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, target)
    # A package with no __init__.py would lose to any other of its name on the machine.
    for package in ("examples", "tools"):
        (folder / "python" / package / "__init__.py").touch()


def install(target: Path, python: str, *packages: str) -> None:
    """The versions that this environment has, built for `python` and for any glibc from 2.28."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    command += ["--root-user-action=ignore", "--only-binary=:all:", f"--python-version={python}"]
    command += [f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "2014")]
    command += [f"--target={target}", *(f"{name}=={metadata.version(name)}" for name in packages)]
    subprocess.run(command, check=True)
    for library in target.rglob("*.so"):
        copy_stripped(library, library)


def add_packages(folder: Path) -> None:
    install(folder / "python", PYTHONS[0], "protobuf", "safetensors", "tqdm")
    (folder / "python/google/__init__.py").touch()
    for python in PYTHONS:
        install(folder / f"python{python}", python, "ml_dtypes")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "gpu-check")
    folder = parser.parse_args().folder
    if (folder / "python/tools/gpu_check").is_dir():
        shutil.rmtree(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.error(f"{folder} is in use for something else")
    folder.mkdir(parents=True, exist_ok=True)
    add_sources(folder)
    Bundle(folder).add_program(ROOT / "bazel-bin/server/tilepool-server", "bin/tilepool-server")
    add_packages(folder)

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"Wrote {size / (1 << 20):.1f} MiB to {folder}.")
    if size >= MOST_BYTES:
        print(f"That is over the limit of {MOST_BYTES >> 20} MiB.")
        return 1
    print(f"Copy it to the GPU machine, and there run: python3 {folder.name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
