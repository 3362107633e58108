"""The operations that need more than a line of NumPy. None of this knows of formulas."""

import itertools
import math
import struct

import gguf
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def silu(x):
    return x / (1 + np.exp(-x))


def uniform(seed, *shape):
    """The top 24 bits of SplitMix64's outputs."""
    z = np.uint64(seed) + np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return ((z ^ z >> 31) >> 40).reshape(shape) / 2**24


def box_muller(pairs):
    return np.sqrt(-2 * np.log1p(-pairs[:, 0])) * np.cos(2 * np.pi * pairs[:, 1])


def adam(m, v, w, g, rate, step):
    m, v = m + (g - m) * 0.1, v + (g * g - v) * 0.001
    return dict(
        m=m, v=v, w=w - rate * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
    )


def written(array, index, values):
    array = array.copy()
    array[index] = values
    return array


def segments(x, start):
    return [x[first:end] for first, end in itertools.pairwise(start)]


def windows(x, size, margin=0, stride=1, fill=0):
    """Of an image [..., rows, columns, channels], as [..., p, q, channels, r, s]."""
    margins = [(0, 0)] * (x.ndim - 3) + [(margin, margin)] * 2 + [(0, 0)]
    padded = np.pad(x, margins, constant_values=fill)
    return sliding_window_view(padded, (size, size), (-3, -2))[..., ::stride, ::stride, :, :, :]


def convolution(x, w, margin=0, stride=1):
    return np.einsum("...crs,orsc->...o", windows(x, w.shape[1], margin, stride), w)


def transposed_convolution(x, w):
    """Each pixel spreads over a 4 x 4 patch; the patches are 2 apart, and the border is cut."""
    y = np.zeros((2 * x.shape[0] + 2, 2 * x.shape[1] + 2, len(w)))
    for i, j in np.ndindex(x.shape[:2]):
        y[2 * i : 2 * i + 4, 2 * j : 2 * j + 4] += np.moveaxis(w @ x[i, j], 0, -1)
    return y[1:-1, 1:-1]


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def softmax(x, seen=True):
    weights = np.exp(x) * seen
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def gradient(function, x):
    """Of a function to one number, by taking a tiny imaginary step in each element."""
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-20j
    return np.reshape([function(x + step).imag / 1e-20 for step in steps], x.shape)


def causal_attention(q, k, v, scale, score=lambda s: s, window=math.inf):
    rows, keys = q.shape[-2], k.shape[-2]
    behind = np.arange(keys - rows, keys)[:, None] - np.arange(keys)
    weights = np.exp(score(q @ k.mT * scale)) * ((behind >= 0) & (behind < window))
    return weights / weights.sum(-1, keepdims=True) @ v


def packed_attention(q, k, v, first, scale):
    start = [*np.unique(first), len(first)]
    pieces = ([piece.swapaxes(0, 1) for piece in segments(x, start)] for x in (q, k, v))
    results = [causal_attention(*each, scale) for each in zip(*pieces, strict=True)]
    return np.concatenate(results, 1).swapaxes(0, 1)


def paged_attention(q, k, v, table, length, scale):
    results = []
    for query, pages, count in zip(q, table, length, strict=True):
        keys, values = (np.concatenate(x[pages], 1)[:, :count].repeat(2, 0) for x in (k, v))
        results.append(softmax(query[:, None] @ keys.mT * scale) @ values)
    return np.array(results)[:, :, 0]


def with_gradients(attend, q, k, v, do):
    return dict(
        o=attend(q, k, v),
        dq=gradient(lambda q: np.sum(attend(q, k, v) * do), q),
        dk=gradient(lambda k: np.sum(attend(q, k, v) * do), k),
        dv=gradient(lambda v: np.sum(attend(q, k, v) * do), v),
    )


def dropped_attention_gradient(q, k, v, do, scale, window, seed, rate):
    tokens = k.shape[1]
    keep = (uniform(seed, *q.shape[:3], tokens) >= rate) / (1 - rate)

    def attend(q, k, v):
        weights = causal_attention(q, k[:, None], np.eye(tokens), scale, window=window)
        return weights * keep @ v[:, None]

    return with_gradients(attend, q, k, v, do)


def loss_and_gradient(x, w, target):
    def loss(x, w):
        weights = np.exp(x @ w.T)
        return -np.mean(np.log(weights[range(len(x)), target] / weights.sum(1)))

    return dict(
        loss=loss(x, w), dx=gradient(lambda x: loss(x, w), x), dw=gradient(lambda w: loss(x, w), w)
    )


def nucleus_draws(x, k, p, temperature, seed):
    draws = []
    for row, point in zip(x, uniform(seed, len(x)), strict=True):
        words = np.argsort(-row)[:k]
        words = words[: np.searchsorted(softmax(row[words] / temperature).cumsum(), p) + 1]
        draws.append(words[np.searchsorted(softmax(row[words] / temperature).cumsum(), point)])
    return draws


def state_space(x, step, a, b, c):
    state, y = 0, []
    for t in range(len(x)):
        state = np.exp(step[t][:, None] * a) * state + np.outer(step[t] * x[t], b[t])
        y.append(state @ c[t])
    return y


def largest(x, k, values_name, places_name):
    places = np.argsort(-x, stable=True)[:, :k]
    return {values_name: np.take_along_axis(x, places, 1), places_name: places}


def compacted(x):
    places = np.flatnonzero(x > 0)
    rest = 0, len(x) - len(places)
    return dict(
        count=len(places),
        places=np.pad(places, rest, constant_values=-1),
        values=np.pad(x[places], rest),
    )


def bell(x, width):
    return np.exp(-0.5 * (x / width) ** 2) / (width * math.sqrt(2 * math.pi))


def attraction(x, mass, softening):
    """The slope of the potential at each body."""

    def depth(point):
        return np.sum(mass / np.sqrt(((x - point) ** 2).sum(1) + softening**2))

    return [gradient(depth, body) for body in x]


def turns(position, features):
    """[positions, features / 2] complex numbers of size 1."""
    return np.exp(1j * np.outer(position, 10000.0 ** -(np.arange(0, features, 2) / features)))


def rotated_halves(x, position):
    real, imaginary = np.split(x, 2, -1)
    z = (real + 1j * imaginary) * turns(position, x.shape[-1])[:, None]
    return np.concatenate([z.real, z.imag], -1)


def in_four_bits(w):
    groups = w.reshape(len(w), -1, 32)
    s = (abs(groups).max(-1) / 7).astype(np.float16)
    return dict(s=s, q=np.round(groups / np.where(s, s, 1)[..., None]).reshape(w.shape))


def in_mxfp4(w):
    groups = w.reshape(len(w), -1, 32)
    s = 2 ** (np.floor(np.log2(abs(groups).max(-1))) - 2)
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    nearest = abs(abs(groups / s[..., None])[..., None] - sizes).argmin(-1)
    return dict(s=s, q=np.copysign(sizes[nearest], groups).reshape(w.shape))


def scaled(codes, scales, group):
    return codes * scales.repeat(group, -1)


def gguf_blocks(rows, columns, code_bytes):
    random = np.random.default_rng(code_bytes)
    count = rows * columns // 32
    blocks = (struct.pack("<e", random.normal()) + random.bytes(code_bytes) for _ in range(count))
    return np.frombuffer(b"".join(blocks), np.uint8)


def from_q8_0(data):
    blocks = struct.iter_unpack("<e32b", bytes(data.tolist()))
    return np.array([code * d for d, *codes in blocks for code in codes])


def k_blocks(kind, rows, columns):
    """Random bytes of Q4_K or Q6_K, whose f16 scales are small powers of two."""
    random = np.random.default_rng(0)
    data = random.integers(
        0, 256, (rows * columns // 256, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8
    )
    scales = data[:, :4] if kind.name == "Q4_K" else data[:, -2:]
    scales.view(np.float16)[...] = np.exp2(
        random.integers(-12, -9, (len(data), scales.shape[1] // 2))
    )
    return data.reshape(-1)


def from_q4_0(data):
    weights = []
    for d, *pairs in struct.iter_unpack("<e16B", bytes(data.tolist())):
        weights += [(pair % 16 - 8) * d for pair in pairs] + [
            (pair // 16 - 8) * d for pair in pairs
        ]
    return np.array(weights)


def two_experts(logits):
    expert = np.argsort(-logits)[:, :2]
    return dict(expert=expert, share=softmax(np.take_along_axis(logits, expert, 1)))


def mixture(x, up, down, expert, share):
    return [
        sum(part * down[e] @ silu(up[e] @ row) for e, part in zip(chosen, parts, strict=True))
        for row, chosen, parts in zip(x, expert, share, strict=True)
    ]


def blurred(x, sigma):
    taps = np.exp(-0.5 * (np.arange(-4, 5) / sigma) ** 2)
    taps /= taps.sum()
    return sliding_window_view(np.pad(x, 4, "edge"), (9, 9)) @ taps @ taps


def triangle(t):
    return np.maximum(1 - t, 0)


def catmull_rom(t):
    near, far = np.polyval([1.5, -2.5, 0, 1], t), np.polyval([-0.5, 2.5, -4, 2], t)
    return np.select([t < 1, t < 2], [near, far])


def lanczos(t):
    return np.sinc(t) * np.sinc(t / 3) * (t < 3)


def resampled(x, shape, kernel, stretches=False):
    """By a dense matrix on each side, whose rows add up to 1."""

    def matrix(old, new):
        distance = abs(np.arange(0.5, old) - np.arange(0.5, new)[:, None] * old / new)
        weights = kernel(distance / (max(old / new, 1) if stretches else 1))
        return weights / weights.sum(1, keepdims=True)

    down, across = map(matrix, x.shape, shape)
    return down @ x @ across.T
