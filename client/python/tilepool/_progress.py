"""Progress bars."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from tqdm import tqdm

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

delay_seconds = 0.0  # Work that is over sooner shows no bar. The command sets it.


@contextlib.contextmanager
def progress_bar(shown: bool, description: str) -> Iterator[Callable[[float], object]]:
    """Yields a function that takes the fraction done. The bar fills if the block ends well."""
    if not shown:
        yield lambda _: None
        return
    with tqdm(
        desc=description, total=1000, miniters=0, bar_format=_FORMAT, delay=delay_seconds
    ) as bar:

        def report(fraction: float) -> None:
            bar.update(int(1000 * fraction) - bar.n)

        yield report
        report(1)
