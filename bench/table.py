"""Rows of our time beside the best peer's."""

from __future__ import annotations

import statistics
from collections.abc import Mapping


class Table:
    def __init__(self, title: str, rate: str) -> None:
        self._ratios: list[float] = []
        self._heading = f"{title:44}{'ms':>9}{rate:>9}{'peer ms':>9}{'ratio':>7}  best peer"

    def add(self, name: str, work: float, seconds: Mapping[str, float]) -> None:
        """`work` is in operations or bytes. `seconds` has "tilepool" and the peers."""
        if not self._ratios:
            print(self._heading)
        ours = seconds["tilepool"]
        peer = min(seconds.keys() - {"tilepool"}, key=seconds.__getitem__)
        self._ratios.append(seconds[peer] / ours)
        print(
            f"{name:44}{ours * 1e3:9.2f}{work / ours / 1e9:9.1f}"
            f"{seconds[peer] * 1e3:9.2f}{self._ratios[-1]:7.2f}  {peer}",
            flush=True,
        )

    def finish(self) -> None:
        if self._ratios:
            mean = statistics.geometric_mean(self._ratios)
            print(f"geometric mean {mean:.2f}, least {min(self._ratios):.2f}")
