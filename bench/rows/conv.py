"""Convolutions: NCHW images with OIHW weights, or NHWC with HWIO."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from ..arrays import Array, Description
from ..peers import onednn
from .row import Call, Row, shrunk

BATCH = 16


@dataclass(frozen=True)
class Convolution:
    """Of a square image, padded so that only the stride changes its size."""

    inputs: int
    outputs: int
    size: int
    taps: int
    stride: int = 1
    groups: int = 1
    transposed: bool = False
    batch: int = BATCH
    last: bool = False  # Whether channels are last.
    dtype: str = "f32"

    def __str__(self) -> str:
        kind = " transposed" if self.transposed else f" g{self.groups}" * (self.groups > 1)
        window = f"{self.taps}x{self.taps}" + f"/{self.stride}" * (self.stride > 1)
        layout = "NHWC" if self.last else "NCHW"
        return f"{layout} {self.inputs}>{self.outputs} at {self.size}, {window}{kind}"

    @property
    def padding(self) -> int:
        return 0 if self.taps == self.stride else (self.taps - 1) // 2

    @property
    def size_out(self) -> int:
        return self.size * self.stride if self.transposed else -(-self.size // self.stride)

    # These two list PyTorch's dimensions in the order in which they are stored.
    @property
    def image_order(self) -> tuple[int, ...]:
        return (0, 2, 3, 1) if self.last else (0, 1, 2, 3)

    @property
    def weight_order(self) -> tuple[int, ...]:
        return ((2, 3, 0, 1) if self.transposed else (2, 3, 1, 0)) if self.last else (0, 1, 2, 3)

    # These three give the indices of an element.
    def image(self, channel: str, place: str) -> str:
        return f"[n, {place}, {channel}]" if self.last else f"[n, {channel}, {place}]"

    def weight(self, output: str, of_input: str) -> str:
        return f"[r, s, {of_input}, {output}]" if self.last else f"[{output}, {of_input}, r, s]"

    @property
    def window(self) -> str:
        inside, outside = self.inputs // self.groups, self.outputs // self.groups
        channel = f"o // {outside} * {inside} + c" if self.groups > 1 else "c"
        place = ", ".join(f"{self.stride} * {p} + {r} - {self.padding}" for p, r in ("pr", "qs"))
        return self.image(channel, place)

    def formula(self) -> tuple[str, dict[str, int]]:
        image, stride, padding = self.image, self.stride, self.padding
        if self.transposed:
            # Each phase (a, b) of the result is a convolution with the taps that reach it.
            axes = [("p", "a", "r"), ("q", "b", "s")]
            taps = ", ".join(f"{stride} * {t} + ({i} + {padding}) % {stride}" for _, i, t in axes)
            place = ", ".join(f"{p} + ({i} + {padding}) // {stride} - {t}" for p, i, t in axes)
            result, read = image("o", "p, a, q, b"), image("c", place)
            weight = f"[{taps}, c, o]" if self.last else f"[c, o, {taps}]"
            space = {"p": self.size, "q": self.size, "a": stride, "b": stride}
            space |= dict.fromkeys("rs", self.taps // stride)
        else:
            result, read, weight = image("o", "p, q"), self.window, self.weight("o", "c")
            space = {"p": self.size_out, "q": self.size_out}
        return f"y{result} = sum(pad(x{read}) * w{weight}, c, r, s)", space

    def in_pytorch(self, x: torch.Tensor, w: torch.Tensor) -> Callable[[], torch.Tensor]:
        """Beside NHWC images it gets the weights as it keeps them then, in OHWI."""
        x, w = x.permute(*np.argsort(self.image_order)), w.permute(*np.argsort(self.weight_order))
        if self.last:
            w = w.contiguous(memory_format=torch.channels_last)
        convolve = torch.conv_transpose2d if self.transposed else torch.conv2d
        options = None, self.stride, self.padding
        return lambda: convolve(x, w, *options, groups=self.groups).permute(self.image_order)

    def in_onednn(self, x: Array, w: Array, y: Array, *, packs: bool) -> Call:
        shape = (self.batch, self.outputs, self.size_out, self.size_out)
        y = y.reshape([shape[i] for i in self.image_order])
        x, y = (image.transpose(np.argsort(self.image_order)) for image in (x, y))
        w = w.transpose(np.argsort(self.weight_order))
        if self.transposed:
            w = w.swapaxes(0, 1)
        elif self.groups > 1:
            w = w.reshape(self.groups, -1, *w.shape[1:], copy=False)
        window = self.stride, self.padding
        return onednn.convolution(x, w, y, *window, transposed=self.transposed, packs=packs)

    def row(self) -> Row:
        image = (self.batch, self.inputs, self.size, self.size)
        weights = (self.outputs, self.inputs // self.groups, self.taps, self.taps)
        if self.transposed:
            weights = (self.inputs, self.outputs, self.taps, self.taps)
        formula, space = self.formula()
        return Row(
            str(self),
            formula,
            dict(
                x=Description(tuple(image[i] for i in self.image_order), self.dtype),
                w=Description(tuple(weights[i] for i in self.weight_order), self.dtype),
            ),
            lambda x, w: self.in_pytorch(x, w)(),
            {"f32": 3e-5, "bf16": 1e-2}[self.dtype],
            operations=2 * self.batch * min(self.size, self.size_out) ** 2 * math.prod(weights),
            space=space,
            constants=["w"],
            others={"PyTorch": self.in_pytorch},
            libraries={
                "oneDNN": partial(self.in_onednn, packs=False),
                "oneDNN, packed": partial(self.in_onednn, packs=True),
            },
        )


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
MOBILENET = [
    Convolution(32, 32, 112, 3, groups=32),
    Convolution(16, 96, 112, 1),
    Convolution(144, 24, 56, 1),
    Convolution(240, 240, 28, 5, groups=240),
    Convolution(64, 384, 14, 1),
    Convolution(960, 960, 7, 3, groups=960),
]
CONVNEXT = [
    Convolution(3, 96, 224, 4, 4),
    Convolution(96, 96, 56, 7, groups=96),
    Convolution(96, 192, 56, 2, 2),
    Convolution(768, 768, 7, 7, groups=768),
]


def in_both_layouts(
    layers: Iterable[Convolution], batch: int, divisor: int
) -> Iterator[Convolution]:
    for last in (False, True):
        for layer in layers:
            images, size = shrunk(divisor, batch, layer.size)
            yield replace(layer, batch=images, size=size, last=last)


def _rows(layers: Iterable[Convolution], batch: int, divisor: int) -> Iterator[Row]:
    return (layer.row() for layer in in_both_layouts(layers, batch, divisor))


resnet_rows = partial(_rows, RESNET_50, BATCH)
one_image_rows = partial(_rows, RESNET_50, 1)
other_rows = partial(_rows, OTHERS, BATCH)
mobile_rows = partial(_rows, MOBILENET + CONVNEXT, BATCH)
