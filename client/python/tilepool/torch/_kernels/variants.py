"""In-place and `out=` operators, as their functional ones and a write."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .. import _hooks
from .._hooks import Kernel, Operator, aten
from .writes import assign

_FACTORY_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def functional_form(operator: Operator) -> Operator | None:
    """Of an operator that writes its first argument alone, or its `out`s alone."""
    parameters = _hooks.schema_of(operator).arguments
    written = [each for each in parameters if each.alias_info and each.alias_info.is_write]
    name = operator.overloadpacket.__name__
    if not written or operator.namespace != "aten" or torch.Tag.inplace_view in operator.tags:
        return None
    if all(each.is_out for each in written):
        names = [name]
    elif len(written) == 1 and written[0].name == parameters[0].name:
        stem = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
        names = [f"{stem}_functional", stem]
    else:
        return None
    packets = [getattr(aten, each) for each in names if hasattr(aten, each)]
    for candidate in _hooks.overloads(*packets):
        is_pure = not _hooks.schema_of(candidate).is_mutable
        if is_pure and _signature(candidate) == _signature(operator):
            return candidate
    return None


def _signature(operator: Operator) -> list[str]:
    parameters = _hooks.schema_of(operator).arguments
    own = (each for each in parameters if not each.is_out)
    return [
        str(each.type) for each in own if not (each.kwarg_only and each.name in _FACTORY_OPTIONS)
    ]


def variant_of(operator: Operator, functional: Operator, compute: Kernel) -> Kernel:
    outs = [each.name for each in _hooks.schema_of(operator).arguments if each.is_out]
    options = {each.name for each in _hooks.schema_of(functional).arguments if each.kwarg_only}

    def in_place(target: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result = compute(target, *args, **kwargs)
        if result.shape != target.shape:
            raise RuntimeError(
                f"output with shape {list(target.shape)} doesn't match the broadcast shape "
                f"{list(result.shape)}"
            )
        return _deliver(result, target)

    def into(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in outs]
        if "dtype" in options and kwargs.get("dtype") is None:
            kwargs["dtype"] = targets[0].dtype
        if "device" in options:
            kwargs["device"] = _hooks.DEVICE
        results = compute(*args, **kwargs)
        for result, target in zip(results if len(outs) > 1 else [results], targets, strict=True):
            _deliver(
                result, target if target.shape == result.shape else target.resize_(result.shape)
            )
        return tuple(targets) if len(outs) > 1 else targets[0]

    return into if outs else in_place


def _deliver(result: Tensor, target: Tensor) -> Tensor:
    if result.dtype is not target.dtype and not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    return assign(target, result)
