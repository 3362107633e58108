"""Work that no library does in one call. PyTorch gets the best forms that we know."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Array, Description
from .row import Row, shrunk

LOBES = 3


def swiglu(dtype: str, m: int, n: int, k: int) -> Row:
    weights = Description((n, k), dtype)
    return Row(
        f"SwiGLU {dtype} {m}x{n}x{k}",
        "y[m, n] = silu(sum(x[m, k] * gate[n, k], k)) * sum(x[m, k] * up[n, k], k)",
        dict(x=Description((m, k), dtype), gate=weights, up=weights),
        lambda x, gate, up: functional.silu(x @ gate.T) * (x @ up.T),
        {"f32": 1e-4, "bf16": 3e-2}[dtype],
        operations=4 * m * n * k,
        constants=["gate", "up"],
        arithmetic=dtype,
        compiles=True,
    )


def int4_product(dtype: str, m: int, n: int, groups: int, group: int = 32) -> Row:
    """`group` weights share a scale."""
    k = groups * group

    def codes_of(q: Tensor) -> Tensor:
        return torch.stack([q & 15, q >> 4], -1).reshape(n, k)

    def pytorch(x: Tensor, q: Tensor, s: Tensor) -> Tensor:
        weights = (codes_of(q).to(x.dtype) - 8).reshape(n, groups, group) * s[..., None]
        return x @ weights.reshape(n, k).T

    def packed(x: Tensor, q: Tensor, s: Tensor) -> Callable[[], Tensor]:
        """PyTorch's own kernel, which is not public, on codes that it has rearranged."""
        scales = torch.stack([s.T, torch.zeros_like(s.T)], -1).contiguous()
        if x.is_cuda:
            codes = torch._convert_weight_to_int4pack(q << 4 | q >> 4, 8)
            return partial(torch._weight_int4pack_mm, x, codes, group, scales)
        codes = torch._convert_weight_to_int4pack_for_cpu(codes_of(q).int(), 1)
        return partial(torch._weight_int4pack_mm_for_cpu, x, codes, group, scales)

    return Row(
        f"int4 product {dtype} {m}x{n}x{k}",
        f"y[m, n] = sum(x[m, k] * (q[n, k] - 8) * s[n, k // {group}], k)",
        dict(
            x=Description((m, k), dtype),
            q=Description((n, k), "u4"),
            s=Description((n, groups), dtype),
        ),
        pytorch,
        {"f32": 1e-4, "bf16": 3e-2}[dtype],
        operations=2 * m * n * k,
        arithmetic=dtype,
        others={"PyTorch, packed": packed},
        compiles=True,
    )


def min_plus(n: int) -> Row:
    def pytorch(a: Tensor, b: Tensor) -> Tensor:
        return (a[:, :, None] + b).amin(1)

    def by_rows(a: Tensor, b: Tensor) -> Tensor:
        """The sums of a few rows stay in the cache."""
        return torch.cat([pytorch(rows, b) for rows in a.split(4)])

    return Row(
        f"min-plus {n}x{n}x{n}",
        "c[m, n] = min(a[m, k] + b[k, n], k)",
        dict(a=Description((n, n)), b=Description((n, n))),
        pytorch,
        1e-6,
        operations=4 * n**3,  # Each of the two takes the place of a multiply-add.
        others={"PyTorch, by rows": lambda a, b: partial(by_rows, a, b)},
        compiles=True,
        reference=by_rows,
    )


def nearest_centre(points: int, centres: int, depth: int) -> Row:
    def pytorch(x: Tensor, centre: Tensor) -> Tensor:
        return torch.addmm(centre.square().sum(1), x, centre.T, alpha=-2).min(1).indices

    return Row(
        f"nearest of {centres} centres, {points}x{depth}",
        "norm[c] = sum(centre[c, d] ** 2, d)\n"
        "y[i] = argmin(norm[c] - 2 * sum(x[i, d] * centre[c, d], d), c)",
        dict(x=Description((points, depth)), centre=Description((centres, depth))),
        pytorch,
        1e-5,
        operations=2 * points * centres * depth,
        compiles=True,
        # Rounding may choose either of two that are nearly as near.
        score=lambda y, x, centre: (x - centre[y.long()]).square().sum(1),
    )


def capped_attention(heads: int, length: int, window: int, depth: int = 64, cap: int = 30) -> Row:
    def sees(i: Tensor, j: Tensor) -> Tensor:
        return (j <= i) & (j > i - window)

    def attend(q: Tensor, k: Tensor, v: Tensor, first_row: int, first_key: int) -> Tensor:
        i = torch.arange(q.shape[1], device=q.device)[:, None] + first_row
        j = torch.arange(k.shape[1], device=q.device) + first_key
        scores = cap * torch.tanh(q @ k.mT * (depth**-0.5 / cap))
        return scores.masked_fill(~sees(i, j), -math.inf).softmax(-1) @ v

    def pytorch(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """A block of rows at a time, with only the keys that it can see."""
        blocks = []
        for row in range(0, length, window):
            key, end = max(row - window, 0), row + window
            blocks.append(attend(q[:, row:end], k[:, key:end], v[:, key:end], row, key))
        return torch.cat(blocks, 1)

    def flexible(q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
        from torch.nn.attention import flex_attention as flex

        mask = flex.create_block_mask(lambda b, h, i, j: sees(i, j), 1, 1, length, length, q.device)
        return partial(
            torch.compile(flex.flex_attention, dynamic=False),
            *(x[None] for x in (q, k, v)),
            score_mod=lambda score, *_: cap * torch.tanh(score / cap),
            block_mask=mask,
        )

    return Row(
        f"soft-capped attention {heads}x{length}x{depth}, window {window}",
        f"score = {cap} * tanh(sum(q[h, i, d] * k[h, j, d], d) * {depth**-0.5 / cap})\n"
        f"o[h, i, e] = sum(softmax(score, j, where=j <= i and j > i - {window}) * v[h, j, e], j)",
        dict.fromkeys("qkv", Description((heads, length, depth))),
        pytorch,
        1e-4,
        operations=4 * heads * depth * window * (length - window / 2),
        others={"torch.compile, flex": flexible},
        compiles=True,
    )


def lanczos_filter(old: int, new: int) -> tuple[Array, Array]:
    """Each new pixel's first tap and its weights. No tap lies outside the image."""
    stretch = max(old / new, 1)
    taps = min(math.ceil(2 * LOBES * stretch), old)
    centres = (np.arange(new) + 0.5) * old / new
    first = np.clip(np.floor(centres - LOBES * stretch + 0.5), 0, old - taps)
    distances = (first[:, None] + np.arange(taps) + 0.5 - centres[:, None]) / stretch
    weights = np.sinc(distances) * np.sinc(distances / LOBES) * (abs(distances) < LOBES)
    return first, weights / weights.sum(1, keepdims=True)


def lanczos(scale: float, channels: int, height: int, width: int) -> Row:
    def taps_of(first: Tensor, weights: Tensor) -> Tensor:
        return first[:, None].long() + torch.arange(weights.shape[1], device=first.device)

    def pytorch(x: Tensor, top: Tensor, down: Tensor, left: Tensor, across: Tensor) -> Tensor:
        rows = (x[:, taps_of(top, down)] * down[:, :, None]).sum(2)
        return (rows[:, :, taps_of(left, across)] * across).sum(3)

    def dense(x: Tensor, *filters: Tensor) -> Callable[[], Tensor]:
        down, across = (
            x.new_zeros(len(first), size).scatter(1, taps_of(first, weights), weights)
            for first, weights, size in zip(filters[::2], filters[1::2], x.shape[1:], strict=True)
        )
        return lambda: down @ x @ across.T

    new_height, new_width = (max(round(side * scale), 1) for side in (height, width))
    top, down = lanczos_filter(height, new_height)
    left, across = lanczos_filter(width, new_width)
    return Row(
        f"Lanczos {channels}x{height}x{width} to {new_height}x{new_width}",
        "y[c, p, q] = sum(down[p, r] * across[q, s] * x[c, top[p] + r, left[q] + s], r, s)",
        dict(
            x=Description((channels, height, width)),
            top=Description(top.shape, "i32", lambda: top),
            down=Description(down.shape, "f32", lambda: down),
            left=Description(left.shape, "i32", lambda: left),
            across=Description(across.shape, "f32", lambda: across),
        ),
        pytorch,
        1e-4,
        operations=2 * channels * (down.size * width + new_height * across.size),
        others={"PyTorch, dense": dense},
        compiles=True,
    )


def rows(divisor: int) -> Iterator[Row]:
    sized = partial(shrunk, divisor)
    yield swiglu("f32", *sized(512, 2816, 1024))
    yield swiglu("bf16", *sized(512, 5632, 2048))
    yield swiglu("bf16", *sized(4, 11008, 4096))
    yield int4_product("f32", *sized(1, 16384, 256))
    yield int4_product("bf16", *sized(1, 16384, 256))
    yield int4_product("bf16", *sized(256, 4096, 128))
    yield min_plus(*sized(768))
    yield nearest_centre(*sized(65536, 1024, 64))
    yield nearest_centre(*sized(1 << 20, 64, 8))
    yield capped_attention(*sized(8, 4096, 256))
    yield lanczos(0.37, *sized(3, 2160, 3840))
    yield lanczos(2.3, *sized(3, 720, 1280))
