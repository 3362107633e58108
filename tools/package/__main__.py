"""Writes the server's archive, the C++ client's archive and the Python client's wheel."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from .bundle import Bundle

ROOT = Path(__file__).resolve().parents[2]
SERVER = ROOT / "bazel-bin/server/tilepool-server"
PLATFORM = "linux-x86_64"


def gather_server(folder: Path) -> None:
    bundle = Bundle(folder)
    bundle.add_program(SERVER, f"bin/{SERVER.name}")
    # Kernels include no system header and link no library, so they need no more of LLVM than this.
    for program in ("clang", "ld.lld"):
        bundle.add_program(bundle.toolchain / "bin" / program, f"libexec/{program}")
    # NVIDIA's licence lets these be passed on, but not changed.
    for pattern in ("libnvrtc.so.??", "libnvrtc-builtins.so.??.?"):
        (library,) = (bundle.toolchain / "lib").glob(pattern)
        bundle.add_unchanged(library, f"lib/{library.name}")
    bundle.add_licences()


def gather_cpp_client(folder: Path, version: str) -> None:
    # A program whose own C++ runtime is newer must not find this one.
    bundle = Bundle(folder, apart=dict.fromkeys(["libstdc++.so.6", "libgcc_s.so.1"], "lib/runtime"))
    bundle.add_program(ROOT / "bazel-bin/client/cpp/libtilepool.so", "lib/libtilepool.so")
    shutil.copytree(bundle.toolchain / "include/absl", folder / "include/absl")
    (folder / "include/tilepool").mkdir()
    for header in (ROOT / "client/cpp").glob("*.h"):
        text = header.read_text().replace('#include "client/cpp/', '#include "tilepool/')
        (folder / "include/tilepool" / header.name).write_text(text)
    (cmake := folder / "lib/cmake/tilepool").mkdir(parents=True)
    (runtime,) = bundle.toolchain.glob("conda-meta/libstdcxx-[0-9]*.json")
    gcc = runtime.name.split("-")[1].split(".")[0]
    for script in Path(__file__).parent.glob("*.cmake"):
        text = script.read_text().replace("@VERSION@", version).replace("@GCC@", gcc)
        (cmake / script.name).write_text(text)
    bundle.add_licences()


def build_wheel(scratch: Path, into: Path) -> None:
    # From a copy, since setuptools leaves files behind and packs those of an earlier build.
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT / "client/python", scratch / "python", ignore=leftovers)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*command, "--wheel-dir", into, source], check=True)


def archive(folder: Path, into: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    with tarfile.open(into / f"{folder.name}.tar.gz", "w:gz", compresslevel=6) as tar:
        tar.add(folder, folder.name, filter=anonymous)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist")
    folder = parser.parse_args().folder
    if folder.exists() and not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    version = subprocess.check_output([SERVER, "--version"], text=True).split()[-1]
    with tempfile.TemporaryDirectory(prefix="tilepool-package-") as name:
        scratch = Path(name)
        (finished := scratch / "finished").mkdir()
        gather_server(server := scratch / f"tilepool-server-{version}-{PLATFORM}")
        gather_cpp_client(client := scratch / f"tilepool-cpp-{version}-{PLATFORM}", version)
        archive(server, finished)
        archive(client, finished)
        build_wheel(scratch, finished)
        folder.mkdir(parents=True, exist_ok=True)
        for package in sorted(finished.iterdir()):
            size = package.stat().st_size / (1 << 20)
            print(f"{size:6.1f} MiB  {shutil.move(package, folder / package.name)}")


main()
