"""PyTorch tensors whose values are not simply their storage, which is all that DLPack exports."""

from __future__ import annotations

import sys
from typing import Any


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")  # Whoever has a tensor has imported it.
    return torch is not None and isinstance(value, torch.Tensor)


def exportable(tensor: Any) -> Any:
    """A tensor whose storage has the values of `tensor`. Raises BufferError if there is none."""
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BufferError(
            f"a {type(tensor).__name__} is a subclass of torch.Tensor whose values are not in a "
            "storage of its own: pass a plain tensor, such as a DTensor's full_tensor()"
        )
    if tensor.is_nested or tensor.layout != torch.strided:
        raise BufferError("it is sparse or nested: pass its to_dense() or to_padded_tensor()")
    if tensor.device.type != "cpu":
        raise BufferError(f"it is on the device {tensor.device}")
    if tensor._is_zerotensor():  # Autograd makes these for gradients that are all zero.
        return torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)
    _check_storage(tensor)
    # A view may owe a negation or a conjugation, and PyTorch will not export a parameter.
    return tensor.detach().resolve_conj().resolve_neg()


def _check_storage(tensor: Any) -> None:
    """Inside vmap a tensor has none, and FSDP shrinks that of a parameter while it is sharded."""
    try:
        held = tensor.untyped_storage().nbytes() // tensor.element_size()
    except RuntimeError:
        held = 0
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((extent - 1) * stride for extent, stride in steps)
    if tensor.numel() and last >= held:
        raise BufferError("its elements are not in a storage of its own")
