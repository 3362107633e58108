"""Inputs for each entry of the cookbook, and its answer, by the entry's title."""

import itertools
from functools import partial

import gguf
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.conformance.cases import i32
from tests.support.basics import integers

from . import operations as op

_seeds = itertools.count()


class Answer:
    """`function` takes the inputs, as f64 or i64. It gives the result, or a dict of results."""

    def __init__(self, function, space=None, **inputs):
        self.function, self.space, self.inputs = function, space, inputs


def normal(*shape, dtype="float32"):
    return np.random.default_rng(next(_seeds)).standard_normal(shape).astype(dtype)


def positive(*shape, dtype="float32"):
    return (abs(normal(*shape)) + 0.25).astype(dtype)


def codes(dtype, low, high, *shape):
    return integers(next(_seeds), dtype, *shape, low=low, high=high)


def qkv(rows, keys=None):
    return dict(
        q=normal(*rows, 16), k=normal(*keys or rows, 16), v=normal(*keys or rows, 8), scale=0.25
    )


FP4, FP8 = "float4_e2m1fn", "float8_e4m3fn"
START, TABLE, LENGTH = i32(0, 5, 5, 19, 23), i32([4, 1, 3], [4, 2, -1], [0, -1, -1]), i32(41, 20, 3)
IMAGE, PHOTO = normal(9, 10, 6), normal(12, 18)

ANSWERS = {
    # Element-wise.
    "Bias and activation": Answer(
        lambda x, bias: op.gelu(x + bias), x=normal(5, 19), bias=normal(19)
    ),
    "Scaled cast": Answer(
        lambda x, gain: (x * gain).clip(-448, 448).astype(FP8), x=normal(5, 19), gain=256.0
    ),
    "Dropout": Answer(
        lambda x, seed, rate: x * (op.uniform(seed, 99) >= rate) / (1 - rate),
        x=normal(99),
        seed=7,
        rate=0.25,
    ),
    "Adam step": Answer(
        op.adam, m=normal(32), v=positive(32), w=normal(32), g=normal(32), rate=0.5, step=30
    ),
    # Layout.
    "Permutation": Answer(lambda x: x.transpose(0, 2, 3, 1), x=normal(2, 3, 4, 5)),
    "Splitting into heads": Answer(lambda x: np.stack(np.split(x, 4, 1)), x=normal(5, 24)),
    "Strided slice": Answer(lambda x: x[:, ::-2], x=normal(3, 11)),
    "Concatenation": Answer(lambda a, b: np.hstack([a, b]), a=normal(3, 7), b=normal(3, 12)),
    "Reflection padding": Answer(lambda x: np.pad(x, 3, "reflect"), x=normal(9)),
    "Pixel shuffle": Answer(
        lambda x: x.reshape(2, 2, 2, 3, 5).transpose(0, 3, 1, 4, 2).reshape(2, 6, 10),
        x=normal(8, 3, 5),
    ),
    "Embedding look-up": Answer(
        lambda table, ids: table[ids], table=normal(9, 8), ids=i32(8, 0, 8)
    ),
    # Reductions.
    "Column sums": Answer(lambda x: x.sum(0), x=normal(7, 16)),
    "Variance": Answer(lambda x: x.var(1), x=normal(3, 32) + 5),
    "Position of the maximum": Answer(lambda x: x.argmax(1), x=np.round(normal(3, 32))),
    # Scans.
    "Running sum": Answer(lambda x: x.cumsum(1), x=normal(3, 21)),
    "Offsets from lengths": Answer(lambda length: START, length=np.diff(START)),
    "Running sum that restarts": Answer(
        lambda x, first: np.concatenate([each.cumsum() for each in op.segments(x, START)]),
        x=normal(23),
        first=np.isin(range(23), START),
    ),
    "Drawdown": Answer(lambda price: 1 - price / np.maximum.accumulate(price), price=positive(40)),
    "Exponential moving average": Answer(
        lambda x, decay: [
            np.average(x[: t + 1], 0, decay ** np.arange(t, -1, -1)) for t in range(len(x))
        ],
        x=normal(30, 3),
        decay=0.875,
    ),
    "Discounted returns": Answer(
        lambda reward, done, gamma: [
            np.polyval(episode[t:][::-1], gamma)
            for episode in op.segments(reward, START)
            for t in range(len(episode))
        ],
        reward=normal(23),
        done=np.isin(range(23), START - 1),
        gamma=0.9,
    ),
    "Selective state-space model": Answer(
        op.state_space,
        x=normal(20, 3),
        step=positive(20, 3),
        a=-positive(3, 4),
        b=normal(20, 4),
        c=normal(20, 4),
    ),
    # Sorting and selecting.
    "Sorting rows": Answer(lambda x: list(map(sorted, x)), x=normal(3, 37)),
    "Sorting by a key": Answer(
        lambda x, key: x[key.argsort(stable=True)], x=normal(23, 4), key=codes("i32", 0, 5, 23)
    ),
    "Top-k": Answer(
        lambda x, k: op.largest(x, k, "values", "places"), x=np.round(normal(3, 50) * 2), k=5
    ),
    "Median": Answer(lambda x: np.median(x, 1), x=normal(3, 36)),
    "Quantiles": Answer(
        lambda x, share: np.nanquantile(x, share, method="lower"),
        x=op.written(normal(41), [3, 30], np.nan),
        share=np.float32([0, 0.25, 0.5, 0.9, 1]),
    ),
    "Ranks": Answer(
        lambda x: [
            [np.sum(row < v) + np.sum(row[:j] == v) for j, v in enumerate(row)] for row in x
        ],
        x=np.round(normal(3, 20) * 2),
    ),
    "Compaction": Answer(op.compacted, x=normal(37)),
    # Pairs of points.
    "Exact search": Answer(
        lambda queries, x: op.largest(queries @ x.T, 10, "scores", "found"),
        queries=normal(5, 16),
        x=normal(90, 16),
    ),
    "Nearest neighbours": Answer(
        lambda x, k: np.linalg.norm(x[:, None] - x, axis=2).argsort()[:, 1 : k + 1],
        x=normal(30, 8),
        k=3,
    ),
    "Nearest centre": Answer(
        lambda x, centres: np.linalg.norm(x[:, None] - centres, axis=2).argmin(1),
        x=normal(8, 16),
        centres=normal(4, 16),
    ),
    "Kernel density": Answer(
        lambda x, samples, h: np.log(op.bell(x[:, None] - samples, h).prod(2).mean(1)),
        x=normal(9, 3),
        samples=normal(40, 3),
        h=0.5,
    ),
    "N-body forces": Answer(op.attraction, x=normal(20, 3), mass=positive(20), softening=0.1),
    # Products.
    "Linear layer": Answer(
        lambda x, w, bias: (x @ w.T + bias).clip(0),
        x=normal(2, 16),
        w=normal(4, 16),
        bias=normal(4),
    ),
    "Batched product": Answer(lambda a, b: a @ b, a=normal(3, 2, 5), b=normal(1, 5, 16)),
    "Accumulating product": Answer(
        lambda a, b, c, alpha: c + alpha * a @ b,
        a=normal(2, 5),
        b=normal(5, 16),
        c=normal(2, 16),
        alpha=0.5,
    ),
    "Gated linear unit": Answer(
        lambda x, gate, up: op.silu(x @ gate.T) * (x @ up.T),
        x=normal(2, 16),
        gate=normal(4, 16),
        up=normal(4, 16),
    ),
    "Low-rank product": Answer(
        lambda x, down, up: x @ (up @ down).T, x=normal(2, 16), down=normal(4, 16), up=normal(16, 4)
    ),
    "Min-plus product": Answer(lambda d: (d[:, :, None] + d).min(1), d=positive(4, 4)),
    # Convolutions.
    "Causal dilated convolution": Answer(
        lambda x, w: [
            sum(
                np.convolve(row, np.kron(taps[::-1], [1, 0]))[:16]
                for row, taps in zip(x, o, strict=True)
            )
            for o in w
        ],
        x=normal(3, 16),
        w=normal(2, 3, 4),
    ),
    "Strided convolution": Answer(
        lambda x, w: op.convolution(x, w, 1, 2), x=normal(2, 7, 6, 3), w=normal(4, 3, 3, 3)
    ),
    "Convolution in three dimensions": Answer(
        lambda x, w: np.einsum(
            "cfpqurs,ocurs->ofpq", sliding_window_view(x, (3, 3, 3), (1, 2, 3)), w
        ),
        x=normal(2, 4, 5, 6),
        w=normal(2, 2, 3, 3, 3),
    ),
    "Grouped convolution": Answer(
        lambda x, w: np.dstack(
            [op.convolution(x[..., :3], w[:2], 1), op.convolution(x[..., 3:], w[2:], 1)]
        ),
        x=IMAGE,
        w=normal(4, 3, 3, 3),
    ),
    "Depthwise convolution": Answer(
        lambda x, w: np.einsum("pqcrs,rsc->pqc", op.windows(x, 3, 1), w), x=IMAGE, w=normal(3, 3, 6)
    ),
    "Transposed convolution": Answer(op.transposed_convolution, x=IMAGE, w=normal(2, 4, 4, 6)),
    "Gradient of a convolution's weights": Answer(
        lambda x, dy: op.gradient(
            lambda w: np.sum(op.convolution(x, w, 1) * dy), np.zeros((2, 3, 3, 3))
        ),
        x=normal(2, 4, 5, 3),
        dy=normal(2, 4, 5, 2),
    ),
    "Patch embedding": Answer(
        lambda x, w: op.convolution(x, w, 0, 4), x=IMAGE, w=normal(2, 4, 4, 6)
    ),
    # Pooling.
    "Max pooling": Answer(lambda x: op.windows(x, 3, 1, 2, -np.inf).max((3, 4)), x=IMAGE - 3),
    "Average pooling": Answer(lambda x: op.windows(x, 2, 0, 2).mean((3, 4)), x=IMAGE),
    "Global average pooling": Answer(lambda x: x.mean((1, 2)), x=normal(2, 3, 4, 16)),
    "Adaptive average pooling": Answer(
        lambda x: [x[:3].mean(0), x[2:5].mean(0), x[5:8].mean(0), x[7:].mean(0)],
        dict(p=4),
        x=normal(10, 16),
    ),
    # Norms.
    "RMS norm": Answer(
        lambda x, w: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * w,
        x=normal(3, 32),
        w=normal(32),
    ),
    "Layer norm": Answer(
        lambda x, w, bias: op.standardised(x, 1) * w + bias,
        x=normal(3, 32) + 5,
        w=normal(32),
        bias=normal(32),
    ),
    "Group norm": Answer(
        lambda x, w, bias: op.standardised(x, (2, 3)) * w[..., None] + bias[..., None],
        x=normal(2, 2, 3, 16),
        w=normal(2, 3),
        bias=normal(2, 3),
    ),
    "Batch norm": Answer(
        lambda x, w, bias: op.standardised(x, (0, 2)) * w[:, None] + bias[:, None],
        x=normal(2, 3, 16),
        w=normal(3),
        bias=normal(3),
    ),
    # Softmax.
    "Softmax": Answer(
        lambda x, length: op.softmax(x, np.arange(32) < length[:, None]),
        x=normal(3, 32),
        length=i32(32, 0, 5),
    ),
    "Log-softmax": Answer(lambda x: np.log(op.softmax(x)), x=normal(3, 32)),
    "Softmax gradient": Answer(
        lambda p, dp: [
            (np.diag(row) - np.outer(row, row)) @ d for row, d in zip(p, dp, strict=True)
        ],
        p=op.softmax(normal(3, 32)).astype("f"),
        dp=normal(3, 32),
    ),
    "Cross-entropy": Answer(
        lambda x, label: -np.log(op.softmax(x)[range(3), label]),
        x=normal(3, 32),
        label=i32(0, 31, 7),
    ),
    "Language model's loss": Answer(
        op.loss_and_gradient, x=normal(5, 8), w=normal(20, 8), target=i32(0, 19, 7, 7, 3)
    ),
    # Of clocks that ring at these rates, each is first with the probability that it should have.
    "Sampling": Answer(
        lambda x, seed, temperature: np.argmin(
            -np.log(op.uniform(seed, 8, 32)) / op.softmax(x / temperature), 1
        ),
        x=normal(8, 32),
        seed=3,
        temperature=0.7,
    ),
    "Top-k and top-p sampling": Answer(
        op.nucleus_draws, x=normal(40, 32), k=8, p=0.8, temperature=0.7, seed=3
    ),
    # Attention.
    "Attention": Answer(
        lambda q, k, v, scale: op.softmax(q @ k.mT * scale) @ v, **qkv((2, 2, 5), (2, 2, 9))
    ),
    "Causal attention with grouped heads": Answer(
        lambda q, k, v, scale: op.causal_attention(q, k.repeat(3, 0), v.repeat(3, 0), scale),
        **qkv((6, 5), (2, 9)),
    ),
    "Sliding window with capped scores": Answer(
        lambda cap, **rest: op.causal_attention(**rest, score=lambda s: cap * np.tanh(s / cap)),
        **qkv((2, 9)),
        cap=1.5,
        window=4,
    ),
    "ALiBi": Answer(
        lambda **rest: op.causal_attention(
            **rest, score=lambda s: s + np.outer([4**-1, 4**-2, 4**-3, 4**-4], range(9))[:, None]
        ),
        **qkv((4, 9)),
    ),
    "Packed sequences": Answer(
        op.packed_attention, **qkv((12, 2)), first=np.repeat(i32(0, 4, 5), [4, 1, 7])
    ),
    "Paged decoding": Answer(
        op.paged_attention, dict(j=48), **qkv((3, 4), (5, 2, 16)), table=TABLE, length=LENGTH
    ),
    # Attention's gradient.
    "Gradient of causal attention": Answer(
        lambda scale, **rest: op.with_gradients(partial(op.causal_attention, scale=scale), **rest),
        **qkv((2, 5)),
        do=normal(2, 5, 8),
    ),
    "Gradient with grouped heads, a window and dropout": Answer(
        op.dropped_attention_gradient,
        **qkv((2, 3, 7), (2, 7)),
        do=normal(2, 3, 7, 8),
        window=4,
        seed=5,
        rate=0.25,
    ),
    # Rotary positions.
    "Rotation of halves": Answer(op.rotated_halves, x=normal(3, 2, 16), position=i32(0, 1, 30)),
    "Rotation of neighbours": Answer(
        lambda x, position: (x.view(complex) * op.turns(position, 16)[:, None]).view(float),
        x=normal(3, 2, 16),
        position=i32(0, 1, 30),
    ),
    # Quantising.
    "Symmetric quantising": Answer(op.in_four_bits, w=normal(3, 64) * np.float32([[1], [0], [9]])),
    "Quantising to MXFP4": Answer(op.in_mxfp4, w=normal(3, 64)),
    "Dequantising": Answer(
        lambda q, s: op.scaled(q, s, 32), q=codes("i4", -8, 8, 3, 64), s=positive(3, 2)
    ),
    # Quantised products.
    "Group scales": Answer(
        lambda x, q, s: x @ op.scaled(q, s, 32).T,
        x=normal(1, 64),
        q=codes("i4", -8, 8, 4, 64),
        s=positive(4, 2),
    ),
    "Zero points": Answer(
        lambda x, q, zero, s: x @ op.scaled(q - zero.repeat(32, 1), s, 32).T,
        x=normal(1, 64),
        q=codes("u4", 0, 16, 4, 64),
        zero=codes("u4", 0, 16, 4, 2),
        s=positive(4, 2),
    ),
    "Codebook": Answer(
        lambda x, book, q, s: x @ op.scaled(book[q], s, 64).T,
        x=normal(1, 128),
        book=normal(16),
        q=codes("u4", 0, 16, 4, 128),
        s=positive(4, 2),
    ),
    "8-bit integers on both sides": Answer(
        lambda x, w, sx, sw: (x * sx[:, None]) @ (w.T * sw),
        x=codes("i8", -128, 128, 2, 64),
        w=codes("i8", -128, 128, 4, 64),
        sx=positive(2),
        sw=positive(4),
    ),
    "FP8 with block scales": Answer(
        lambda x, sx, w, sw: op.scaled(x, sx, 128) @ op.scaled(w, sw.repeat(128, 0), 128).T,
        x=normal(1, 256, dtype=FP8),
        sx=positive(1, 2),
        w=normal(256, 256, dtype=FP8),
        sw=positive(2, 2),
    ),
    "NVFP4": Answer(
        lambda x, sx, w, sw, whole: op.scaled(x, sx, 16) @ op.scaled(w, sw, 16).T * whole,
        x=normal(1, 64, dtype=FP4),
        sx=positive(1, 4, dtype=FP8),
        w=normal(4, 64, dtype=FP4),
        sw=positive(4, 4, dtype=FP8),
        whole=0.37,
    ),
    # GGUF blocks.
    "Q8_0": Answer(
        lambda x, data, rows, columns: x @ op.from_q8_0(data).reshape(rows, columns).T,
        x=normal(2, 96),
        data=op.gguf_blocks(4, 96, 32),
        rows=4,
        columns=96,
    ),
    "Q4_0": Answer(
        lambda x, data, rows, columns: x @ op.from_q4_0(data).reshape(rows, columns).T,
        x=normal(2, 96),
        data=op.gguf_blocks(4, 96, 16),
        rows=4,
        columns=96,
    ),
    **{
        name: Answer(
            lambda x, data, rows, columns, kind=kind: (
                x @ gguf.dequantize(np.uint8(data).reshape(rows, -1), kind).T
            ),
            x=normal(2, 512),
            data=op.k_blocks(kind, 4, 512),
            rows=4,
            columns=512,
        )
        for name in ("Q4_K", "Q6_K")
        for kind in [gguf.GGMLQuantizationType[name]]
    },
    # Experts.
    "Choosing two experts": Answer(op.two_experts, logits=normal(4, 16)),
    "Routed product": Answer(
        lambda x, w, expert: np.matvec(w[expert], x),
        x=normal(4, 16),
        w=normal(3, 4, 16),
        expert=i32(2, 0, 2, 1),
    ),
    "Mixture of experts": Answer(
        op.mixture,
        x=normal(2, 16),
        up=normal(3, 8, 16),
        down=normal(3, 16, 8),
        expert=i32([2, 0], [1, 2]),
        share=positive(2, 2),
    ),
    # Ragged batches.
    "Sum of each sequence": Answer(
        lambda x, start: [each.sum(0) for each in op.segments(x, start)],
        x=normal(23, 16),
        start=START,
    ),
    "Product over each sequence": Answer(
        lambda dy, x, start: list(
            map(lambda a, b: a.T @ b, op.segments(dy, start), op.segments(x, start))
        ),
        dy=normal(23, 2),
        x=normal(23, 16),
        start=START,
    ),
    "Ragged to padded": Answer(
        lambda x, start: [
            np.pad(each, [(0, 14 - len(each)), (0, 0)]) for each in op.segments(x, start)
        ],
        dict(i=14),
        x=normal(23, 16),
        start=START,
    ),
    # Scatters.
    "Histogram": Answer(
        lambda bins, x: bins + np.bincount(x), bins=codes("i32", 0, 9, 5), x=codes("u8", 0, 5, 99)
    ),
    "Scatter-add": Answer(
        lambda table, ids, dy: table + np.eye(4)[ids].T @ dy,
        table=normal(4, 16),
        ids=i32(3, 0, 3, 3, 1),
        dy=normal(5, 16),
    ),
    "Segment maximum": Answer(
        lambda high, segment, x: [
            np.vstack([row, x[segment == n]]).max(0) for n, row in enumerate(high)
        ],
        high=normal(4, 16),
        segment=i32(3, 0, 3, 3, 1),
        x=normal(5, 16),
    ),
    "Masked scatter": Answer(
        lambda cache, slot, x: op.written(cache, slot[slot >= 0], x[slot >= 0]),
        cache=normal(6, 16),
        slot=i32(4, -1, 0),
        x=normal(3, 16),
    ),
    "Appending to pages": Answer(
        lambda cache, table, length, x: op.written(cache, np.s_[[3, 2, 0], :, [9, 4, 3]], x),
        cache=normal(5, 2, 16, 8),
        table=TABLE,
        length=LENGTH,
        x=normal(3, 2, 8),
    ),
    # Recipes.
    "Identity matrix": Answer(lambda: np.eye(5, 7), dict(i=5, j=7)),
    "Sinusoidal positions": Answer(
        lambda: (1j * op.turns(range(9), 16).conj()).view(float), dict(t=9, d=16)
    ),
    "Normal noise": Answer(lambda seed: op.box_muller(op.uniform(seed, 32, 2)), dict(i=32), seed=5),
    "Power spectrum": Answer(lambda x: abs(np.fft.rfft(x)) ** 2, x=normal(2, 16)),
    # Resampling.
    "Gaussian blur": Answer(op.blurred, x=PHOTO, sigma=1.5),
    "Nearest resampling": Answer(lambda x: x[1::3].repeat(2, 1), dict(p=4, q=36), x=PHOTO),
    "Linear resampling": Answer(
        lambda x: op.resampled(x, (19, 16), op.triangle), dict(p=19, q=16), x=PHOTO
    ),
    "Cubic resampling": Answer(
        lambda x: op.resampled(x, (19, 16), op.catmull_rom), dict(p=19, q=16), x=PHOTO
    ),
    "Lanczos resampling": Answer(
        lambda x: op.resampled(x, (5, 32), op.lanczos, stretches=True),
        dict(p=5, q=32, r=15, s=6),
        x=PHOTO,
    ),
}
