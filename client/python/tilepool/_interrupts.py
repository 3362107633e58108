"""Mends what Ctrl-C breaks when it lands inside gRPC's Python code.

A signal handler may raise wherever a Python function starts or a call returns. gRPC guards each
channel with a threading.Condition, whose __enter__ and __exit__ are Python functions, so an
exception there leaves the lock held, and every other thread that uses the channel waits for ever.
"""

from __future__ import annotations

import contextlib
import threading
import traceback

_LOCK_HANDOVERS = (threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__)


def release_locks(interruption: BaseException) -> None:
    """Releases the locks that this thread kept while the exception came out of gRPC."""
    for frame, _ in traceback.walk_tb(interruption.__traceback__):
        if frame.f_code in _LOCK_HANDOVERS:
            with contextlib.suppress(RuntimeError):  # Its RLock is not this thread's.
                frame.f_locals["self"].release()
    # gRPC also holds a lock inside a generator, which lets go once no frame refers to it.
    traceback.clear_frames(interruption.__traceback__)
