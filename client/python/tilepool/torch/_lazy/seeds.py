"""The device's generator. Each random operator draws one seed, and the server does the rest."""

from __future__ import annotations

import contextlib
import hashlib
import struct
from collections.abc import Iterator

import torch

_STATE = struct.Struct("<QQ")


class Seeds:
    def __init__(self) -> None:
        self.start(torch.initial_seed())

    def start(self, seed: int) -> None:
        self.seed, self._drawn = seed % 2**64, 0

    def draw(self) -> int:
        self._drawn += 1
        digest = hashlib.blake2b(self.state, digest_size=8).digest()
        return int.from_bytes(digest, "little") >> 1

    @property
    def state(self) -> bytes:
        return _STATE.pack(self.seed, self._drawn)

    @state.setter
    def state(self, state: bytes) -> None:
        if len(state) != _STATE.size:
            raise RuntimeError(f"the generator's state has {_STATE.size} bytes, not {len(state)}")
        self.seed, self._drawn = _STATE.unpack(state)

    @contextlib.contextmanager
    def following(self, generator: torch.Generator) -> Iterator[None]:
        """Meanwhile, seeds come from a CPU generator, which is advanced."""
        state = self.state
        self.start(int(torch.randint(2**62, (), generator=generator, device="cpu")))
        try:
            yield
        finally:
            self.state = state


SEEDS = Seeds()
