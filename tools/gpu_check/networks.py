"""A Llama decoder and a ResNet in plain PyTorch, with random weights.

Their parts have the names that transformers and timm give them, which the examples expect.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, max_pool2d, relu, scaled_dot_product_attention, silu


@dataclass(frozen=True)
class Decoder:
    """The configuration of one, with the fields that examples/llama.py reads."""

    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    words: int
    rms_norm_eps: float = 1e-5
    rope_parameters: Mapping[str, float] = field(default_factory=lambda: {"rope_theta": 1e4})

    def random_weights(self) -> dict[str, Tensor]:
        width = self.num_attention_heads * self.head_dim
        layer = {
            **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (width,)),
            **dict.fromkeys(["q_proj", "o_proj"], (width, width)),
            **dict.fromkeys(
                ["k_proj", "v_proj"], (self.num_key_value_heads * self.head_dim, width)
            ),
            **dict.fromkeys(["gate_proj", "up_proj"], (3 * width, width)),
            "down_proj": (width, 3 * width),
        }
        shapes = {
            f"layers.{n}.{name}": shape
            for n in range(self.num_hidden_layers)
            for name, shape in layer.items()
        }
        shapes |= {
            "norm": (width,),
            **dict.fromkeys(["embed_tokens", "lm_head"], (self.words, width)),
        }
        # Products keep their inputs' size, and norms' weights lie around 1.
        return {
            f"{name}.weight": torch.randn(shape) / shape[-1] ** 0.5 + (len(shape) == 1)
            for name, shape in shapes.items()
        }

    def logits(self, weights: Mapping[str, Tensor], tokens: Tensor) -> Tensor:
        """Of the token after the last. There is no cache."""
        x = weights["embed_tokens.weight"][tokens]
        half = self.head_dim // 2
        counts = torch.arange(max(len(tokens), half), dtype=torch.float64, device=x.device)
        frequencies = self.rope_parameters["rope_theta"] ** (-counts[:half] / half)
        angles = counts[: len(tokens), None] * frequencies.repeat(2)
        cosine, sine = angles.cos().to(x.dtype), angles.sin().to(x.dtype)

        def norm(x: Tensor, name: str) -> Tensor:
            scale = torch.rsqrt(x.square().mean(-1, keepdim=True) + self.rms_norm_eps)
            return x * scale * weights[f"{name}.weight"]

        def project(x: Tensor, name: str) -> Tensor:
            return linear(x, weights[f"{name}_proj.weight"])

        def heads(x: Tensor) -> Tensor:
            return x.view(1, len(tokens), -1, self.head_dim).transpose(1, 2)

        def rotated(x: Tensor) -> Tensor:
            return x * cosine + torch.cat([-x[..., half:], x[..., :half]], -1) * sine

        for layer in (f"layers.{n}." for n in range(self.num_hidden_layers)):
            a = norm(x, layer + "input_layernorm")
            q, k, v = (heads(project(a, layer + name)) for name in "qkv")
            attended = scaled_dot_product_attention(
                rotated(q), rotated(k), v, is_causal=True, enable_gqa=True
            )
            x = x + project(attended.transpose(1, 2).reshape(x.shape), layer + "o")
            b = norm(x, layer + "post_attention_layernorm")
            hidden = silu(project(b, layer + "gate")) * project(b, layer + "up")
            x = x + project(hidden, layer + "down")
        return linear(norm(x[-1], "norm"), weights["lm_head.weight"])


def _convolution(inputs: int, outputs: int, taps: int, stride: int) -> tuple[nn.Module, nn.Module]:
    """With its batch norm, whose statistics are random too."""
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    norm = nn.BatchNorm2d(outputs)
    for positive in (norm.weight, norm.running_var):
        nn.init.uniform_(positive, 0.5, 1.5)
    for centred in (norm.bias, norm.running_mean):
        nn.init.normal_(centred, std=0.1)
    return convolution, norm


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1)
        self.downsample = None
        if stride > 1:
            self.downsample = nn.Sequential(*_convolution(inputs, outputs, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x if self.downsample is None else self.downsample(x)
        return relu(self.bn2(self.conv2(relu(self.bn1(self.conv1(x))))) + shortcut)


class ResNet(nn.Module):  # type: ignore[misc]
    """With one block in each of its four stages, which have `widths` channels."""

    def __init__(self, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(3, widths[0], 7, 2)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(inputs, outputs))
            for inputs, outputs in zip([widths[0], *widths], widths, strict=False)
        )
        self.fc = nn.Linear(widths[-1], classes)

    def forward(self, x: Tensor) -> Tensor:
        x = max_pool2d(relu(self.bn1(self.conv1(x))), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))
