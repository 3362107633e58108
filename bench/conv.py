"""Convolutions in f32 through RPC, on resident tensors, beside the faster of oneDNN and PyTorch.

Every contender takes the same layouts: NCHW with OIHW weights, or NHWC with HWIO weights. oneDNN
also runs on weights that it has packed beforehand.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import tilepool as tp

from .arrays import Array, normal
from .conv_peers import PEERS, Convolution
from .table import Table
from .timing import check, race

BATCHES = (1, 16)
# Channels in and out, the input's size, taps and stride.
RESNET_50 = [
    Convolution(3, 64, 224, 7, 2),
    Convolution(64, 64, 56, 1),
    Convolution(64, 64, 56, 3),
    Convolution(64, 256, 56, 1),
    Convolution(256, 64, 56, 1),
    *(
        layer
        for width, size in [(128, 28), (256, 14), (512, 7)]
        for layer in [
            Convolution(2 * width, width, 2 * size, 1),
            Convolution(width, width, 2 * size, 3, 2),
            Convolution(2 * width, 4 * width, 2 * size, 1, 2),
            Convolution(width, 4 * width, size, 1),
            Convolution(4 * width, width, size, 1),
            Convolution(width, width, size, 3),
        ]
    ),
]
OTHERS = [
    Convolution(144, 144, 56, 3, groups=144),
    Convolution(144, 144, 56, 3, 2, groups=144),
    Convolution(384, 384, 14, 7, groups=384),
    Convolution(128, 128, 56, 3, groups=32),
    Convolution(512, 512, 14, 3, groups=32),
    Convolution(128, 64, 28, 4, 2, transposed=True),
]


def stored(shape: tuple[int, ...], order: tuple[int, ...]) -> tuple[Array, Array]:
    """Random values with their dimensions in `order`, and a view of them that has `shape`."""
    array = normal(sum(shape), tuple(shape[i] for i in order))
    return array, array.transpose(np.argsort(order))


def ours(pool: tp.Pool, layer: Convolution, last: bool, x: Array, w: Array) -> Callable[..., Any]:
    inputs = {"x": pool.put(x), "w": pool.put(w)}
    stride, padding, size = layer.stride, layer.padding, layer.size_out
    if not last and not layer.transposed:
        return lambda keep: pool.conv(
            inputs["x"], inputs["w"], None, stride, padding, groups=layer.groups, keep=keep
        )

    def image(channel: str, place: str) -> str:
        return f"[n, {place}, {channel}]" if last else f"[n, {channel}, {place}]"

    space = {"p": size, "q": size}
    if layer.transposed:
        # Each phase (a, b) of the result is a convolution with the taps that reach it.
        axes = [("p", "a", "r"), ("q", "b", "s")]
        taps = ", ".join(f"{stride} * {t} + ({i} + {padding}) % {stride}" for _, i, t in axes)
        place = ", ".join(f"{p} + ({i} + {padding}) // {stride} - {t}" for p, i, t in axes)
        result, read = image("o", "p, a, q, b"), image("c", place)
        weight = f"[{taps}, c, o]" if last else f"[c, o, {taps}]"
        space = {"p": layer.size, "q": layer.size, "a": stride, "b": stride}
        space |= dict.fromkeys("rs", layer.taps // stride)
    else:
        inside, outside = layer.inputs // layer.groups, layer.outputs // layer.groups
        channel = f"o // {outside} * {inside} + c" if layer.groups > 1 else "c"
        place = f"{stride} * p + r - {padding}, {stride} * q + s - {padding}"
        result, read, weight = image("o", "p, q"), image(channel, place), "[r, s, c, o]"
    formula = f"y{result} = sum(pad(x{read}) * w{weight}, c, r, s)"
    return lambda keep: pool.run(formula, inputs, space=space, keep=keep)


def measure(pool: tp.Pool, layer: Convolution, batch: int, last: bool) -> dict[str, float]:
    images = (0, 2, 3, 1) if last else (0, 1, 2, 3)
    weights = ((2, 3, 0, 1) if layer.transposed else (2, 3, 1, 0)) if last else (0, 1, 2, 3)
    stored_x, x = stored((batch, layer.inputs, layer.size, layer.size), images)
    stored_w, w = stored(layer.weight_shape, weights)
    stored_y, y = stored((batch, layer.outputs, layer.size_out, layer.size_out), images)
    want = layer.in_torch(torch.from_numpy(x).double(), torch.from_numpy(w).double()).numpy()

    convolve = ours(pool, layer, last, stored_x, stored_w)
    check("tilepool", convolve(False).reshape(stored_y.shape), want.transpose(images), 3e-5)
    contenders: dict[str, Callable[[], Any]] = {"tilepool": lambda: convolve(True)}
    for name, peer in PEERS.items():
        y[...] = 0
        contenders[name] = peer(layer, x, w, y)
        check(name, contenders[name](), want, 3e-5)
    return race(contenders, rounds=3, turn=0.1)


def table(
    pool: tp.Pool, title: str, layers: list[Convolution], batch: int, last: bool, only: str
) -> None:
    title = f"{title}, {'NHWC' if last else 'NCHW'}, batch {batch}"
    rows = Table(title, "GFLOP/s")
    for layer in layers:
        if only in f"{title} {layer}":
            rows.add(str(layer), batch * layer.flops, measure(pool, layer, batch, last))
    rows.finish()


def run(only: str) -> None:
    with tp.connect() as pool:
        for last in (False, True):
            for batch in BATCHES:
                table(pool, "ResNet-50", RESNET_50, batch, last, only)
            table(pool, "other kinds", OTHERS, BATCHES[-1], last, only)
