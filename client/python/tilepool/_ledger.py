"""The handles that a client owns, and those that it has yet to tell the server to drop.

Ctrl-C may land between any two Python calls, and inside a __del__ it is swallowed along with the
rest of that method. So each change here is one call into C, and an entry goes only once the server
has confirmed it. To send one twice does no harm, so there is no lock either.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

_MOST_DROPPED_BYTES = 1 << 20  # With more than this waiting, a request frees it first.
_MOST_IN_MESSAGE = 10_000


class Claim(weakref.ref[Any]):
    """Refers to the owner of a handle, and is told when that is collected."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    # An interruption may leave these as they are, but then its request is abandoned.
    handle = ""
    size = 0  # The bytes that the handle keeps alive.


class Debts(NamedTuple):
    """As much as one message frees."""

    claims: list[Claim]
    requests: list[int]  # Those that were abandoned, by number.

    @property
    def handles(self) -> list[str]:
        return [claim.handle for claim in self.claims]


class Ledger:
    """Thread-safe."""

    def __init__(self) -> None:
        self._claims: set[Claim] = set()  # A weak reference is told nothing unless it is alive.
        self._dropped: set[Any] = set()  # The claims whose owners are gone.
        self._abandoned: set[int] = set()
        self.abandon = self._abandoned.add

    def claim(self, owner: object, handle: str, size: int) -> Claim:
        """Has the handle dropped once its owner is collected, unless it is released before."""
        claim = Claim(owner, self._dropped.add)
        claim.handle, claim.size = handle, size
        self._claims.add(claim)
        return claim

    def release(self, claim: Claim) -> None:
        self._claims.discard(claim)

    def has_debts(self) -> bool:
        return bool(self._dropped or self._abandoned)

    def is_pressing(self) -> bool:
        """Whether the debts may hold much memory. Nobody knows what an abandoned request does."""
        sizes = map(operator.attrgetter("size"), self._dropped.copy())
        return bool(self._abandoned) or sum(sizes) > _MOST_DROPPED_BYTES

    def debts(self) -> Iterator[Debts]:
        """Those of this moment."""
        claims, requests = list(self._dropped.copy()), sorted(self._abandoned.copy())
        for start in range(0, max(len(claims), len(requests)), _MOST_IN_MESSAGE):
            part = slice(start, start + _MOST_IN_MESSAGE)
            yield Debts(claims[part], requests[part])

    def settle(self, debts: Debts) -> None:
        self._claims.difference_update(debts.claims)
        self._dropped.difference_update(debts.claims)
        self._abandoned.difference_update(debts.requests)
