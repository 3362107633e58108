"""Runs an operator that has no formula on the client's CPU."""

from __future__ import annotations

import warnings
from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._errors import outer_levels
from .._hooks import DEVICE, Operator
from .._lazy.values import Layout
from .._transfers import download, upload
from .arguments import mismatch


class FallbackWarning(UserWarning):
    """An operator ran on the client, so its tensors crossed the network twice."""


FallbackWarning.__module__ = "tilepool.torch"
warned: set[str] = set()


def warn(subject: str, reason: str) -> None:
    if subject not in warned:
        message = f"{subject} runs on the client's CPU, because {reason}"
        warnings.warn(message, FallbackWarning, stacklevel=outer_levels())
        warned.add(subject)  # Not before: a warning that is made an error is one every time.


def fall_back(operator: Operator, reason: str, args: Any, kwargs: dict[str, Any]) -> Any:
    warn(str(operator.overloadpacket).replace(".", "::"), reason)
    copies: dict[int, tuple[Tensor, Tensor]] = {}

    def to_client(argument: Any) -> Any:
        if isinstance(argument, torch.device):
            return torch.device("cpu")
        if not isinstance(argument, Tensor) or argument.is_cpu:
            return argument
        if argument.device != DEVICE:
            raise mismatch(argument)
        if id(argument) not in copies:
            copies[id(argument)] = argument, download(argument)
        return copies[id(argument)][1]

    client_args, client_kwargs = _hooks.tree_map(to_client, (args, kwargs))
    returned = call_with_numbers(operator, client_args, client_kwargs)

    parameters = _hooks.schema_of(operator).arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    for parameter in parameters:
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            for tensor in _hooks.tree_flatten(given.get(parameter.name))[0]:
                if id(tensor) in copies:
                    written = copies[id(tensor)][1]
                    (
                        tensor if tensor.shape == written.shape else tensor.resize_(written.shape)
                    ).copy_(written)
    originals = {id(copy): original for original, copy in copies.values()}

    def to_pool(result: Any) -> Any:
        if not isinstance(result, Tensor):
            return result
        if result.layout != torch.strided or result.is_quantized or result.is_nested:
            raise NotImplementedError(
                f"{operator} gives a tensor that is not dense, and tilepool has none"
            )
        if id(result) in originals:
            return originals[id(result)]
        return upload(result if Layout.of(result).is_dense() else result.contiguous())

    return _hooks.tree_map(to_pool, returned)


def call_with_numbers(operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
    """The dispatcher hands over a wrapped number bare, and only another overload takes it so."""
    kinds = (str(parameter.type) for parameter in _hooks.schema_of(operator).arguments)
    is_bare = any(
        kind == "Tensor" and isinstance(argument, int | float | complex)
        for kind, argument in zip(kinds, args, strict=False)
    )
    return (operator.overloadpacket if is_bare else operator)(*args, **kwargs)
