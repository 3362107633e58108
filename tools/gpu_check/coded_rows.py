"""Products with 4-bit codes, in formats that PyTorch must decode first."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bench.arrays import DTYPES, Description
from bench.rows.row import Row

GROUP = 32
E2M1 = np.arange(16, dtype=np.uint8).view(DTYPES["f4e2m1"]).astype(np.float32)


def _unpacked(pairs: Tensor) -> Tensor:
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)


def _floats(pairs: Tensor) -> Tensor:
    return torch.tensor(E2M1, device=pairs.device)[_unpacked(pairs).int()]


def _scaled(codes: Tensor, scales: Tensor, dtype: torch.dtype) -> Tensor:
    return (codes.to(dtype).reshape(*scales.shape, -1) * scales.to(dtype)[..., None]).flatten(1)


def _scales(dtype: str, *shape: int) -> Description:
    return Description(shape, dtype, lambda: np.random.default_rng(1).uniform(0.1, 1, shape))


def weights(form: str, m: int, n: int, k: int) -> Row:
    """`bf16` activations. GGUF's groups lie 18 bytes apart, as in Q4_0, but without scales."""
    groups, scale = k // GROUP, f"s[n, k // {GROUP}]"
    s = _scales("bf16", n, groups)
    forms: dict[str, tuple[str, dict[str, Description], Callable[..., Tensor]]] = {
        "zero points": (
            f"x[m, k] * (q[n, k] - z[n, k // {GROUP}]) * {scale}, k",
            dict(s=s, q=Description((n, k), "u4"), z=Description((n, groups), "u4")),
            lambda q, z: _unpacked(q).short() - _unpacked(z).repeat_interleave(GROUP, 1),
        ),
        "MXFP4": (
            f"x[m, k] * q[n, k] * {scale}, k",
            dict(s=_scales("f8e8m0", n, groups), q=Description((n, k), "f4e2m1")),
            _floats,
        ),
        "GGUF": (
            f"x[m, {GROUP} * g + i] * (q[n, g, i + 4] - 8) * s[n, g], g, i",
            dict(s=s, q=Description((n, groups, GROUP + 4), "u4")),
            lambda q: _unpacked(q[..., 2:]).short() - 8,
        ),
    }
    total, inputs, decode = forms[form]
    return Row(
        f"{form} {m}x{n}x{k}",
        f"y[m, n]: bf16 = sum({total})",
        dict(x=Description((m, k), "bf16"), **inputs),
        lambda x, s, *codes: x @ _scaled(decode(*codes), s, x.dtype).T,
        3e-2,
        operations=2 * m * n * k * (m > 16),
        space=dict(i=GROUP) if form == "GGUF" else None,
    )


def both_sides(form: str, size: int) -> Row:
    """The tensor cores of sm_120 take these as they are."""
    group, scales = {"MXFP4": (32, "f8e8m0"), "NVFP4": (16, "f8e4m3")}[form]

    def pytorch(a: Tensor, s: Tensor, b: Tensor, t: Tensor) -> Tensor:
        dtype = s.dtype if s.dtype == torch.float64 else torch.bfloat16
        return _scaled(_floats(a), s, dtype) @ _scaled(_floats(b), t, dtype).T

    codes, factors = Description((size, size), "f4e2m1"), _scales(scales, size, size // group)
    return Row(
        f"{form} on both sides {size}x{size}x{size}",
        f"c[m, n]: bf16 = sum(a[m, k] * s[m, k // {group}] * b[n, k] * t[n, k // {group}], k)",
        dict(a=codes, s=factors, b=codes, t=factors),
        pytorch,
        2e-2,
        operations=2 * size**3,
    )
