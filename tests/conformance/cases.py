"""Cases that cover the formula language. The reference gives each one's right answer.

Sizes are deliberately awkward, so that tiles overhang. A case's name starts with its group.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .reference import DTYPES

_random = np.random.default_rng(2026)


@dataclass
class Case:
    name: str
    formula: str
    inputs: dict[str, Any] = field(default_factory=dict)
    space: dict[str, int] | None = None
    outputs: list[str] | None = None
    error: str | None = None  # the gRPC status, where the request must fail
    mentions: tuple[str, ...] = ()  # words that its message must hold


def normal(*shape: int, dtype: str = "f32") -> np.ndarray:
    return _random.standard_normal(shape).astype(DTYPES[dtype])


def scales(*shape: int, dtype: str = "f32") -> np.ndarray:
    return _random.uniform(0.25, 2, shape).astype(DTYPES[dtype])


def ints(low: int, high: int, *shape: int, dtype: str = "i32") -> np.ndarray:
    return _random.integers(low, high, shape).astype(DTYPES[dtype])


def lattice(*shape: int) -> np.ndarray:
    """Points whose products and distances are exact, so that ties are the same on every device."""
    return ints(-4, 5, *shape, dtype="f32")


def i32(*values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def poisoned_pages(table: np.ndarray, lengths: np.ndarray, *shape: int) -> np.ndarray:
    """A page pool in which every slot that no sequence owns holds NaN."""
    pool = np.full(shape, np.nan, np.float16)
    for pages, length in zip(table, lengths, strict=True):
        for position in range(length):
            pool[pages[position // shape[1]], position % shape[1]] = normal(*shape[2:])
    return pool


MATMUL = "c[m, n] = sum(a[m, k] * b[k, n], k)"
ATTENTION = """
    score = sum(q[b, h, i, d] * k[b, h // {group}, j, d], d) * scale
    o[b, h, i, e] = sum(softmax({score}, j, where={mask}) * v[b, h // {group}, j, e], j)
"""
TABLE, LENGTHS = i32([4, 1, 6], [2, -1, -1], [-1, -1, -1]), i32(41, 16, 0)
SPECIAL = np.array([0.0, -0.0, 1.5, -2.5, 500, -1e6, np.inf, -np.inf, np.nan], np.float32)


def qkv(rows: int, keys: int, dtype: str, group: int = 1, dim: int = 32) -> dict[str, Any]:
    return {
        "q": normal(2, 2 * group, rows, dim, dtype=dtype),
        "k": normal(2, 2, keys, dim, dtype=dtype),
        "v": normal(2, 2, keys, dim, dtype=dtype),
        "scale": dim**-0.5,
    }


CASES = [
    Case("map/transpose", "y[j, i] = x[i, j]", dict(x=normal(37, 70))),
    Case(
        "map/broadcast",
        "y[i, j] = a[i, j] * alpha + b[i, j] - c[j]",
        dict(a=normal(9, 33), b=normal(9, 1), c=normal(33), alpha=0.5),
    ),
    Case("map/strided-input", "y[i, j] = x[i, j] + 1", dict(x=normal(40, 30)[::-2, 3::4].T)),
    Case("map/big-endian", "y[i] = x[i] * 2", dict(x=normal(9).astype(">f4"))),
    Case("map/empty", "y[i, j] = x[i, j] + 1", dict(x=normal(0, 5))),
    Case(
        "map/functions",
        "y[i] = gelu(x[i]) + silu(x[i]) * tanh(x[i]) - erf(x[i]) + sinc(x[i])"
        " + sigmoid(x[i]) * cos(x[i]) + log(1 + exp(x[i])) * rsqrt(1 + x[i] ** 2)",
        dict(x=normal(1003) * 4),
    ),
    Case("map/f64", "y[i] = (x[i] + 1e-12) - x[i] + sin(x[i])", dict(x=normal(65, dtype="f64"))),
    Case(
        "map/floor-division",
        "y[i, j] = a[i] // b[j] * 100 + a[i] % b[j]",
        dict(a=i32(-7, -1, 0, 7), b=i32(-3, -1, 0, 2)),
    ),
    Case(
        "map/bits",
        "y[i, j] = ((x[i] >> j) & 15) ^ ~(x[i] << j)",
        dict(x=ints(-999, 999, 17)),
        dict(j=5),
    ),
    Case(
        "map/saturating-casts",
        "a[i]: i8 = x[i]; b[i]: f8e4m3 = x[i]; c[i] = f16(x[i]); d[i] = u4(round(x[i]))",
        dict(x=SPECIAL),
        outputs=["a", "b", "c", "d"],
    ),
    Case(
        "map/gather",
        "y[t, d] = table[ids[t], d]",
        dict(table=normal(50, 24, dtype="bf16"), ids=ints(0, 50, 13, dtype="i64")),
    ),
    Case(
        "map/boundaries",
        "y[i] = pad(x[i - 2]) + pad(x[i + 3], 7) + x[clamp(i + 1, 0, size(i) - 1)] + x[i]",
        dict(x=normal(21)),
    ),
    Case("map/prefix", "y[i, j:count] = x[i, j]", dict(x=normal(9, 40), count=17)),
    Case("map/one-element-pads", "y[i:4] = pad(x[i])", dict(x=normal(1))),
    Case(
        "map/masks",
        "y[i] = where((x[i] > -1) & ~skip[i], x[i], 0)",
        dict(x=normal(40), skip=normal(40) > 0),
    ),
    Case(
        "map/rotary",
        """
         angle = position[t] * 10000 ** (-(d % 8) / 8)
         y[t, d] = x[t, d] * cos(angle) + where(d < 8, -1, 1) * x[t, (d + 8) % 16] * sin(angle)""",
        dict(x=normal(6, 16), position=i32(0, 1, 2, 3, 4, 30)),
    ),
    Case(
        "map/windows-text",
        "\ufeff# Größe\r\n\r\n  größe[α] = x[α] * 2  # doppelt\r\n",
        dict(x=normal(5)),
    ),
    Case("recipe/arange", "y[i, j]: i32 = i * size(j) + j", {}, dict(i=7, j=19)),
    Case(
        "recipe/uniform",
        "y[i, j] = -1 + 2 * random(seed, i * size(j) + j)",
        dict(seed=7),
        dict(i=9, j=31),
    ),
    Case("recipe/causal-mask", "y[i, j] = i - 3 < j <= i", {}, dict(i=9, j=9)),
    Case(
        "recipe/dft",
        "y[f] = sum(x[t] * cos(2 * pi * (f * t % 64) / 64), t)",
        dict(x=normal(64)),
        dict(f=33),
    ),
    Case(
        "write/window",
        "cache[at + t, d] = x[t, d]",
        dict(cache=normal(20, 8), x=normal(3, 8), at=11),
    ),
    Case(
        "write/scatter-add",
        "total[ids[t], d] += x[t, d]",
        dict(total=normal(5, 9), ids=ints(0, 5, 300), x=normal(300, 9)),
    ),
    Case(
        "write/masked",
        "cache[slot[t], d] = where(slot[t] >= 0, x[t, d])",
        dict(cache=normal(6, 8), slot=i32(4, -1, 0), x=normal(3, 8)),
    ),
    Case(
        "write/rank-0",
        "loss[()] += sum(x[i] ** 2, i)",
        dict(loss=np.array(1, np.float32), x=normal(9)),
    ),
    Case(
        "write/histogram",
        "bins[x[i]] += 1",
        dict(bins=np.zeros(16, np.int32), x=ints(0, 16, 1000, dtype="u8")),
    ),
    Case("write/reads-the-old-value", "x[i, j] = x[j, i] + 1", dict(x=normal(70, 70))),
    Case(
        "write/accumulate",
        "c[m, n] += sum(a[m, k] * b[k, n], k)",
        dict(a=normal(17, 40), b=normal(40, 23), c=normal(17, 23)),
    ),
    Case(
        "reduce/monoids",
        "s[i] = sum(x[i, j], j); p[j] = prod(x[i, j], i); hi[i] = max(x[i, j], j);"
        " lo = min(x[i, j], i, j); mu[j] = mean(x[i, j], i); l[i] = logsumexp(x[i, j] * 90, j)",
        dict(x=normal(11, 301)),
        outputs=["s", "p", "hi", "lo", "mu", "l"],
    ),
    Case(
        "reduce/long-f16",
        "total: f32 = sum(x[i], i)",  # the last term is big, so that a lost tail shows
        dict(x=np.append(scales(300_001, dtype="f16"), np.float16(30_000))),
    ),
    Case(
        "reduce/arg-ties-and-nan",
        "a[i] = argmax(x[i, j], j); b[i] = argmin(x[i, j], j); c[i] = max(x[i, j], j)",
        dict(x=np.array([[1, 3, 3, 1], [2, np.nan, 9, np.nan], [-np.inf] * 4], np.float32)),
        outputs=["a", "b", "c"],
    ),
    Case(
        "reduce/nothing-left",
        "s[i] = sum(x[j], j, where=j < i); m[i] = max(x[j], j, where=j < i);"
        " a[i] = argmax(x[j], j, where=j < i); e[i] = any(x[j] > 0, j, where=j < i)",
        dict(x=normal(6)),
        dict(i=7),
        ["s", "m", "a", "e"],
    ),
    Case(
        "reduce/max-pool",
        "y[c, p:(size(x, 1) + 1) // 2, q:(size(x, 2) + 1) // 2] ="
        " max(pad(x[c, 2 * p + r - 1, 2 * q + s - 1], -inf), r=3, s=3)",
        dict(x=normal(5, 13, 15) - 3),
    ),
    *(
        Case(
            f"matmul/{dtype}",
            MATMUL,
            dict(a=normal(67, 131, dtype=dtype), b=normal(131, 45, dtype=dtype)),
        )
        for dtype in ("f64", "f32", "f16", "bf16", "f8e4m3")
    ),
    Case(
        "matmul/i8",
        "c[m, n]: i32 = sum(a[m, k] * b[n, k], k)",
        dict(a=ints(-128, 128, 33, 200, dtype="i8"), b=ints(-128, 128, 50, 200, dtype="i8")),
    ),
    Case("matmul/empty-k", MATMUL, dict(a=normal(3, 0), b=normal(0, 4))),
    Case("matmul/vector", "y[n] = sum(w[n, k] * x[k], k)", dict(w=normal(129, 515), x=normal(515))),
    Case(
        "matmul/batch-broadcast",
        "c[b, m, n] = sum(a[b, m, k] * w[b, k, n], k)",
        dict(a=normal(3, 20, 33), w=normal(1, 33, 18)),
    ),
    Case(
        "matmul/many-axes",
        "c[a, i, b, j] = sum(x[k, a, l, b] * y[j, l, i, k], k, l)",
        dict(x=normal(5, 6, 7, 9), y=normal(4, 7, 10, 5)),
    ),
    Case(
        "matmul/epilogue",
        "y[m, n]: bf16 = gelu(sum(x[m, k] * w[n, k], k) + bias[n]) + skip[m, n]",
        dict(
            x=normal(19, 96, dtype="bf16"),
            w=normal(70, 96, dtype="bf16"),
            bias=normal(70),
            skip=normal(19, 70),
        ),
    ),
    Case(
        "matmul/two-layers",
        """
         h[t, f] = silu(sum(x[t, d] * gate[f, d], d)) * sum(x[t, d] * up[f, d], d)
         y[t, d] = sum(h[t, f] * down[d, f], f)""",
        dict(x=normal(7, 48), gate=normal(80, 48), up=normal(80, 48), down=normal(48, 80)),
    ),
    Case(
        "matmul/three-factors",
        "y[i, l] = sum(a[i, j] * b[j, k] * c[k, l], j, k)",
        dict(a=normal(9, 20), b=normal(20, 21), c=normal(21, 10)),
    ),
    Case(
        "semiring/min-plus",
        "c[i, j] = min(d[i, k] + d[k, j], k)",
        dict(d=np.where(normal(41, 41) > 0.5, scales(41, 41), np.float32(np.inf))),
    ),
    Case(
        "semiring/max-plus",
        "c[i, j] = max(a[i, k] + b[k, j], k)",
        dict(a=normal(18, 50), b=normal(50, 21)),
    ),
    Case(
        "semiring/nearest",
        "c[i] = argmin(sum((x[i, d] - centre[j, d]) ** 2, d), j)",
        dict(x=normal(60, 12), centre=normal(9, 12)),
    ),
    Case(
        "conv/1d-dilated",
        "y[o, t] = sum(x[c, t + 3 * r] * w[o, c, r], c, r)",
        dict(x=normal(6, 50), w=normal(10, 6, 4)),
        dict(t=41),
    ),
    Case(
        "conv/2d-strided-padded",
        "y[b, p, q, o] = sum(pad(x[b, 2 * p + r - 1, 2 * q + s - 1, c]) * w[o, r, s, c], r, s, c)",
        dict(x=normal(2, 11, 13, 16, dtype="f16"), w=normal(24, 3, 3, 16, dtype="f16")),
        dict(p=6, q=7),
    ),
    Case(
        "conv/grouped",
        "y[o, p, q] = sum(pad(x[o // 4 * 3 + c, p + r - 1, q + s - 1]) * w[o, c, r, s], c, r, s)",
        dict(x=normal(6, 9, 10), w=normal(8, 3, 3, 3)),
        dict(p=9, q=10),
    ),
    Case(
        "conv/depthwise",
        "y[b, p, q, c] = sum(pad(x[b, p + r - 2, q + s - 2, c]) * w[r, s, c], r, s)",
        dict(x=normal(2, 9, 8, 20), w=normal(5, 5, 20)),
        dict(p=9, q=8),
    ),
    Case(
        "conv/transposed",
        "y[o, t] = sum(pad(x[c, (t - r) // 2]) * w[c, o, r], c, r, where=(t - r) % 2 == 0)",
        dict(x=normal(5, 12), w=normal(5, 7, 3)),
        dict(t=25),
    ),
    Case(
        "separable/lanczos",
        """
         cy = (p + 0.5) * 0.75 - 0.5; iy = i64(floor(cy)) + r - 2
         wy = sinc(iy - cy) * sinc((iy - cy) / 3)
         cx = (q + 0.5) * 0.75 - 0.5; ix = i64(floor(cx)) + s - 2
         wx = sinc(ix - cx) * sinc((ix - cx) / 3)
         inside = 0 <= iy < 12 and 0 <= ix < 18
         y[p, q] = sum(wy * wx * pad(x[iy, ix]), r, s) / sum(wy * wx, r, s, where=inside)""",
        dict(x=normal(12, 18)),
        dict(p=16, q=24, r=6, s=6),
    ),
    Case(
        "separable/gaussian",
        "y[p, q] = sum(exp(-(r - 3) ** 2 / 4) * exp(-(s - 3) ** 2 / 4)"
        " * x[clamp(p + r - 3, 0, 19), clamp(q + s - 3, 0, 22)], r, s)",
        dict(x=normal(20, 23)),
        dict(p=20, q=23, r=7, s=7),
    ),
    Case("rowwise/softmax", "y[r, c] = softmax(x[r, c], c)", dict(x=normal(7, 1001) * 3 + 10_000)),
    Case(
        "rowwise/softmax-down-columns",
        "y[r, c] = softmax(x[r, c], r)",
        dict(x=normal(130, 21, dtype="f16")),
    ),
    Case(
        "rowwise/softmax-masked",
        "y[r, c] = softmax(x[r, c], c, where=c < r)",
        dict(x=normal(9, 40)),
    ),
    Case(
        "rowwise/softmax-gradient",
        "dx[r, c] = p[r, c] * (dy[r, c] - sum(p[r, c] * dy[r, c], c))",
        dict(p=scales(9, 77) / 77, dy=normal(9, 77)),
    ),
    Case(
        "rowwise/rms-norm",
        "y[t, d] = x[t, d] * rsqrt(mean(x[t, d] ** 2, d) + 1e-5) * w[d]",
        dict(x=normal(5, 576, dtype="bf16"), w=scales(576, dtype="bf16")),
    ),
    Case(
        "rowwise/layer-norm",
        """
         centred = x[t, d] - mean(x[t, d], d)
         y[t, d] = centred * rsqrt(mean(centred ** 2, d) + 1e-5) * w[d] + b[d]""",
        dict(x=normal(6, 100) + 10, w=scales(100), b=normal(100)),
    ),
    Case(
        "quant/quantize",
        """
         s[n, g] = exp2(ceil(log2(max(abs(w[n, g * 32 + k]), k) / 7)))
         q[n, j]: i4 = round(w[n, j] / s[n, j // 32])""",
        dict(w=normal(9, 96)),
        dict(g=3, k=32),
        ["q", "s"],
    ),
    Case("quant/odd-packed-rows", "y[j, i] = q[i, j]", dict(q=ints(-2, 2, 5, 7, dtype="i2"))),
    Case(
        "quant/dequantize",
        "w[n, k] = (q[n, k] - zero[n, k // 16]) * s[n, k // 16]",
        dict(q=ints(0, 16, 9, 80, dtype="u4"), zero=ints(0, 16, 9, 5, dtype="u4"), s=scales(9, 5)),
    ),
    Case(
        "quant/int4-decode",
        "y[m, n] = sum(x[m, k] * q[n, k] * s[n, k // 32], k)",
        dict(
            x=normal(1, 256, dtype="f16"),
            q=ints(-8, 8, 75, 256, dtype="i4"),
            s=scales(75, 8, dtype="f16"),
        ),
    ),
    Case(
        "quant/blocked-axis",
        "y[m, n] = sum(x[m, g * 32 + k] * q[n, g, k] * s[n, g], g, k)",
        dict(x=normal(35, 128), q=ints(-128, 128, 20, 4, 32, dtype="i8"), s=scales(20, 4)),
    ),
    Case(
        "quant/codebook",
        "y[m, n] = sum(x[m, k] * book[q[n, k]] * s[n, k // 64], k)",
        dict(
            x=normal(3, 128), q=ints(0, 16, 22, 128, dtype="u4"), book=normal(16), s=scales(22, 2)
        ),
    ),
    Case(
        "quant/mxfp4",
        "y[m, n] = sum(x[m, k] * w[n, k] * s[n, k // 32], k)",
        dict(
            x=normal(18, 128, dtype="bf16"),
            w=normal(40, 128, dtype="f4e2m1"),
            s=scales(40, 4, dtype="f8e8m0"),
        ),
    ),
    Case(
        "quant/nvfp4",
        "c[m, n] = whole * sum(a[m, k] * sa[m, k // 16] * b[n, k] * sb[n, k // 16], k)",
        dict(
            a=normal(20, 128, dtype="f4e2m1"),
            sa=scales(20, 8, dtype="f8e4m3"),
            b=normal(24, 128, dtype="f4e2m1"),
            sb=scales(24, 8, dtype="f8e4m3"),
            whole=0.37,
        ),
    ),
    Case(
        "quant/fp8-block-scaled",
        "c[m, n]: bf16 = sum(a[m, k] * sa[m, k // 128] * b[n, k] * sb[n // 128, k // 128], k)",
        dict(
            a=normal(20, 256, dtype="f8e4m3"),
            sa=scales(20, 2),
            b=normal(130, 256, dtype="f8e4m3"),
            sb=scales(2, 2),
        ),
    ),
    Case(
        "indexed/routed-experts",
        "y[t, n] = sum(x[t, k] * w[expert[t], k, n], k)",
        dict(x=normal(21, 40), w=normal(4, 40, 30), expert=ints(0, 4, 21)),
    ),
    Case(
        "indexed/routed-by-tile",
        "y[t, n] = sum(x[t, k] * w[expert[t // 16], n, k], k)",
        dict(x=normal(45, 64, dtype="f16"), w=normal(3, 24, 64, dtype="f16"), expert=i32(2, 0, 2)),
    ),
    Case(
        "indexed/ragged-sum",
        "y[b:size(start, 0) - 1, d] = sum(x[t, d], t, where=start[b] <= t < start[b + 1])",
        dict(x=normal(90, 12), start=i32(0, 5, 5, 71, 90)),
    ),
    Case(
        "indexed/page-append",
        "pool[table[b, at[b] // 16], at[b] % 16, d] = x[b, d]",
        dict(pool=normal(7, 16, 8), table=TABLE[:2], at=i32(40, 3), x=normal(2, 8)),
    ),
    Case(
        "attention/plain", ATTENTION.format(group=1, score="score", mask="True"), qkv(33, 70, "f32")
    ),
    Case(
        "attention/causal-grouped",
        ATTENTION.format(group=2, score="score", mask="j <= i + size(j) - size(i)"),
        qkv(20, 75, "bf16", group=2),
    ),
    Case(
        "attention/empty-rows",
        ATTENTION.format(group=1, score="score", mask="j <= i + size(j) - size(i)"),
        qkv(40, 9, "f16"),
    ),
    Case(
        "attention/window-softcap-alibi",
        ATTENTION.format(
            group=1, score="5 * tanh(score / 5) - (i - j) * exp2(-h - 1)", mask="i - 16 < j <= i"
        ),
        qkv(50, 50, "f16"),
    ),
    Case(
        "attention/paged-decode",
        """
         key = pad(k[table[b, j // 16], j % 16, h // 2, d])
         value = pad(v[table[b, j // 16], j % 16, h // 2, e])
         o[b, h, e] = sum(softmax(sum(q[b, h, d] * key, d) / 8, j, where=j < length[b])
                          * value, j)""",
        dict(
            q=normal(3, 4, 64, dtype="f16"),
            k=poisoned_pages(TABLE, LENGTHS, 7, 16, 2, 64),
            v=poisoned_pages(TABLE, LENGTHS, 7, 16, 2, 64),
            table=TABLE,
            length=LENGTHS,
        ),
        dict(j=48),
    ),
    Case(
        "attention/packed-sequences",
        "o[i, e] = sum(softmax(sum(q[i, d] * k[j, d], d) / 4, j, where=first[i] <= j <= i)"
        " * v[j, e], j)",
        dict(
            q=normal(50, 16),
            k=normal(50, 16),
            v=normal(50, 24),
            first=np.repeat(i32(0, 7, 8), [7, 1, 42]),
        ),
    ),
    Case(
        "attention/backward",
        """
         score = sum(q[i, d] * k[j, d], d) / 4
         lse[i] = logsumexp(score, j, where=j <= i)
         p = where(j <= i, exp(score - lse[i]), 0)
         dp = sum(dy[i, e] * v[j, e], e)
         dot[i] = sum(p * dp, j)
         ds[i, j] = p * (dp - dot[i]) / 4
         dq[i, d] = sum(ds[i, j] * k[j, d], j)
         dk[j, d] = sum(ds[i, j] * q[i, d], i)
         dv[j, e] = sum(p * dy[i, e], i)""",
        dict(q=normal(37, 16), k=normal(37, 16), v=normal(37, 8), dy=normal(37, 8)),
        outputs=["dq", "dk", "dv"],
    ),
    Case(
        "map/more-functions",
        """
         a[i] = tan(u[i]) + 2 * asin(u[i]) + acos(u[i]) + atanh(u[i]) + erfinv(u[i])
         b[i] = atan(x[i]) + sinh(x[i]) + cosh(u[i]) + asinh(x[i]) + erfc(x[i]) + softplus(x[i])
         c[i] = acosh(1 + s[i]) + log10(s[i]) + lgamma(s[i])
         d[i] = atan2(x[i], u[i]) + hypot(x[i], u[i]) + copysign(s[i], x[i])""",
        dict(x=normal(203), u=scales(203) - 1.125, s=scales(203)),
        outputs=["a", "b", "c", "d"],
    ),
    Case(
        "map/powers",
        "y[i] = s[i] ** x[i] + s[i] ** 2.5 + x[i] ** 3 + s[i] ** -2",
        dict(x=normal(203), s=scales(203)),
    ),
    Case(
        "map/kinds-of-number",
        """
         kind[i] = isnan(x[i]) + 2 * isinf(x[i]) + 4 * isfinite(x[i]) + 8 * popcount(n[i])
         signs[i] = sign(x[i]); whole[i] = trunc(x[i])""",
        dict(x=SPECIAL, n=ints(-999, 999, len(SPECIAL))),
        outputs=["kind", "signs", "whole"],
    ),
    Case(
        "write/colliding-extremes",
        "high[g[i]] = maximum(high[g[i]], x[i]); low[g[i]] = minimum(n[i], low[g[i]])",
        dict(
            g=ints(0, 6, 300),
            x=normal(300),
            high=normal(7),
            n=ints(-999, 999, 300),
            low=ints(-999, 999, 7),
        ),
        outputs=["high", "low"],
    ),
    Case(
        "write/colliding-subtraction",
        "table[ids[t], d] -= 0.5 * dy[t, d]",
        dict(table=normal(5, 19), ids=ints(0, 5, 40), dy=normal(40, 19)),
    ),
    Case("scan/rows", "y[i, t] = sqrt(cumsum(x[i, t] ** 2, t) / (t + 1))", dict(x=normal(9, 301))),
    Case(
        "scan/masked-columns",
        "y[t, i] = cumprod(x[t, i], t, where=(i + t) % 5 != 0)",
        dict(x=1 + normal(75, 37) / 16),
    ),
    Case("scan/one-long-row", "y[t] = cumsum(x[t], t)", dict(x=ints(-99, 99, 70_001, dtype="i8"))),
    Case(
        "scan/extremes",
        "high[t] = cummax(x[t], t); low[t] = cummin(x[t], t, where=t > 1)",
        dict(x=SPECIAL),
        outputs=["high", "low"],
    ),
    Case(
        "scan/logcumsumexp",
        "y[i, t] = logcumsumexp(x[i, t], t, where=t >= i)",
        dict(x=normal(5, 133) * 50),
    ),
    Case(
        "scan/recurrence",
        "h[t, c] = recurrence(sigmoid(a[t, c]), x[t, c], t)",
        dict(a=normal(90, 21), x=normal(90, 21)),
    ),
    Case(
        "scan/sum-of-a-prefix",
        "y[i:size(x, 0) + 1] = sum(x[j], j, where=j < i)",
        dict(x=normal(133)),
    ),
    Case("scan/empty", "y[i, t] = cumsum(x[i, t], t)", dict(x=normal(3, 0))),
    Case(
        "order/ties-and-nan",
        "up[j] = argsort(x[j], j); down[j] = argsort(x[j], j, descending=True)",
        dict(x=np.tile(SPECIAL, 5)),
        outputs=["up", "down"],
    ),
    Case("order/columns", "y[i, j] = sort(x[i, j], i)", dict(x=normal(37, 9, dtype="bf16"))),
    Case(
        "order/one-long-row", "y[j] = argsort(x[j], j)", dict(x=ints(-999, 999, 9001, dtype="i16"))
    ),
    Case(
        "order/top-k",
        """
         values[i, r:k] = sort(x[i, j], j, at=r, descending=True)
         places[i, r:k] = argsort(x[i, j], j, at=r, descending=True)""",
        dict(x=np.round(normal(5, 1003) * 8), k=7),
        outputs=["values", "places"],
    ),
    Case(
        "order/ranks-past-the-terms",
        """
         values[i, r:7] = sort(x[i, j], j, at=r, where=j < 2 * i)
         places[i, r:7] = argsort(x[i, j], j, at=r, where=j < 2 * i)""",
        dict(x=normal(4, 5)),
        outputs=["values", "places"],
    ),
    Case("order/median", "y[i] = sort(x[i, j], j, at=size(x, 1) // 2)", dict(x=normal(3, 301))),
    Case(
        "order/compaction",
        "y[r:size(x, 0)] = argsort(j, j, at=r, where=x[j] > 0)",
        dict(x=normal(1003)),
    ),
    Case("order/empty", "y[i, r:2] = argsort(x[i, j], j, at=r)", dict(x=normal(3, 0))),
    Case(
        "pairwise/search",
        "y[i, r:10] = argsort(sum(a[i, d] * b[j, d], d), j, at=r, descending=True)",
        dict(a=lattice(37, 24), b=lattice(301, 24)),
    ),
    Case(
        "pairwise/nearest-centre",
        "y[i] = argmin(sum((a[i, d] - b[j, d]) ** 2, d), j)",
        dict(a=lattice(70, 24), b=lattice(301, 24)),
    ),
    Case(
        "pairwise/kernel-density",
        "y[i] = logsumexp(-sum((a[i, d] - b[j, d]) ** 2, d) / 8, j)",
        dict(a=normal(70, 24), b=normal(301, 24)),
    ),
    Case(
        "pairwise/forces",
        """
         inverse = rsqrt(sum((x[j, d] - x[i, d]) ** 2, d) + 0.01)
         y[i, c] = sum(mass[j] * (x[j, c] - x[i, c]) * inverse ** 3, j)""",
        dict(x=normal(133, 3), mass=scales(133)),
    ),
    Case(
        "pairwise/loss-and-gradient",
        """
         logit = sum(x[t, d] * w[v, d], d)
         lse[t] = logsumexp(logit, v)
         loss = mean(lse[t] - sum(x[t, d] * w[target[t], d], d), t)
         error = (exp(logit - lse[t]) - (v == target[t])) / size(t)
         dx[t, d] = sum(error * w[v, d], v)
         dw[v, d] = sum(error * x[t, d], t)""",
        dict(x=normal(133, 12), w=normal(301, 12) / 2, target=ints(0, 301, 133)),
        outputs=["loss", "dx", "dw"],
    ),
    Case(
        "pairwise/grouped-window-dropout-gradient",
        """
         seen = i - 50 < j <= i
         keep = where(random(7, (h * 140 + i) * 140 + j) < 0.25, 0, 1 / 0.75)
         score = sum(q[h, i, d] * k[j, d], d) * 0.3
         lse[h, i] = logsumexp(score, j, where=seen)
         p = exp(score - lse[h, i])
         o[h, i, e] = sum(p * keep * v[j, e], j, where=seen)
         delta[h, i] = sum(do[h, i, e] * o[h, i, e], e)
         ds = p * (keep * sum(do[h, i, e] * v[j, e], e) - delta[h, i]) * 0.3
         dq[h, i, d] = sum(ds * k[j, d], j, where=seen)
         dk[j, d] = sum(ds * q[h, i, d], h, i, where=seen)
         dv[j, e] = sum(p * keep * do[h, i, e], h, i, where=seen)""",
        dict(q=normal(2, 140, 8), k=normal(140, 8), v=normal(140, 8), do=normal(2, 140, 8)),
        outputs=["o", "dq", "dk", "dv"],
    ),
    Case(
        "error/conflicting-extents",
        MATMUL,
        dict(a=normal(3, 64), b=normal(65, 2)),
        error="INVALID_ARGUMENT",
        mentions=("k", "64", "65"),
    ),
    Case(
        "error/loose-axis",
        "c[m, n] = a[m, depth] * b[depth, n]",
        dict(a=normal(3, 4), b=normal(4, 2)),
        error="INVALID_ARGUMENT",
        mentions=("depth",),
    ),
    Case(
        "error/unknown-extent",
        "y[out] = x[2 * out]",
        dict(x=normal(8)),
        error="INVALID_ARGUMENT",
        mentions=("out",),
    ),
    Case(
        "error/space-disagrees",
        MATMUL,
        dict(a=normal(3, 6), b=normal(6, 2)),
        dict(k=4),
        error="INVALID_ARGUMENT",
        mentions=("k", "4", "6"),
    ),
    Case(
        "error/misspelt-space",
        "y[i] = x[i]",
        dict(x=normal(3)),
        dict(rows=3),
        error="INVALID_ARGUMENT",
        mentions=("rows",),
    ),
    Case(
        "error/max-for-maximum",
        "y[i, j] = x[i, j] * max(i, j)",
        dict(x=normal(3, 3)),
        error="INVALID_ARGUMENT",
        mentions=("maximum",),
    ),
    Case(
        "error/float-into-integers",
        "counts[i] += x[i]",
        dict(counts=i32(0, 0), x=normal(2)),
        error="INVALID_ARGUMENT",
        mentions=("counts",),
    ),
    Case(
        "error/outdated-definition",
        "total = sum(x[i], i); x[i] = x[i] / total",
        dict(x=scales(3)),
        outputs=["total"],
        error="INVALID_ARGUMENT",
        mentions=("total",),
    ),
    Case(
        "error/missing-input",
        "y[i] = weights[i]",
        dict(x=normal(3)),
        error="INVALID_ARGUMENT",
        mentions=("weights",),
    ),
    Case(
        "error/wrong-rank",
        "y[i] = image[i]",
        dict(image=normal(3, 3)),
        error="INVALID_ARGUMENT",
        mentions=("image",),
    ),
    Case(
        "error/float-index",
        "y[i] = x[i / 2] + x[i]",
        dict(x=normal(4)),
        error="INVALID_ARGUMENT",
        mentions=("integer",),
    ),
    Case(
        "error/unknown-function",
        "y[i] = sqr(x[i])",
        dict(x=normal(4)),
        error="INVALID_ARGUMENT",
        mentions=("sqr",),
    ),
    Case("error/syntax", "y[i] = (x[i] + ", dict(x=normal(4)), error="INVALID_ARGUMENT"),
    Case(
        "error/read-out-of-range",
        "y[t] = table[ids[t]]",
        dict(table=normal(9), ids=i32(1, 9, 2)),
        error="OUT_OF_RANGE",
        mentions=("table",),
    ),
    Case(
        "error/negative-index",
        "y[i] = signal[i] - signal[i - 1]",
        dict(signal=normal(9)),
        error="OUT_OF_RANGE",
        mentions=("signal",),
    ),
    Case(
        "error/write-out-of-range",
        "bins[ids[t]] += 1",
        dict(bins=normal(4), ids=np.array([0, 2**40])),
        error="OUT_OF_RANGE",
        mentions=("bins",),
    ),
    Case(
        "error/scan-of-two-axes",
        "y[i, t] = cumsum(x[i, t], i, t)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("cumsum", "one axis"),
    ),
    Case(
        "error/recurrence-without-a-factor",
        "y[i, t] = recurrence(x[i, t], t)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("recurrence(a, b, axis)",),
    ),
    Case(
        "error/sort-of-two-axes",
        "y[i, j] = sort(x[i, j], i, j)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("sort", "one axis"),
    ),
    Case(
        "error/rank-reads-the-sorted-axis",
        "y[i, j] = sort(x[i, j], j, at=j + 1)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("at=", "j"),
    ),
    Case(
        "error/float-rank",
        "y[i] = argsort(x[i, j], j, at=0.5)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("integer",),
    ),
    Case(
        "error/direction-is-a-number",
        "y[i, j] = sort(x[i, j], j, descending=1)",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("True or False",),
    ),
    Case(
        "error/too-few-arguments",
        "y[i, j] = atan2(x[i, j])",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("atan2", "2 arguments"),
    ),
    Case(
        "error/popcount-of-a-float",
        "y[i, j] = popcount(x[i, j])",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("integer",),
    ),
    Case(
        "error/subtraction-without-indices",
        "y -= 1",
        dict(x=normal(2, 3)),
        error="INVALID_ARGUMENT",
        mentions=("-=", "indices"),
    ),
    Case(
        "error/rank-past-the-terms-as-an-index",
        "y[r:5] = signal[argsort(signal[j], j, at=r)]",
        dict(signal=normal(4)),
        error="OUT_OF_RANGE",
        mentions=("signal",),
    ),
]
