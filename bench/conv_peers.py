"""Convolutions by oneDNN and PyTorch, each called in this process.

A peer takes x, w and the array that the result may go to, as views in PyTorch's order of
dimensions. It does its set-up, and returns the call to time, which returns the result.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from numpy.typing import ArrayLike

from . import onednn
from .arrays import Array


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

    def __str__(self) -> str:
        kind = " transposed" if self.transposed else f" g{self.groups}" * (self.groups > 1)
        window = f"{self.taps}x{self.taps}" + f"/{self.stride}" * (self.stride > 1)
        return f"{self.inputs}>{self.outputs} at {self.size}, {window}{kind}"

    @property
    def padding(self) -> int:
        return (self.taps - 1) // 2

    @property
    def size_out(self) -> int:
        return self.size * self.stride if self.transposed else self.size // self.stride

    @property
    def weight_shape(self) -> tuple[int, ...]:
        if self.transposed:
            return self.inputs, self.outputs, self.taps, self.taps
        return self.outputs, self.inputs // self.groups, self.taps, self.taps

    @property
    def flops(self) -> int:
        """For one image."""
        places = min(self.size, self.size_out) ** 2
        return 2 * places * self.taps**2 * self.inputs * self.outputs // self.groups

    def in_torch(self, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        convolve = torch.conv_transpose2d if self.transposed else torch.conv2d
        return convolve(x, w, None, self.stride, self.padding, groups=self.groups)


Peer = Callable[[Convolution, Array, Array, Array], Callable[[], ArrayLike]]


def pytorch(layer: Convolution, x: Array, w: Array, _: Array) -> Callable[[], ArrayLike]:
    """Beside NHWC images it gets the weights as it keeps them then, in OHWI."""
    images, weights = torch.from_numpy(x), torch.from_numpy(w)
    if not x.flags.c_contiguous:
        weights = weights.contiguous(memory_format=torch.channels_last)
    return lambda: layer.in_torch(images, weights)


def in_onednn(
    layer: Convolution, x: Array, w: Array, y: Array, *, packs: bool
) -> Callable[[], ArrayLike]:
    if layer.transposed:
        w = w.swapaxes(0, 1)
    elif layer.groups > 1:
        w = w.reshape(layer.groups, -1, *w.shape[1:], copy=False)
    convolve = onednn.convolution(
        x,
        w,
        y,
        stride=layer.stride,
        padding=layer.padding,
        transposed=layer.transposed,
        packs=packs,
    )

    def call() -> Array:
        convolve()
        return y

    return call


PEERS: dict[str, Peer] = {
    "oneDNN": partial(in_onednn, packs=False),
    "oneDNN, packed weights": partial(in_onednn, packs=True),
    "PyTorch": pytorch,
}
