"""Progress bars.

A thread of its own draws each. Ctrl-C inside tqdm could leave its lock held, which is shared by
all bars, and every other thread that showed one would then wait for ever.
"""

from __future__ import annotations

import _thread
import contextlib
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from tqdm import tqdm

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_CLOSING_SECONDS = 5  # The longest that a call waits for its bar's last line.

delay_seconds = 0.0  # Work that is over sooner shows no bar. The command sets it.


def _draw(
    description: str, delay: float, fractions: SimpleQueue[float | None], closed: SimpleQueue[None]
) -> None:
    try:
        with tqdm(desc=description, total=1000, miniters=0, bar_format=_FORMAT, delay=delay) as bar:
            while (fraction := fractions.get()) is not None:
                bar.update(int(1000 * fraction) - bar.n)
    finally:
        closed.put(None)


@contextlib.contextmanager
def progress_bar(
    shown: bool, description: str, least_delay: float = 0
) -> Iterator[Callable[[float], object]]:
    """Yields a function that takes the fraction done. The bar fills if the block ends well."""
    if not shown:
        yield lambda _: None
        return
    fractions: SimpleQueue[float | None] = SimpleQueue()
    closed: SimpleQueue[None] = SimpleQueue()
    started = False
    try:
        # One call into C, which Ctrl-C cannot cut in two as it can `Thread.start`.
        _thread.start_new_thread(
            _draw, (description, max(delay_seconds, least_delay), fractions, closed)
        )
        started = True
        yield fractions.put
        fractions.put(1)
    finally:
        fractions.put(None)
        if started:
            with contextlib.suppress(Empty):
                closed.get(timeout=_CLOSING_SECONDS)
