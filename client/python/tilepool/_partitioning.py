"""How a kernel is cut: levels, and the partitioning that stacks them.

These only describe. The server decides whether a partitioning is valid.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ._errors import ArgumentError, integer, text
from ._proto import tilepool_pb2 as pb
from ._space import axis_sizes

_TAKERS = {
    pb.TAKERS_CUBES: "cubes",
    pb.TAKERS_WALK: "walk",
    pb.TAKERS_PLANES: "planes",
    pb.TAKERS_UNITS: "units",
}
_DELIVERIES = {pb.DELIVERY_SYNC: "sync", pb.DELIVERY_ASYNC: "async", pb.DELIVERY_TMA: "tma"}
LEAVES = {
    pb.LEAF_UNSPECIFIED: "auto",
    pb.LEAF_FMA: "fma",
    pb.LEAF_MMA: "mma",
    pb.LEAF_WGMMA: "wgmma",
}

_Code = TypeVar("_Code")


def _code(choices: Mapping[_Code, str], name: str, what: str) -> _Code:
    for code, choice in choices.items():
        if choice == name:
            return code
    raise ArgumentError(f"{what} is one of {', '.join(choices.values())}, not {name!r}")


def _keywords(sizes: Iterable[pb.AxisSize]) -> str:
    return ", ".join(f"{size.axis}={size.size}" for size in sizes)


class Level:
    """One cut of a space. Immutable: each option returns a new level."""

    __slots__ = ("_message",)

    def __init__(self, message: pb.Level) -> None:
        self._message = message

    @property
    def takers(self) -> str:
        """Who takes the tiles: "cubes", "walk", "planes" or "units"."""
        return _TAKERS[self._message.takers]

    @property
    def edges(self) -> dict[str, int]:
        return {edge.axis: edge.size for edge in self._message.edges}

    def across(self, /, **counts: int) -> Level:
        """Split-K: this many cubes take contiguous runs of the walk along a reduced axis."""
        return self._with(across=axis_sizes(counts, "count"))

    def shared_by(self, cubes: int) -> Level:
        """Stream-K: this many cubes share the walks of all the tiles."""
        return self._with(shared_by=integer(cubes, "shared_by"))

    def swizzled(self, width: int) -> Level:
        """Cubes take tiles in strips this many wide."""
        return self._with(swizzle=integer(width, "the swizzle"))

    def reversed(self, axis: str) -> Level:
        """Cubes take tiles last to first along this axis."""
        return self._with(reversed=[text(axis, "an axis")])

    def stages(self, count: int) -> Level:
        """A walk keeps this many stages in flight."""
        return self._with(stages=integer(count, "stages"))

    def delivery(self, kind: str) -> Level:
        """How a walk's stages are filled: "sync", "async" or "tma"."""
        return self._with(delivery=_code(_DELIVERIES, kind, "delivery"))

    def filled_by(self, planes: int) -> Level:
        """A walk has this many extra planes that only load."""
        return self._with(fillers=integer(planes, "filled_by"))

    def _with(self, **fields: Any) -> Level:
        message = pb.Level()
        message.CopyFrom(self._message)
        message.MergeFrom(pb.Level(**fields))
        return Level(message)

    def _options(self) -> list[str]:
        message = self._message
        options = [f".across({_keywords([count])})" for count in message.across]
        options += [f".reversed({axis!r})" for axis in message.reversed]
        fields: Any = [
            ("shared_by", "shared_by"),
            ("swizzle", "swizzled"),
            ("stages", "stages"),
            ("fillers", "filled_by"),
        ]
        options += [
            f".{method}({getattr(message, field)})"
            for field, method in fields
            if message.HasField(field)
        ]
        if message.delivery:
            options.append(f".delivery({_DELIVERIES[message.delivery]!r})")
        return options

    def _key(self) -> object:
        return self.takers, frozenset(self.edges.items()), frozenset(self._options())

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Level) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"{self.takers}({_keywords(self._message.edges)}){''.join(self._options())}"


def _level(takers: pb.Takers, edges: Mapping[str, int]) -> Level:
    return Level(pb.Level(takers=takers, edges=axis_sizes(edges, "edge")))


def cubes(**edges: int) -> Level:
    """Tiles for independent workers: thread blocks on a GPU, pool tasks on the CPU."""
    return _level(pb.TAKERS_CUBES, edges)


def walk(**edges: int) -> Level:
    """Tiles that each worker takes in turn."""
    return _level(pb.TAKERS_WALK, edges)


def planes(**edges: int) -> Level:
    """Tiles for a cube's planes: warps on a GPU, a loop on the CPU."""
    return _level(pb.TAKERS_PLANES, edges)


def units(**edges: int) -> Level:
    """Tiles for a plane's units: threads on a GPU, the register block on the CPU."""
    return _level(pb.TAKERS_UNITS, edges)


@dataclass(frozen=True, init=False, repr=False)
class Partitioning:
    """Levels, outermost first, in the order `cubes? walk* planes? walk* units?`.

    With no level, it is one cube of one unit. `grid` is how many cubes take the tiles; with None,
    each tile has its own. `leaf` is "auto", "fma", "mma" or "wgmma".
    """

    levels: tuple[Level, ...]
    grid: int | None
    leaf: str

    def __init__(self, *levels: Level, grid: int | None = None, leaf: str = "auto") -> None:
        for level in levels:
            if not isinstance(level, Level):
                raise ArgumentError(f"a level is cubes, walk, planes or units, not {level!r}")
        _code(LEAVES, leaf, "leaf")
        object.__setattr__(self, "levels", levels)
        object.__setattr__(self, "grid", None if grid is None else integer(grid, "grid"))
        object.__setattr__(self, "leaf", leaf)

    def __repr__(self) -> str:
        arguments = [repr(level) for level in self.levels]
        if self.grid is not None:
            arguments.append(f"grid={self.grid}")
        if self.leaf != "auto":
            arguments.append(f"leaf={self.leaf!r}")
        return f"Partitioning({', '.join(arguments)})"


def to_message(partitioning: Partitioning) -> pb.Partitioning:
    if not isinstance(partitioning, Partitioning):
        raise ArgumentError(f"partitioning= takes a tp.Partitioning, not {partitioning!r}")
    return pb.Partitioning(
        levels=[level._message for level in partitioning.levels],
        grid=partitioning.grid,
        leaf=_code(LEAVES, partitioning.leaf, "leaf"),
    )


def from_message(message: pb.Partitioning) -> Partitioning:
    return Partitioning(
        *map(Level, message.levels),
        grid=message.grid if message.HasField("grid") else None,
        leaf=LEAVES[message.leaf],
    )
