"""Which kernel each operator has. The first of these that applies is taken:

1. one from the tables in `_operators`;
2. for an in-place or `out=` operator, its functional form;
3. PyTorch's own kernel, if it only calls other operators;
4. PyTorch's decomposition;
5. the client's CPU.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _hooks
from .._hooks import Kernel, Operator
from .._lazy.seeds import SEEDS
from .._lazy.stream import STREAM
from .._types import Unsupported
from .composite import Composite
from .fallback import fall_back
from .formula import Formula, on_meta
from .variants import functional_form, variant_of

_F = TypeVar("_F", bound=Kernel)

_tables: dict[Operator, Kernel] = {}
_above_autograd: dict[Operator, Kernel] = {}


def _entering(
    operators: tuple[Any, ...], make: Callable[[Operator, Any], Kernel]
) -> Callable[[_F], _F]:
    """A packet, such as `aten.add`, stands for its plain, functional overloads."""

    def enter(function: _F) -> _F:
        for each in operators:
            for operator in _hooks.overloads(each):
                is_derived = _hooks.has_kernel(operator, "CompositeImplicitAutograd") or any(
                    parameter.is_out for parameter in _hooks.schema_of(operator).arguments
                )
                if operator is each or not is_derived:
                    _tables[operator] = make(operator, function)
        return function

    return enter


def formula(
    *operators: Any,
    infer: Callable[[Operator], Kernel] = on_meta,
    is_product: bool = False,
) -> Callable[[_F], _F]:
    """Declares a lowering. See `Formula`."""
    return _entering(
        operators, lambda op, lower: Formula(_name_of(op), lower, infer(op), is_product)
    )


def composite(*operators: Any) -> Callable[[_F], _F]:
    """Declares a function that calls other operators. See `Composite`."""
    return _entering(operators, lambda op, function: Composite(_name_of(op), function))


def direct(*operators: Any, above_autograd: bool = False) -> Callable[[_F], _F]:
    """Declares a function that runs at every call."""

    def make(operator: Operator, function: Kernel) -> Kernel:
        if above_autograd:
            _above_autograd[operator] = function
        return function

    return _entering(operators, make)


def differentiable(*operators: Any) -> Callable[[_F], _F]:
    """Declares a composite that autograd sees through, so that it needs no gradient of its own."""

    def make(operator: Operator, function: Kernel) -> Kernel:
        _above_autograd[operator] = function
        return Composite(_name_of(operator), function)

    return _entering(operators, make)


def decomposed(*operators: Any) -> None:
    """Prefers PyTorch's decompositions to its kernels, which would lead to a fall-back."""
    for operator in _hooks.overloads(*operators):
        if operator in _hooks.decompositions:
            composite(operator)(_hooks.decompositions[operator])


def _name_of(operator: Operator) -> str:
    return str(operator.overloadpacket).replace(".", "::")


def _is_written_for_each_device(operator: Operator) -> bool:
    return _hooks.has_kernel(operator, "CPU") or not (
        _hooks.has_kernel(operator, "CompositeExplicitAutograd")
        or _hooks.has_kernel(operator, "CompositeImplicitAutograd")
    )


def _unguarded(operator: Operator) -> Kernel | None:
    if operator in _tables:
        return _tables[operator]
    functional = functional_form(operator)
    is_basic = functional and (functional in _tables or _is_written_for_each_device(functional))
    if is_basic and (compute := _unguarded(functional)):
        return variant_of(operator, functional, compute)
    if decomposition := _hooks.decompositions.get(operator):
        return Composite(_name_of(operator), decomposition)
    return None


@functools.cache
def kernel_for(operator: Operator) -> Kernel:
    unguarded = _unguarded(operator)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if unguarded is None:
            return fall_back(operator, "it has no formula", args, kwargs)
        try:
            return unguarded(*args, **kwargs)
        except Unsupported as gap:
            reason = str(gap)
        return fall_back(operator, reason, args, kwargs)

    def seeded(*args: Any, generator: Any = None, **kwargs: Any) -> Any:
        if generator is None:
            return kernel(*args, **kwargs)
        with STREAM.lock, SEEDS.following(generator):
            STREAM.epoch += 1
            return kernel(*args, **kwargs)

    parameters = _hooks.schema_of(operator).arguments
    takes_generator = any(each.name == "generator" and each.kwarg_only for each in parameters)
    return seeded if unguarded and takes_generator else kernel


def _late(operator: Operator) -> Kernel:
    """Finding every kernel would slow the import."""
    found: list[Kernel] = []

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if not found:
            found.append(kernel_for(operator))
        return found[0](*args, **kwargs)

    return kernel


def install() -> None:
    # With no kernel, these would arrive as an `empty` and an `out=` form.
    structured = _hooks.operators_with("CompositeExplicitAutogradNonFunctional")
    for operator in {each for each in structured if _hooks.has_kernel(each, "CPU")} - {*_tables}:
        _hooks.register(operator, _late(operator))
    for operator in _tables:
        _hooks.register(operator, _tables[operator] if operator.is_view else kernel_for(operator))
    for operator, function in _above_autograd.items():
        _hooks.register(operator, function, _hooks.AUTOGRAD_KEY)
    _hooks.register_fallback(
        lambda operator, /, *args, **kwargs: kernel_for(operator)(*args, **kwargs)
    )
