"""What the server would run for a request."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass, field

from . import _drawing, _partitioning, _text
from ._partitioning import LEAVES, Partitioning
from ._proto import tilepool_pb2 as pb
from ._space import Space


@dataclass(frozen=True)
class Kernel:
    """One fused kernel of a plan."""

    result: str  # What it writes: a name from the formula, or a temporary; or several.
    family: str
    space: Space
    partitioning: Partitioning  # With the levels that the server filled in.
    grid: int  # The number of cubes.
    leaf: str
    source: str = field(repr=False)
    lines: tuple[int, ...] = ()  # Of the formula, from 1.
    bytes: int = 0  # That it reads and writes, if it touches no element twice.
    operations: int = 0  # A multiply-add is two.
    notes: tuple[str, ...] = ()  # Why something was not fused, or takes a slower leaf or loop.
    seconds: float | None = None  # From `profile`.


@dataclass(frozen=True)
class Plan:
    """The kernels that a request runs, in order. `str(plan)` is a table; a notebook draws it."""

    device: str
    kernels: tuple[Kernel, ...]
    workspace_bytes: int  # Memory needed beyond the inputs and results.
    omitted_kernels: int = 0  # The last ones, if they would not fit a message.

    def __str__(self) -> str:
        is_timed = any(kernel.seconds is not None for kernel in self.kernels)
        head = ["lines", *["time", "rate"] * is_timed]
        rows = [[*head, "result", "family", "space", "grid", "leaf", "partitioning"]]
        rows += ([_lines(k.lines), *_timing(k) * is_timed, *_row(k)] for k in self.kernels)
        lines = [_text.table(rows)]
        if self.omitted_kernels:
            lines.append(f"and {self.omitted_kernels:,} more kernels")
        lines.append(f"on {self.device}, {self.workspace_bytes:,} bytes of workspace")
        lines += (f"{k.result}: {note}" for k in self.kernels for note in k.notes)
        return "\n".join(lines)

    def _repr_svg_(self) -> str:
        return _drawing.draw(self)


def _lines(lines: tuple[int, ...]) -> str:
    """Such as "1-3,7"."""
    runs = itertools.groupby(enumerate(lines), lambda entry: entry[1] - entry[0])
    spans = ([line for _, line in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _timing(kernel: Kernel) -> list[str]:
    if not (seconds := kernel.seconds):
        return ["0.000 ms", ""]
    per_second = 1e-9 / seconds
    rate = f"{kernel.operations * per_second:.1f} Gop/s {kernel.bytes * per_second:.1f} GB/s"
    return [f"{seconds * 1e3:.3f} ms", rate]


def _row(kernel: Kernel) -> tuple[str, str, str, str, str, str]:
    dynamic = kernel.space.dynamic or ()
    space = " ".join(
        f"{axis}={extent}{'(dynamic)' if axis in dynamic else ''}"
        for axis, extent in kernel.space.extents.items()
    )
    levels = " ".join(map(repr, kernel.partitioning.levels)) or "uncut"
    return kernel.result, kernel.family, space, str(kernel.grid), kernel.leaf, levels


def _space_of(serialized: bytes) -> Space:
    message = pb.Space.FromString(serialized)
    return Space({extent.axis: extent.size for extent in message.extents}, message.dynamic.names)


def _partitioning_of(serialized: bytes) -> Partitioning:
    return _partitioning.from_message(pb.Partitioning.FromString(serialized))


def from_message(message: pb.Plan) -> Plan:
    # A model's kernels mostly have the same few.
    space_of, partitioning_of = functools.cache(_space_of), functools.cache(_partitioning_of)
    kernels = (
        Kernel(
            result=kernel.result,
            family=kernel.family,
            space=space_of(kernel.space.SerializeToString()),
            partitioning=partitioning_of(kernel.partitioning.SerializeToString()),
            grid=kernel.grid,
            leaf=LEAVES[kernel.leaf],
            source=kernel.source,
            lines=tuple(kernel.lines),
            bytes=kernel.bytes,
            operations=kernel.operations,
            notes=tuple(kernel.notes),
            seconds=kernel.seconds if kernel.HasField("seconds") else None,
        )
        for kernel in message.kernels
    )
    return Plan(message.device, tuple(kernels), message.workspace_bytes, message.omitted_kernels)
