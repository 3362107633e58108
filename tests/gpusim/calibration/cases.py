"""Inputs for each calibration kernel, and what NumPy makes of them."""

from dataclasses import dataclass

import numpy as np

from .formats import rounded


@dataclass
class Output:
    expected: np.ndarray
    tolerance: float = 0  # Relative to 1 + |expected|.
    zeroed: bool = False  # Before the launch.


@dataclass
class Case:
    grid: tuple
    arguments: list  # An array is an input, and an integer is passed as it is.


def blocks(size, block):
    return -(-size // block)


def floats(random, BLOCK):
    n = 1000
    x, y = rounded(random.normal(0, 2, n), "fp32"), rounded(random.normal(0, 2, n), "fp16")
    x[:3] = 0, -1e-30, -1e6  # The last takes the sine's slow path, through local memory.
    a, b = x.astype(float), y.astype(float)
    expected = [
        np.exp(a) * b + np.sqrt(abs(a)),
        np.log(abs(b) + 1) / (2 + np.sin(a)),
        np.where(a > b, np.floor(a), np.tanh(b)),
        rounded(np.maximum(a, b), "fp16"),
    ]
    return Case((blocks(n, BLOCK),), [x, y, Output(np.array(expected), 4e-6), n])


def integers(random, BLOCK):
    n = 1000
    x = random.integers(-(2**31), 2**31, n) >> random.integers(0, 31, n)
    y = random.integers(1, 128, n) * random.choice([-1, 1], n)
    ones = [(int(value) % 2**32).bit_count() for value in x]
    zeros = [32 - (int(value) % 2**32).bit_length() for value in y]
    expected = [
        (x - np.fmod(x, y)) // y * 1000 + np.fmod(x, y),
        (x >> (y & 31)) ^ (x << 3) | np.minimum(x, y),
        x * x // 7 >> 20,
        np.add(ones, zeros) + x.astype(np.int8),
    ]
    return Case((blocks(n, BLOCK),), [x, y, Output(np.array(expected)), n])


def softmax(random, BLOCK):
    x = rounded(random.normal(0, 3, (5, BLOCK - 37)), "fp32")
    weights = np.exp(x.astype(float) - x.max(1, keepdims=True))
    expected = weights / weights.sum(1, keepdims=True)
    return Case((len(x),), [x, Output(expected, 1e-6), Output(x.argmax(1)), x.shape[1]])


def scan(random, BLOCK):
    x = random.integers(-1000, 1000, (3, BLOCK))
    counts = Output(np.bincount(x.ravel() & 15), zeroed=True)
    return Case((len(x),), [x, Output(x.cumsum(1)), counts])


def transpose(random, SIDE):
    x = random.normal(size=(SIDE, SIDE))
    return Case((1,), [x, Output(x.T)])


def narrow(random, BLOCK):
    # Exact in f16, which Triton goes through, and with many ties.
    x = rounded(np.exp2(random.uniform(-5, 8, BLOCK)) * random.choice([-1, 1], BLOCK), "fp16")
    results = [Output(rounded(x.astype(float), kind)) for kind in ("bf16", "fp8e4nv", "fp8e5")]
    return Case((1,), [x, *results])


def small_integers(random, *shape):
    """Every type holds them, and sums of their products are exact in any order."""
    return random.integers(-3, 4, shape).astype(float)


def ragged(BM, BN, BK):
    """Partial tiles on every side, and enough steps to go round a ring of stages twice."""
    return BM + 16, BN + 16, 8 * BK + 16


def matmul(random, BM, BN, BK, A_TRANSPOSED, B_TRANSPOSED, size=None):
    m, n, k = size or ragged(BM, BN, BK)
    a, b = small_integers(random, m, k), small_integers(random, k, n)
    operands = [a.T if A_TRANSPOSED else a, b.T if B_TRANSPOSED else b]
    return Case((blocks(m, BM), blocks(n, BN)), [*operands, Output(a @ b), m, n, k])


def tma_matmul(random, BM, BN, BK, size=None):
    m, n, k = size or ragged(BM, BN, BK)
    a, b = small_integers(random, m, k), small_integers(random, k, n)
    return Case((blocks(m, BM), blocks(n, BN)), [a, b, Output(a @ b), k])


def chained_matmul(random, SIDE):
    a, b, c = small_integers(random, 3, SIDE, SIDE)
    return Case((1,), [a, b, c, Output(a @ b @ c)])


def tma_load(random, ROWS, COLUMNS):
    source = random.normal(size=(ROWS - 8, COLUMNS))
    return Case((1,), [source, Output(np.pad(source, ((3, 5), (0, 8)))[:, 8:])])


def multicast(random, ROWS, COLUMNS, STEPS):
    tiles = small_integers(random, STEPS, ROWS, 2, COLUMNS)
    sums = [(block + 1) * tiles[:, :, block // 2].sum(0) for block in range(4)]
    return Case((4,), [tiles.reshape(STEPS * ROWS, -1), Output(np.array(sums))])


def scaled_matmul(random, SIDE, K, GROUP):
    """Scales are powers of two, as their exponents, for groups of 32, and else f8e4m3."""
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    arguments, operands = [], []
    for _ in range(2):
        codes = random.integers(0, 16, (SIDE, K))
        steps = random.integers(1, 6, (SIDE, K // GROUP))
        scales = np.exp2(steps - 3.0) if GROUP == 32 else steps / 2
        arguments += [codes[:, ::2] | codes[:, 1::2] << 4, steps + 124 if GROUP == 32 else scales]
        operands.append(np.r_[magnitudes, -magnitudes][codes] * scales.repeat(GROUP, 1))
    return Case((1,), [*arguments, Output(operands[0] @ operands[1].T)])
