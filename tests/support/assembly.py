"""What the assembler makes of a CUDA kernel."""

from __future__ import annotations

import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.gpusim.nvrtc import compile_program

ROOT = Path(__file__).parents[2]
HEADERS = {str(path.relative_to(ROOT)): path.read_text() for path in ROOT.glob("kernels/**/*.h")}


@dataclass(frozen=True)
class Assembly:
    ptx: str
    cubin: bytes
    log: str

    @staticmethod
    def of(source: str, target: str) -> Assembly:
        return Assembly(*compile_program(source, target, HEADERS))

    @property
    def registers(self) -> int:
        """Of the main entry, at its launch."""
        return int(re.findall(r"for tilepool_main\n.*\n.*Used (\d+) registers", self.log)[0])

    @property
    def spilled_bytes(self) -> int:
        """With arrays that stay in memory."""
        return max(map(int, re.findall(r"(\d+) bytes (?:spill stores|stack frame)", self.log)))

    @property
    def warnings(self) -> list[str]:
        """C75xx are the reports that it has serialised wgmma, or ignored setmaxnreg."""
        return re.findall(r"\bC75\d\d\b", self.log)

    @functools.cached_property
    def machine_code(self) -> str:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(self.cubin)
            return subprocess.check_output(["nvdisasm", "-c", file.name], text=True)

    def overlapped_exponentials(self) -> float:
        """The part of attention's exponentials that run while wgmma multiplies the values."""
        # The main loop waits for its scores with one product left, and later for that product.
        wait = "WARPGROUP.DEPBAR.LE gsb0, "
        (stretches,) = re.findall(f"{wait}0x1(.*?){wait}0x0(.*?)HGMMA", self.machine_code, re.S)
        during, after = (int(stretch.count("MUFU.EX2")) for stretch in stretches)
        return during / (during + after)

    def instructions_per(self, opcode: str) -> float:
        """Every instruction of the innermost loop that has most of `opcode`, for each of those."""
        code, loops = self.machine_code, []
        for branch in re.finditer(r"BRA .*?`\((\S+)\)", code):
            start = code.index(f"\n{branch[1]}:")
            if opcode in code[start : branch.end()]:
                loops.append((start, branch.end()))
        innermost = [
            code[start:end]
            for start, end in loops
            if not any(start <= inner and last < end for inner, last in loops)
        ]
        loop = max(innermost, key=lambda text: text.count(opcode))
        return (loop.count(" ;") + 1) / loop.count(opcode)
