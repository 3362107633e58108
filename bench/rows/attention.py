"""Attention. Shapes are batch x heads / key heads x rows x keys x depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ..arrays import Array, Description
from ..peers import onednn_graph
from .row import Call, Row, shrunk

TOLERANCES = {"f32": 1e-4, "bf16": 3e-2}


class Attention(NamedTuple):
    batch: int
    heads: int
    key_heads: int
    rows: int
    keys: int
    depth: int
    causal: bool = False
    dtype: str = "f32"

    def in_pytorch(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return scaled_dot_product_attention(q, k, v, is_causal=self.causal, enable_gqa=True)

    # Peers gain from having the heads of a group handed to them as rows.
    @property
    def folded(self) -> tuple[int, ...]:
        return self.batch, self.key_heads, -1, self.depth

    def folded_in_pytorch(self, q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
        return partial(scaled_dot_product_attention, q.reshape(self.folded), k, v)

    def in_onednn(self, q: Array, k: Array, v: Array, o: Array) -> Call:
        hidden = np.triu(np.full((self.rows, self.keys), -np.inf, q.dtype), 1)
        mask = np.tile(hidden, (1, 1, self.heads // self.key_heads, 1)) if self.causal else None
        return onednn_graph.attention(q.reshape(self.folded), k, v, mask, o.reshape(self.folded))

    def by_head(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """In f64 PyTorch may store the scores, which would not fit for all heads at once."""
        sharing = self.heads // self.key_heads
        groups = zip(q.split(sharing, 1), k.split(1, 1), v.split(1, 1), strict=True)
        return torch.cat([self.in_pytorch(*group) for group in groups], 1)

    def row(self) -> Row:
        batch, heads, key_heads, rows, keys, depth, causal, dtype = self
        cache = Description((batch, key_heads, keys, depth), dtype)
        head = f"h // {heads // key_heads}"
        folds = heads > key_heads and not causal
        return Row(
            f"{dtype} {batch}x{heads}/{key_heads}x{rows}x{keys}x{depth}{' causal' * causal}",
            f"score = sum(q[b, h, i, d] * k[b, {head}, j, d], d) * {depth**-0.5}\n"
            f"o[b, h, i, e] = sum(softmax(score, j{', where=j <= i' * causal})"
            f" * v[b, {head}, j, e], j)",
            dict(q=Description((batch, heads, rows, depth), dtype), k=cache, v=cache),
            self.in_pytorch,
            TOLERANCES[dtype],
            operations=(2 if causal else 4) * batch * heads * rows * keys * depth,
            arithmetic=dtype,
            others={"PyTorch, folded": self.folded_in_pytorch} if folds else {},
            libraries={"oneDNN": self.in_onednn},
            reference=self.by_head,
        )


SHAPES = [
    Attention(8, 12, 12, 512, 512, 64),
    Attention(32, 12, 12, 197, 197, 64),
    Attention(1, 16, 16, 1024, 1024, 64),
    Attention(1, 16, 16, 1024, 1024, 64, causal=True),
    Attention(1, 16, 4, 2048, 2048, 128, causal=True),
    Attention(1, 16, 16, 1024, 1024, 64, dtype="bf16"),
    Attention(1, 16, 4, 2048, 2048, 128, causal=True, dtype="bf16"),
    Attention(1, 32, 32, 1, 4096, 128),
    Attention(8, 32, 8, 1, 4096, 128),
    Attention(32, 9, 3, 1, 2048, 64),
    Attention(8, 32, 8, 1, 4096, 128, dtype="bf16"),
]


def rows(divisor: int) -> Iterator[Row]:
    for shape in SHAPES:
        batch, queries, keys = shrunk(divisor, shape.batch, shape.rows, shape.keys)
        yield shape._replace(batch=batch, rows=queries, keys=keys).row()
