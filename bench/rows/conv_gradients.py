"""The gradients of convolutions, with respect to their input and to their weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..arrays import Description
from .conv import BATCH, Convolution, in_both_layouts
from .row import Row

LAYERS = [
    Convolution(64, 64, 56, 3),
    Convolution(128, 128, 56, 3, 2),
    Convolution(1024, 256, 14, 1),
    Convolution(256, 256, 14, 3),
    Convolution(144, 144, 56, 3, groups=144),
]


def _of_input(layer: Convolution) -> tuple[str, dict[str, int]]:
    inside, outside, stride = (
        layer.inputs // layer.groups,
        layer.outputs // layer.groups,
        layer.stride,
    )
    output, of_input = (
        (f"c // {inside} * {outside} + o", f"c % {inside}") if layer.groups > 1 else "oc"
    )
    places = [f"({p} + {layer.padding} - {r})" for p, r in ("pr", "qs")]
    read = layer.image(output, ", ".join(f"{place} // {stride}" for place in places))
    hits = " and ".join(f"{place} % {stride} == 0" for place in places)
    term = f"pad(dy{read}) * w{layer.weight(output, of_input)}"
    formula = f"dx{layer.image('c', 'p, q')} = sum({term}, o, r, s, where={hits})"
    return formula, dict(p=layer.size, q=layer.size, c=layer.inputs, o=outside)


def _of_weights(layer: Convolution) -> tuple[str, dict[str, int]]:
    term = f"dy{layer.image('o', 'p, q')} * pad(x{layer.window})"
    space = dict(r=layer.taps, s=layer.taps, c=layer.inputs // layer.groups)
    return f"dw{layer.weight('o', 'c')} = sum({term}, n, p, q)", space


def _in_pytorch(
    layer: Convolution, of_input: bool, dy: Tensor, other: Tensor
) -> Callable[[], Tensor]:
    """`other` is the weights for the input's gradient, and the input for the weights'."""
    orders = layer.image_order, layer.weight_order
    layout = torch.channels_last if layer.last else torch.contiguous_format
    shapes = layer.row().inputs
    x, w = (dy.new_empty(shapes[name].shape) for name in "xw")
    x, w = (x, other) if of_input else (other, w)
    dy, x = (image.permute(*np.argsort(layer.image_order)) for image in (dy, x))
    w = w.permute(*np.argsort(layer.weight_order)).contiguous(memory_format=layout)
    window = ([n, n] for n in (layer.stride, layer.padding, 1))
    options = None, *window, False, [0, 0], layer.groups, [of_input, not of_input, False]
    which = 0 if of_input else 1
    backward = partial(torch.ops.aten.convolution_backward, dy, x, w, *options)
    return lambda: backward()[which].permute(orders[which])


def _row(layer: Convolution, of_input: bool) -> Row:
    forward, other = layer.row(), "w" if of_input else "x"
    result = (layer.batch, layer.outputs, layer.size_out, layer.size_out)
    formula, space = (_of_input if of_input else _of_weights)(layer)
    set_up = partial(_in_pytorch, layer, of_input)
    return Row(
        f"{'dx' if of_input else 'dw'} {layer}",
        formula,
        {
            "dy": Description(tuple(result[i] for i in layer.image_order), layer.dtype),
            other: forward.inputs[other],
        },
        lambda *tensors: set_up(*tensors)(),
        forward.tolerance,
        operations=forward.operations,
        space=space,
        others={"PyTorch": set_up},
        constants=["w"] * of_input,
    )


def rows(divisor: int) -> Iterator[Row]:
    for layer in in_both_layouts(LAYERS, BATCH, divisor):
        yield _row(layer, of_input=True)
        yield _row(layer, of_input=False)
