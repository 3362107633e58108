"""The handles that a client owns, and those that it has yet to tell the server to drop.

Ctrl-C may land between any two Python calls, and inside a __del__ it is swallowed along with the
rest of that method. So each change here is one call into C, and an entry goes only once the server
has confirmed it. To send one twice does no harm, so there is no lock either.
"""

from __future__ import annotations

import math
import operator
import weakref
from typing import Any

_MOST_DROPPED_BYTES = 1 << 20  # With more than this waiting, a request frees it first.
_MOST_IN_MESSAGE = 10_000


class Claim(weakref.ref[Any]):
    """Refers to the owner of a handle, and is told when that is collected."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    # An interruption may leave these as they are, but then its request is abandoned.
    handle = ""
    size = 0  # The bytes that the handle keeps alive.


# As many dropped claims and numbers of abandoned requests as one message frees.
Debts = tuple[list[Claim], list[int]]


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

    def has_abandoned(self) -> bool:
        return bool(self._abandoned)

    def is_pressing(self) -> bool:
        """Whether the debts may hold much memory. Nobody knows what an abandoned request does."""
        sizes = map(operator.attrgetter("size"), self._dropped.copy())
        return bool(self._abandoned) or sum(sizes) > _MOST_DROPPED_BYTES

    def message_count(self) -> int:
        """How many messages the debts of this moment take."""
        return math.ceil(max(len(self._dropped), len(self._abandoned)) / _MOST_IN_MESSAGE)

    def debts(self) -> Debts:
        claims, requests = list(self._dropped.copy()), list(self._abandoned.copy())
        return claims[:_MOST_IN_MESSAGE], requests[:_MOST_IN_MESSAGE]

    def settle(self, claims: list[Claim], requests: list[int]) -> None:
        self._claims.difference_update(claims)
        self._dropped.difference_update(claims)
        self._abandoned.difference_update(requests)
