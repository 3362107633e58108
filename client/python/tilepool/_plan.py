"""What the server would run for a request."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import _drawing, _partitioning, _text
from ._partitioning import LEAVES, Partitioning
from ._proto import tilepool_pb2 as pb
from ._space import Space


@dataclass(frozen=True)
class Kernel:
    """One fused kernel of a plan."""

    result: str  # What it writes: a name from the formula, or a temporary.
    family: str
    space: Space
    partitioning: Partitioning  # With the levels that the server filled in.
    grid: int  # The number of cubes.
    leaf: str
    source: str = field(repr=False)


@dataclass(frozen=True)
class Plan:
    """The kernels that a request runs, in order. `str(plan)` is a table; a notebook draws it."""

    device: str
    kernels: tuple[Kernel, ...]
    workspace_bytes: int  # Memory needed beyond the inputs and results.

    def __str__(self) -> str:
        rows = [("result", "family", "space", "grid", "leaf", "partitioning")]
        rows += map(_row, self.kernels)
        return f"{_text.table(rows)}\non {self.device}, {self.workspace_bytes:,} bytes of workspace"

    def _repr_svg_(self) -> str:
        return _drawing.draw(self)


def _row(kernel: Kernel) -> tuple[str, str, str, str, str, str]:
    dynamic = kernel.space.dynamic or ()
    space = " ".join(
        f"{axis}={extent}{'(dynamic)' if axis in dynamic else ''}"
        for axis, extent in kernel.space.extents.items()
    )
    levels = " ".join(map(repr, kernel.partitioning.levels)) or "uncut"
    return kernel.result, kernel.family, space, str(kernel.grid), kernel.leaf, levels


def from_message(message: pb.Plan) -> Plan:
    kernels = (
        Kernel(
            result=kernel.result,
            family=kernel.family,
            space=Space(
                {extent.axis: extent.size for extent in kernel.space.extents},
                kernel.space.dynamic.names,
            ),
            partitioning=_partitioning.from_message(kernel.partitioning),
            grid=kernel.grid,
            leaf=LEAVES[kernel.leaf],
            source=kernel.source,
        )
        for kernel in message.kernels
    )
    return Plan(message.device, tuple(kernels), message.workspace_bytes)
