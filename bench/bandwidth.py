"""Rows of our rate beside the memory's, which is measured in turn with each."""

from __future__ import annotations

from collections.abc import Callable

from .machine import machine
from .timing import race


class BandwidthTable:
    """Some cores copy much faster than they read, so each row has a ratio to both."""

    def __init__(self, title: str) -> None:
        print(f"{title:28}{'ms':>9}{'GB/s':>9}{'reading':>9}{'ratio':>7}{'fastest':>9}{'ratio':>7}")

    def add(self, name: str, moved: int, ours: Callable[[], object]) -> None:
        """`moved` counts the bytes that a call reads and writes."""
        read, copy = machine().reading, machine().copying
        seconds = race({"tilepool": ours, "read": read.call, "copy": copy.call}, rounds=5)
        rate, reading = moved / seconds["tilepool"], read.work / seconds["read"]
        fastest = max(reading, copy.work / seconds["copy"])
        print(
            f"{name:28}{seconds['tilepool'] * 1e3:9.2f}{rate / 1e9:9.1f}"
            + "".join(f"{probe / 1e9:9.1f}{rate / probe:7.2f}" for probe in (reading, fastest)),
            flush=True,
        )
