"""A folder of the toolchain's programs and libraries, which works wherever it is moved."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

# Libraries such as OpenSSL have their prefix compiled in, and would look for settings under it.
NEUTRAL_PREFIX = b"/opt/tilepool"


def copy_stripped(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["llvm-strip", "--strip-unneeded", source, "-o", target], check=True)
    target.chmod(0o755)


class Bundle:
    """Libraries go in lib/, or in the folder that `apart` gives for their name."""

    def __init__(self, folder: Path, apart: dict[str, str] | None = None) -> None:
        self.folder = folder
        self.toolchain = Path(os.environ["CONDA_PREFIX"])
        self._apart = apart or {}
        self._sources: set[Path] = set()

    def add_program(self, source: Path, name: str) -> None:
        """With every library that it needs, other than the system's."""
        self._add_binary(source, name)
        linked = subprocess.check_output(["ldd", source], text=True, env={"PATH": os.defpath})
        for library, path in re.findall(r"^\s*(\S+) => (/.*) \(0x", linked, re.MULTILINE):
            if Path(path).resolve().is_relative_to(self.toolchain.resolve()):
                self._add_binary(Path(path), f"{self._apart.get(library, 'lib')}/{library}")

    def add_unchanged(self, source: Path, name: str) -> None:
        self._sources.add(source.resolve())
        shutil.copy(source, self.folder / name)

    def add_licences(self) -> None:
        """Those of each package that a file came from, and a list of the packages."""
        lines = []
        for path in sorted((self.toolchain / "conda-meta").glob("*.json")):
            package = json.loads(path.read_text())
            if any(self.toolchain.resolve() / file in self._sources for file in package["files"]):
                self._add_licence(package)
                lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        heading = "This package has files from these conda-forge packages.\n\n"
        (self.folder / "licenses/README").write_text(heading + "".join(lines))

    def _add_licence(self, package: dict[str, Any]) -> None:
        source, target = (
            Path(package["extracted_package_dir"]),
            self.folder / "licenses" / package["name"],
        )
        folders = [
            folder
            for place in ("info", "share")
            if (folder := source / place / "licenses").is_dir()
        ]
        if not folders:
            raise FileNotFoundError(f"the licence of {package['name']} is not in {source}")
        for folder in folders:
            shutil.copytree(folder, target, dirs_exist_ok=True)

    def _add_binary(self, source: Path, name: str) -> None:
        target = self.folder / name
        if target.exists():
            return
        self._sources.add(source.resolve())
        copy_stripped(source, target)
        folders = dict.fromkeys(["lib", *self._apart.values()])
        paths = (f"$ORIGIN/{os.path.relpath(self.folder / to, target.parent)}" for to in folders)
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
        command = ["patchelf", "--force-rpath", "--set-rpath", ":".join(paths), str(target)]
        subprocess.run(command, check=True)
        self._forget_prefix(target)

    def _forget_prefix(self, binary: Path) -> None:
        prefix = os.fsencode(self.toolchain)

        def shorten(string: re.Match[bytes]) -> bytes:
            return string[0].replace(prefix, NEUTRAL_PREFIX).ljust(len(string[0]), b"\0")

        if prefix in (data := binary.read_bytes()):
            binary.write_bytes(re.sub(re.escape(prefix) + rb"[^\0]*", shorten, data))
