"""What a request states about its axes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ._errors import ArgumentError, integer, names, text
from ._proto import tilepool_pb2 as pb


def axis_sizes(sizes: Mapping[str, int], what: str) -> list[pb.AxisSize]:
    """`what` says what the numbers are, such as "extent"."""
    return [
        pb.AxisSize(axis=text(axis, "an axis"), size=integer(size, f"the {what} of axis {axis}"))
        for axis, size in sizes.items()
    ]


class Space:
    """Extents of axes, and which axes are dynamic. Immutable.

    A static extent is compiled into the kernel; a dynamic one is an argument. With `dynamic=None`
    an axis starts static, and turns dynamic once the formula comes with another extent for it.
    """

    __slots__ = ("_message",)

    def __init__(
        self, extents: Mapping[str, int] | None = None, dynamic: Iterable[str] | None = None
    ) -> None:
        if not isinstance(extents, Mapping | None):
            raise ArgumentError(f"a space takes a dict of extents, not {extents!r}")
        self._message = pb.Space(
            extents=axis_sizes(extents or {}, "extent"),
            dynamic=None if dynamic is None else pb.Axes(names=names(dynamic, "dynamic")),
        )

    @property
    def extents(self) -> dict[str, int]:
        return {extent.axis: extent.size for extent in self._message.extents}

    @property
    def dynamic(self) -> tuple[str, ...] | None:
        return tuple(self._message.dynamic.names) if self._message.HasField("dynamic") else None

    def _key(self) -> object:
        dynamic = self.dynamic
        return frozenset(self.extents.items()), None if dynamic is None else frozenset(dynamic)

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Space) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[object, ...]:
        return Space, (self.extents, self.dynamic)

    def __repr__(self) -> str:
        dynamic = "" if self.dynamic is None else f", dynamic={list(self.dynamic)}"
        return f"Space({self.extents}{dynamic})"
