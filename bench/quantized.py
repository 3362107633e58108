"""Products with quantised weights through RPC: with few rows beside what the machine's memory can
do, and with many beside the same product in f32."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize

import tilepool as tp

from .arrays import Array
from .bandwidth import BandwidthTable
from .timing import check, race

DEPTH = 4096
BAND = 256  # Rows of weights that are made here. The server gets many copies of them.
STREAMED_BYTES = 1 << 28  # Of codes, far more than the caches hold.
MANY_ROWS = (512, 4096)  # Of activations and of weights.

DTYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i2": ml_dtypes.int2,
}
BITS = {"e2m1": 4, "i4": 4, "u4": 4, "i2": 2}


@dataclass
class Weights:
    formula: str
    inputs: dict[str, tp.Tensor]
    band: Array  # The values of the first rows, which the others repeat.
    rows: int
    size: int  # In bytes.
    group: str = "k // 32"  # The number of a term's group of 32.


# It gets the pool and the number of rows, or None for enough to stream.
Maker = Callable[[tp.Pool, int | None], Weights]


def repeated(pool: tp.Pool, band: Array, rows: int) -> tp.Tensor:
    formula = f"all[n:{rows}, k] = band[n % {BAND}, k]"
    copies: tp.Tensor = pool.run(formula, {"band": band}, keep=True)
    return copies


def grouped(codes: str, scales: str, group: int = 32, form: str = "plain") -> Maker:
    """Codes with a scale for each group. The form may be "zero", "book" or "blocked" too."""

    def make(pool: tp.Pool, rows: int | None) -> Weights:
        random = np.random.default_rng(0)
        bits = BITS.get(codes, 8)
        rows = rows or STREAMED_BYTES * 8 // bits // DEPTH
        low, high = {"u4": (0, 16), "i2": (-2, 2)}.get(codes, (-8, 8))
        bands = {
            "q": random.integers(low, high, (BAND, DEPTH)).astype(DTYPES[codes]),
            "s": random.uniform(0.1, 0.4, (BAND, DEPTH // group)).astype(DTYPES[scales]),
        }
        size = rows * (DEPTH * bits // 8 + bands["s"][0].nbytes)
        values, text = bands["q"].astype(np.float64), "q[n, k]"
        inputs = {}
        if form == "zero":
            bands["z"] = random.integers(0, 16, bands["s"].shape).astype(np.uint8)
            size += rows * bands["z"][0].nbytes
            values, text = values - bands["z"].repeat(group, 1), f"({text} - z[n, k // {group}])"
        elif form == "book":
            book = random.standard_normal(16, np.float32)
            inputs["book"] = pool.put(book)
            values, text = book[values.astype(int)], f"book[{text}]"
        inputs |= {name: repeated(pool, band, rows) for name, band in bands.items()}
        total = f"sum(x[m, k] * {text} * s[n, k // {group}], k)"
        if form == "blocked":
            inputs["q"] = inputs["q"].view((rows, DEPTH // group, group))
            total = f"sum(x[m, g * {group} + k] * q[n, g, k] * s[n, g], g, k)"
        values = values * bands["s"].astype(np.float64).repeat(group, 1)
        index = "g" if form == "blocked" else "k // 32"
        return Weights(f"y[m, n]: f32 = {total}", inputs, values, rows, size, index)

    return make


def gguf(bits: int, in_order: bool = False) -> Maker:
    """Blocks of an f16 scale and 32 codes, read where they lie. With `in_order`, the activations
    are taken to be in the order of the 4-bit codes."""

    def make(pool: tp.Pool, rows: int | None) -> Weights:
        random = np.random.default_rng(0)
        rows = rows or STREAMED_BYTES * 8 // bits // DEPTH
        groups, block = DEPTH // 32, 2 + 4 * bits
        scales = random.uniform(-0.4, 0.4, (BAND, groups, 1)).astype(np.float16)
        codes = random.integers(0, 256, (BAND, groups, block - 2), np.uint8)
        band = np.concatenate([scales.view(np.uint8), codes], 2).reshape(BAND, -1)
        blocks, pitch = repeated(pool, band, rows), groups * block
        inputs = {"s": blocks.view((rows, groups), dtype="f16", strides=(pitch // 2, block // 2))}
        if bits == 8:
            values = codes.view(np.int8).astype(np.float64)
            shape, strides = (rows, groups, 32), (pitch, block, 1)
            inputs["q"] = blocks.view(shape, dtype="i8", strides=strides, offset=2)
            total = "sum(x[m, 32 * g + j] * q[n, g, j] * s[n, g], g, j)"
        elif in_order:
            values = np.stack([codes & 15, codes >> 4], 3).reshape(BAND, groups, 32) - 8.0
            shape, strides = (rows, groups, 32), (2 * pitch, 2 * block, 1)
            inputs["q"] = blocks.view(shape, dtype="u4", strides=strides, offset=4)
            total = "sum(x[m, 32 * g + j] * (q[n, g, j] - 8) * s[n, g], g, j)"
        else:
            values = np.concatenate([codes & 15, codes >> 4], 2) - 8.0
            halves, steps = (rows, groups, 2, 16), (2 * pitch, 2 * block, 1, 2)
            inputs["q"] = blocks.view(halves, dtype="u4", strides=steps, offset=4)
            total = "sum(x[m, 32 * g + 16 * h + j] * (q[n, g, h, j] - 8) * s[n, g], g, h, j)"
        values = (values * scales).reshape(BAND, DEPTH)
        return Weights(f"y[m, n]: f32 = {total}", inputs, values, rows, rows * pitch, "g")

    return make


def k_blocks(pool: tp.Pool, kind: str, rows: int | None) -> tuple[tp.Tensor, Array, int]:
    """A tensor of that type, its first rows as the gguf library decodes them, and its rows."""
    random = np.random.default_rng(0)
    weights, size = GGML_QUANT_SIZES[GGMLQuantizationType[kind]]
    rows = rows or STREAMED_BYTES * weights // (size * DEPTH * BAND) * BAND
    band = random.integers(0, 256, (BAND, DEPTH // weights, size), np.uint8)
    scales = (band[..., :4] if kind == "Q4_K" else band[..., -2:]).view(np.float16)
    scales[...] = random.uniform(0.001, 0.004, scales.shape)
    band = band.reshape(BAND, -1)
    values = dequantize(band, GGMLQuantizationType[kind]).astype(np.float64)
    return repeated(pool, band, rows), values, rows


def q4_k(pool: tp.Pool, rows: int | None) -> Weights:
    raw, values, rows = k_blocks(pool, "Q4_K", rows)
    blocks, pitch = DEPTH // 256, raw.shape[1]
    inputs = dict(
        d=raw.view((rows, blocks, 2), dtype="f16", strides=(pitch // 2, 72, 1)),
        six=raw.view((rows, blocks, 3, 4), strides=(pitch, 144, 4, 1), offset=4),
        q=raw.view((rows, blocks, 4, 32), strides=(pitch, 144, 32, 1), offset=16),
    )
    formula = """
    j = (2 * c + h) % 4
    scale = where(c < 2, six[n, b, 0, j] & 63, six[n, b, 2, j] & 15 | six[n, b, 0, j] >> 6 << 4)
    least = where(c < 2, six[n, b, 1, j] & 63, six[n, b, 2, j] >> 4 | six[n, b, 1, j] >> 6 << 4)
    weight = (q[n, b, c, i] >> 4 * h & 15) * (scale * d[n, b, 0]) - least * d[n, b, 1]
    y[m, n] = sum(x[m, 256 * b + 64 * c + 32 * h + i] * weight, b, c, h=2, i=32)"""
    return Weights(formula, inputs, values, rows, rows * pitch, "8 * b + 2 * c + h")


def q6_k(pool: tp.Pool, rows: int | None) -> Weights:
    raw, values, rows = k_blocks(pool, "Q6_K", rows)
    blocks, pitch = DEPTH // 256, raw.shape[1]
    inputs = dict(
        low=raw.view((rows, blocks, 2, 2, 32), strides=(pitch, 210, 64, 32, 1)),
        high=raw.view((rows, blocks, 2, 32), strides=(pitch, 210, 32, 1), offset=128),
        s=raw.view((rows, blocks, 16), dtype="i8", strides=(pitch, 210, 1), offset=192),
        d=raw.view((rows, blocks), dtype="f16", strides=(pitch // 2, 105), offset=104),
    )
    formula = """
    code = low[n, b, c, g, i] >> 4 * h & 15 | (high[n, b, c, i] >> 4 * h + 2 * g & 3) << 4
    weight = (code - 32) * (s[n, b, 8 * c + 4 * h + 2 * g + i // 16] * d[n, b])
    y[m, n] = sum(x[m, 256 * b + 128 * c + 64 * h + 32 * g + i] * weight, b, c, h=2, g=2, i=32)"""
    return Weights(formula, inputs, values, rows, rows * pitch, "8 * b + 4 * c + 2 * h + g")


# Each has a name, its weights, and the rows and the type of its activations.
ROWS: list[tuple[str, Maker, int, str]] = [
    ("i4, f32 scales", grouped("i4", "f32"), 1, "f32"),
    ("i4, f16 scales", grouped("i4", "f16"), 1, "f32"),
    ("i4, all f16", grouped("i4", "f16"), 1, "f16"),
    ("i4, all bf16", grouped("i4", "bf16"), 1, "bf16"),
    ("i4, groups of 128", grouped("i4", "f16", 128), 1, "f32"),
    ("i4, blocked", grouped("i4", "f32", form="blocked"), 1, "f32"),
    ("i4, 4 rows", grouped("i4", "f32"), 4, "f32"),
    ("u4, zero points", grouped("u4", "f16", 128, "zero"), 1, "f32"),
    ("u4, codebook", grouped("u4", "f32", 64, "book"), 1, "f32"),
    ("MXFP4", grouped("e2m1", "e8m0"), 1, "f32"),
    ("NVFP4", grouped("e2m1", "e4m3", 16), 1, "f32"),
    ("i2", grouped("i2", "f16"), 1, "f32"),
    ("i8", grouped("i8", "f16"), 1, "f32"),
    ("f8e4m3", grouped("e4m3", "f32", 128), 1, "f32"),
    ("f8e5m2", grouped("e5m2", "f32", 128), 1, "f32"),
    ("GGUF Q4_0", gguf(4), 1, "f32"),
    ("GGUF Q8_0", gguf(8), 1, "f32"),
    ("GGUF Q4_K", q4_k, 1, "f32"),
    ("GGUF Q6_K", q6_k, 1, "f32"),
    ("bytes by i4", grouped("i4", "f16"), 1, "i8"),
    ("bytes by i4, 4 rows", grouped("i4", "f16"), 4, "i8"),
    ("bytes by u4, zero points", grouped("u4", "f16", 128, "zero"), 1, "i8"),
    ("bytes by i2", grouped("i2", "f16"), 1, "i8"),
    ("bytes by i8", grouped("i8", "f16"), 1, "i8"),
    ("bytes by GGUF Q4_0", gguf(4, in_order=True), 1, "i8"),
    ("bytes by GGUF Q8_0", gguf(8), 1, "i8"),
    ("bytes by GGUF Q4_K", q4_k, 1, "i8"),
    ("bytes by GGUF Q6_K", q6_k, 1, "i8"),
]
STAGED = ["i4, f16 scales", "u4, codebook", "MXFP4", "i8", "GGUF Q4_0", "GGUF Q4_K"]
STAGED += ["bytes by i4", "bytes by i8", "bytes by GGUF Q4_0"]


def product(pool: tp.Pool, weights: Weights, rows: int, dtype: str) -> Callable[[], object]:
    """The call to time, once it is checked."""
    random = np.random.default_rng(1)
    formula, inputs = weights.formula, dict(weights.inputs)
    if dtype == "i8":  # With a scale for each 32.
        x = random.integers(-128, 128, (rows, DEPTH)).astype(DTYPES[dtype])
        steps = random.uniform(0.01, 0.02, (rows, DEPTH // 32)).astype(np.float32)
        formula = formula.replace("sum(", f"sum(steps[m, {weights.group}] * ")
        inputs["steps"] = pool.put(steps)
        values = x * steps.astype(np.float64).repeat(32, 1)
    else:
        x = random.standard_normal((rows, DEPTH)).astype(DTYPES[dtype])
        values = x.astype(np.float64)
    inputs["x"] = pool.put(x)
    want = np.tile(values @ weights.band.T, weights.rows // BAND)
    check(formula, pool.run(formula, inputs), want, 3e-5)
    return lambda: pool.run(formula, inputs, keep=True)


def few_rows(pool: tp.Pool, only: str) -> None:
    table = BandwidthTable("quantised, few rows")
    for name, make, rows, dtype in ROWS:
        if only in name:
            weights = make(pool, None)
            table.add(name, weights.size, product(pool, weights, rows, dtype))


def many_rows(pool: tp.Pool, only: str) -> None:
    m, n = MANY_ROWS
    print(f"{f'quantised, {m} rows':28}{'ms':>9}{'GFLOP/s':>9}{'f32 ms':>9}{'ratio':>7}")
    for name, make, _, dtype in ROWS:
        if name not in STAGED or only not in name:
            continue
        weights = make(pool, n)
        wide = {"w": repeated(pool, weights.band.astype(np.float32), n)}
        plain = Weights("y[m, n] = sum(x[m, k] * w[n, k], k)", wide, weights.band, n, 0)
        seconds = race(
            {"ours": product(pool, weights, m, dtype), "f32": product(pool, plain, m, "f32")}
        )
        print(
            f"{name:28}{seconds['ours'] * 1e3:9.2f}{2e-9 * m * n * DEPTH / seconds['ours']:9.0f}"
            f"{seconds['f32'] * 1e3:9.2f}{seconds['f32'] / seconds['ours']:7.2f}",
            flush=True,
        )


def run(only: str) -> None:
    with tp.connect() as pool:
        few_rows(pool, only)
        print()
        many_rows(pool, only)
