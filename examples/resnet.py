"""Classifies a photograph with ResNet-18, as one formula, and compares the logits with PyTorch's.

./dev python --peers examples/resnet.py [--tf32] [PHOTO]
"""

from __future__ import annotations

import argparse
import sys
import time
from typing import Any

import numpy as np
import torch

import tilepool as tp

MODEL = "hf_hub:timm/resnet18.a1_in1k"
TOLERANCE = 1e-3
TF32_TOLERANCE = 0.1  # Tensor cores drop 13 bits of each operand, in each of 18 layers.


class Network:
    """A ResNet of basic blocks, written as a formula whose weights stay on the server.

    Activations are channels-last, [b, p, q, c]. Each convolution is one statement and so one
    kernel, with its batch norm, its shortcut and its ReLU.
    """

    def __init__(self, pool: tp.Pool, model: Any) -> None:
        self._pool = pool
        self._statements: list[str] = []
        self._weights: dict[str, tp.Tensor] = {}

        x = self._convolve("stem", "image", model.conv1, model.bn1, "relu({})")
        self._statements.append(
            f"pooled[b, p:(size({x}, 1) + 1) // 2, q:(size({x}, 2) + 1) // 2, c] ="
            f" max(pad({x}[b, 2 * p + r - 1, 2 * q + s - 1, c], -inf), r=3, s=3)"
        )
        x = "pooled"
        for number, block in enumerate(
            [*model.layer1, *model.layer2, *model.layer3, *model.layer4]
        ):
            x = self._block(f"block{number}", x, block)
        self._weights.update(fc=pool.put(model.fc.weight), fc_bias=pool.put(model.fc.bias))
        self._statements += [
            f"features[b, c] = mean({x}[b, p, q, c], p, q)",
            "logits[b, o] = sum(features[b, c] * fc[o, c], c) + fc_bias[o]",
        ]

    def __call__(self, images: Any, **options: Any) -> Any:
        """The logits of images that are [batch, rows, columns, 3], from one request."""
        inputs = {**self._weights, "image": images}
        return self._pool.run("\n".join(self._statements), inputs, **options)

    def _block(self, name: str, x: str, block: Any) -> str:
        shortcut = x
        if block.downsample is not None:
            convolution, norm = block.downsample
            shortcut = self._convolve(f"{name}_shortcut", x, convolution, norm, "{}")
        inner = self._convolve(f"{name}_inner", x, block.conv1, block.bn1, "relu({})")
        epilogue = f"relu({{}} + {shortcut}[b, p, q, o])"
        return self._convolve(name, inner, block.conv2, block.bn2, epilogue)

    def _convolve(self, name: str, x: str, convolution: Any, norm: Any, epilogue: str) -> str:
        """Adds the statement that makes `name`. In `epilogue`, {} is the normalised convolution."""
        scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        weights = convolution.weight * scale[:, None, None, None]
        self._weights[f"{name}_w"] = self._pool.put(weights.permute(0, 2, 3, 1))
        self._weights[f"{name}_bias"] = self._pool.put(norm.bias - norm.running_mean * scale)

        stride, margin = convolution.stride[0], convolution.padding[0]
        read = f"{x}[b, {stride} * p + r - {margin}, {stride} * q + s - {margin}, c]"
        if margin:
            read = f"pad({read})"
        value = epilogue.format(f"sum({read} * {name}_w[o, r, s, c], r, s, c) + {name}_bias[o]")
        # Every window here is 2 * margin + 1 wide, so only the stride changes the size.
        rows, columns = (f"(size({x}, {side}) - 1) // {stride} + 1" for side in (1, 2))
        self._statements.append(f"{name}[b, p:{rows}, q:{columns}, o] = {value}")
        return name


def load_photo(path: str | None) -> Any:
    import PIL.Image
    import PIL.ImageOps
    import skimage.data

    if path is None:
        return PIL.Image.fromarray(skimage.data.chelsea())
    return PIL.ImageOps.exif_transpose(PIL.Image.open(path)).convert("RGB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="by default, scikit-image's photograph of a cat")
    parser.add_argument("--tf32", action="store_true", help="let a GPU use its tensor cores")
    arguments = parser.parse_args()
    import timm  # Not at the top: `Network` needs only PyTorch, and runs where there is no more.

    try:
        photo = load_photo(arguments.photo)
    except OSError as error:
        parser.error(str(error))

    torch.set_grad_enabled(False)
    model = timm.create_model(MODEL, pretrained=True).eval()
    images = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(photo)[None]

    with tp.connect() as pool:
        network = Network(pool, model)
        times = []
        for _ in range(10):
            start = time.perf_counter()
            logits = network(images.permute(0, 2, 3, 1), tf32=arguments.tf32)
            times.append(time.perf_counter() - start)
        probabilities = pool.softmax(logits[0])

    labels = timm.data.ImageNetInfo()
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {labels.index_to_description(int(index))}")
    print(f"\n{min(times) * 1e3:.1f} ms a request at best, and {times[0]:.1f} s for the first")
    difference = np.abs(logits - model(images).numpy()).max()
    print(f"largest difference from PyTorch's logits: {difference:.1e}")
    return 0 if difference <= (TF32_TOLERANCE if arguments.tf32 else TOLERANCE) else 1


if __name__ == "__main__":
    sys.exit(main())
