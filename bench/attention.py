"""Attention through RPC, beside PyTorch's and oneDNN's fused kernels."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

import tilepool as tp

from . import onednn_graph
from .arrays import aligned, as_torch, normal
from .service import MIB, memory_of, serve
from .table import Table
from .timing import check, race

TOLERANCES = {"f32": 1e-4, "bf16": 3e-2}


class Shape(NamedTuple):
    batch: int
    heads: int
    key_heads: int
    rows: int
    keys: int
    depth: int
    causal: bool = False
    dtype: str = "f32"

    def __str__(self) -> str:
        sizes = f"{self.batch}x{self.heads}/{self.key_heads}x{self.rows}x{self.keys}x{self.depth}"
        return f"{self.dtype} {sizes}{' causal' * self.causal}"

    def operations(self) -> float:
        scores = self.batch * self.heads * self.rows * self.keys
        return (2 if self.causal else 4) * scores * self.depth


PREFILL = [
    Shape(8, 12, 12, 512, 512, 64),
    Shape(32, 12, 12, 197, 197, 64),
    Shape(1, 16, 16, 1024, 1024, 64),
    Shape(1, 16, 16, 1024, 1024, 64, causal=True),
    Shape(1, 16, 4, 2048, 2048, 128, causal=True),
    Shape(1, 16, 16, 1024, 1024, 64, dtype="bf16"),
]
DECODE = [
    Shape(1, 32, 32, 1, 4096, 128),
    Shape(8, 32, 8, 1, 4096, 128),
    Shape(32, 9, 3, 1, 2048, 64),
    Shape(8, 32, 8, 1, 4096, 128, dtype="bf16"),
]


def contenders(pool: tp.Pool, shape: Shape) -> dict[str, Callable[[], object]]:
    batch, heads, key_heads, rows, keys, depth, causal, dtype = shape
    q = normal(0, (batch, heads, rows, depth), dtype)
    o = aligned(q.shape, dtype)
    k, v = (normal(seed, (batch, key_heads, keys, depth), dtype) for seed in (1, 2))
    tensors = [as_torch(array) for array in (q, k, v)]
    pytorch = partial(scaled_dot_product_attention, is_causal=causal, enable_gqa=True)
    want = pytorch(*(tensor.double() for tensor in tensors))
    ours = partial(pool.attention, pool.put(q), pool.put(k), pool.put(v), causal=causal)
    check("tilepool", ours(), want, TOLERANCES[dtype])
    check("PyTorch", pytorch(*tensors).float(), want, TOLERANCES[dtype])
    calls: dict[str, Callable[[], object]] = {
        "tilepool": partial(ours, keep=True),
        "PyTorch": partial(pytorch, *tensors),
    }

    # Peers gain from having the heads of a group handed to them as rows.
    folded = (batch, key_heads, -1, depth)
    if heads > key_heads and not causal:
        call = partial(scaled_dot_product_attention, tensors[0].reshape(folded), *tensors[1:])
        check("PyTorch", call().reshape(q.shape).float(), want, TOLERANCES[dtype])
        calls["PyTorch, folded"] = call
    hidden = torch.full((rows, keys), -torch.inf).triu(1).repeat(1, 1, heads // key_heads, 1)
    mask = hidden.numpy().astype(q.dtype) if causal else None
    calls["oneDNN"] = onednn_graph.attention(q.reshape(folded), k, v, mask, o.reshape(folded))
    calls["oneDNN"]()
    check("oneDNN", o, want, TOLERANCES[dtype])
    return calls


def causal_share(pool: tp.Pool) -> None:
    for length in (1024, 4096):
        q, k, v = [pool.uniform((16384 // length, length, 64), seed, -1, 1) for seed in range(3)]
        calls = {
            name: partial(pool.attention, q, k, v, causal=name == "causal", keep=True)
            for name in ("causal", "full")
        }
        seconds = race(calls, drops=False)
        print(f"{length} keys: causal takes {seconds['causal'] / seconds['full']:.2f} of full")


def memory() -> None:
    with tempfile.TemporaryDirectory() as name, serve(Path(name)) as (pool, _, process):
        q, k, v = [pool.uniform((2, 16384, 64), seed, -1, 1) for seed in range(3)]
        before = memory_of(process, "VmRSS")
        result = np.asarray(pool.attention(q, k, v, keep=True))
        peak = memory_of(process, "VmHWM") - before - result.nbytes
        want = scaled_dot_product_attention(*(torch.from_dlpack(x)[None] for x in (q, k, v)))[0]
        check("tilepool", result, want, TOLERANCES["f32"])
        print(f"16384 rows and keys: {peak / MIB:.0f} MiB at the peak, beyond operands and result")


def run(only: str) -> None:
    with tp.connect() as pool:
        for title, shapes in [("prefill", PREFILL), ("decode", DECODE)]:
            table = Table(f"{title} (batch x heads x rows x keys x d)", "GFLOP/s")
            for shape in shapes:
                if only in f"{title} {shape}":
                    table.add(str(shape), shape.operations(), race(contenders(pool, shape)))
            table.finish()
        if only in "causal share":
            causal_share(pool)
    if only in "memory":
        memory()
