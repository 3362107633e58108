"""Times the rows that have targets on a GPU, and the other types that only a GPU has."""

from __future__ import annotations

from . import timing
from .workloads import attentions, matmuls, streams


def run(quick: bool) -> bool:
    small, large = (128, 256) if quick or timing.DEVICE == "cpu" else (4096, 8192)
    return timing.run([*matmuls(small, large), *attentions(small), *streams(large)], quick)
