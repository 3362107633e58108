"""Layers that PyTorch fuses by hand on other devices. Here they are spelled out."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._hooks import aten
from .._kernels.table import composite, differentiable, direct


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@differentiable(aten._thnn_fused_lstm_cell.default)
def _(
    of_input: Tensor, of_hidden: Tensor, cell: Tensor, bias: Any = None, hidden_bias: Any = None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(of_input, bias) + _biased(of_hidden, hidden_bias)
    enter, forget, news, leave = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * news.tanh()
    return leave.sigmoid() * cell.tanh(), cell, cell.new_empty(0)


@differentiable(aten._thnn_fused_gru_cell.default)
def _(
    of_input: Tensor, of_hidden: Tensor, hidden: Tensor, bias: Any = None, hidden_bias: Any = None
) -> tuple[Tensor, Tensor]:
    x, h = _biased(of_input, bias).chunk(3, 1), _biased(of_hidden, hidden_bias).chunk(3, 1)
    news = (x[2] + (x[0] + h[0]).sigmoid() * h[2]).tanh()
    return news + (x[1] + h[1]).sigmoid() * (hidden - news), hidden.new_empty(0)


# With this answer, `TransformerEncoder` does not make a nested tensor of its batch.
direct(aten._nested_tensor_from_mask_left_aligned.default)(lambda x, mask: False)
_KEY_PADDING = 1  # A type of mask.


@composite(aten._native_multi_head_attention.default)
def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    needs_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    q, k, v = (
        functional.linear(*each).unflatten(-1, (heads, -1)).transpose(1, 2)
        for each in zip((q, k, v), weight.chunk(3), bias.chunk(3), strict=True)
    )
    seen = None if mask is None else ~mask.bool()
    if seen is not None and mask_type == _KEY_PADDING and seen.ndim == 2:
        seen = seen[:, None, None]
    o = functional.scaled_dot_product_attention(q, k, v, seen)
    y = functional.linear(o.transpose(1, 2).flatten(2), out_weight, out_bias)
    if not needs_weights:
        return y, None
    scores = q @ k.mT * (width // heads) ** -0.5
    weights = (scores if seen is None else scores.masked_fill(~seen, -torch.inf)).softmax(-1)
    return y, weights.mean(1) if averages_weights else weights


@composite(aten._transformer_encoder_layer_fwd.default)
def _(x: Tensor, *parameters: Any) -> Tensor:
    attention, (uses_gelu, is_norm_first, eps), weights = (
        parameters[:6],
        parameters[6:9],
        parameters[9:17],
    )
    mask, mask_type = (*parameters[17:], None, None)[:2]

    def attended(x: Tensor) -> Tensor:
        return attend(x, x, x, *attention, mask, False, False, mask_type)[0]  # type: ignore[call-arg]

    def fed(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *weights[4:6])
        return functional.linear(
            functional.gelu(hidden) if uses_gelu else hidden.relu(), *weights[6:]
        )

    for block, norm in ((attended, weights[:2]), (fed, weights[2:4])):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, x.shape[-1:], *norm, eps))
        else:
            x = functional.layer_norm(x + block(x), x.shape[-1:], *norm, eps)
    return x


_SUM, _MEAN = 0, 1  # Modes of a bag. The other is the maximum.


@differentiable(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _(
    table: Tensor,
    ids: Tensor,
    offsets: Tensor,
    by_frequency: bool = False,
    mode: int = _SUM,
    is_sparse: bool = False,
    weights: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if is_sparse and table.requires_grad:
        raise NotImplementedError("tilepool has only dense tensors: use sparse=False")
    count = len(offsets) - has_last_offset
    bags = torch.searchsorted(offsets, torch.arange(len(ids), device=ids.device), right=True) - 1
    bags = torch.where(
        (ids == padding) | (bags < 0), count, bags
    )  # One more takes what is left out.
    rows = aten.embedding(table, ids, padding, by_frequency)
    rows = rows if weights is None else rows * weights[:, None]
    sizes = bags.new_zeros(count + 1).index_add(0, bags, torch.ones_like(bags))
    y = table.new_zeros((count + 1, table.shape[1]))
    if mode == _SUM:
        y = y.index_add(0, bags, rows)
    elif mode == _MEAN:
        y = y.index_add(0, bags, rows) / sizes.clamp(min=1)[:, None]
    else:
        y = (y - torch.inf).scatter_reduce(0, bags[:, None].expand_as(rows), rows, "amax")
        y = torch.where(sizes[:, None] > 0, y, 0)
    return y[:count].clone(), bags, sizes[:count], bags.new_empty(0)


@composite(aten.embedding_renorm.default)
def _(table: Tensor, ids: Tensor, most: float, p: float) -> Tensor:
    rows = table[ids.flatten()]
    norms = torch.linalg.vector_norm(rows, p, dim=1, keepdim=True)
    return table.index_put(
        [ids.flatten()], torch.where(norms > most, rows * (most / (norms + 1e-7)), rows)
    )


@differentiable(aten._weight_norm_interface.default)
def _(v: Tensor, g: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    norms = torch.norm_except_dim(v, 2, dim)
    return v * (g / norms), norms
