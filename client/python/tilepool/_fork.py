"""Keeps a forked child away from its parent's connections.

gRPC's threads do not survive a fork, but its sockets do. A call in the child could hang, and a
finalizer there could end the parent's session, and so free its tensors.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator

from ._errors import Error

# gRPC reads this as it is imported. Its own handlers would log a line at each fork, and a PyTorch
# DataLoader forks in every epoch.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

is_child = False  # Of a process that had used gRPC.
_has_connected = False
_guarded: weakref.WeakSet[object] = weakref.WeakSet()
_own_descriptors: set[int] = set()


def check() -> None:
    if is_child:
        raise Error(
            "FAILED_PRECONDITION",
            "this process was forked from one that had connected, and gRPC cannot work in it: "
            'fork before the first connect, or use the start method "spawn" or "forkserver"',
        )


def guard(grpc_object: object) -> None:
    """Sees to it that no child finalizes the object, even as it exits."""
    global _has_connected  # noqa: PLW0603
    _has_connected = True
    _guarded.add(grpc_object)


@contextlib.contextmanager
def owning(descriptor: int) -> Iterator[None]:
    """Closes the descriptor at the block's end, and at once in any child."""
    _own_descriptors.add(descriptor)
    try:
        yield
    finally:
        _own_descriptors.remove(descriptor)
        os.close(descriptor)


def _enter_child() -> None:
    global is_child  # noqa: PLW0603
    is_child = _has_connected
    while _own_descriptors:
        os.close(_own_descriptors.pop())
    for grpc_object in list(_guarded):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(grpc_object))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_enter_child)
