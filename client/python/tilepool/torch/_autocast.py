"""`torch.autocast("tilepool")`, which casts as CUDA's does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _hooks
from ._hooks import AUTOCAST_KEY, NAME, Kernel, Operator, aten

_NARROW = """
    _convolution _thnn_fused_gru_cell _thnn_fused_lstm_cell addbmm addmm addmv addr baddbmm bmm
    chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d
    convolution einsum gru_cell linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv prelu
    rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention"""
_FLOAT32 = """
    _upsample_bicubic2d_aa _upsample_bilinear2d_aa acos asin binary_cross_entropy
    binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity
    cross_entropy_loss cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss
    huber_loss kl_div l1_loss layer_norm linalg_matrix_norm linalg_vector_norm log log10 log1p
    log2 log_softmax logsumexp margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss native_layer_norm nll_loss nll_loss2d norm pdist poisson_nll_loss pow
    prod reciprocal renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softplus sum tan
    triplet_margin_loss upsample_bicubic2d upsample_bilinear2d upsample_linear1d
    upsample_trilinear3d"""
_WIDEST = (
    "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"
)


def _is_eligible(argument: Any) -> bool:
    return (
        isinstance(argument, Tensor)
        and argument.dtype in (torch.float32, torch.bfloat16, torch.float16)
        and argument.device.type == NAME
    )


def _cast(argument: Any, dtype: torch.dtype) -> Any:
    if isinstance(argument, list):
        return [_cast(each, dtype) for each in argument]
    return argument.to(dtype) if _is_eligible(argument) else argument


def _widest(args: tuple[Any, ...]) -> torch.dtype:
    dtypes = {each.dtype for each in args if _is_eligible(each)}
    return dtypes.pop() if len(dtypes) == 1 else torch.float32


def _casting(operator: Operator, dtype_for: Callable[[tuple[Any, ...]], torch.dtype]) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        dtype = dtype_for(args)
        with _hooks.without_autocast():
            return operator(*_cast(list(args), dtype), **kwargs)

    return kernel


def install() -> None:
    _hooks.register_fallthrough(AUTOCAST_KEY)
    rules: dict[str, Callable[[tuple[Any, ...]], torch.dtype]] = {
        _NARROW: lambda _: torch.get_autocast_dtype(NAME),
        _FLOAT32: lambda _: torch.float32,
        _WIDEST: _widest,
    }
    for names, dtype_for in rules.items():
        for operator in _hooks.overloads(*(getattr(aten, name) for name in names.split())):
            if not _hooks.schema_of(operator).is_mutable:
                _hooks.register(operator, _casting(operator, dtype_for), AUTOCAST_KEY)
