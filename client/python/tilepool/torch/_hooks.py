"""The private hooks of PyTorch that the device rests on.

The device is PyTorch's `PrivateUse1`, renamed. Its tensors are plain ones, whose storage has a size
and an address but no memory: the bytes are on the server.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, UntypedStorage
from torch._decomp import decomposition_table
from torch._dynamo.backends import registry
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._ops import OpOverload as Operator
from torch.utils import _pytree, backend_registration

__all__ = ["Operator"]

NAME = "tilepool"
KEY, AUTOGRAD_KEY, AUTOCAST_KEY = "PrivateUse1", "AutogradPrivateUse1", "AutocastPrivateUse1"
DEVICE = torch._C._acc.create_empty_tensor((0,), torch.uint8).device

Kernel = Callable[..., Any]
_F = TypeVar("_F", bound=Kernel)

aten = torch.ops.aten
decompositions: dict[Operator, Kernel] = decomposition_table
tree_map, tree_flatten, tree_unflatten = (
    _pytree.tree_map,
    _pytree.tree_flatten,
    _pytree.tree_unflatten,
)

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
_create_tensor = torch._C._acc.create_empty_tensor
_create_storage = torch._C._construct_storage_from_data_pointer
_ATEN = torch.library.Library("aten", "IMPL")
_OURS = torch.library.Library(NAME, "DEF")
_ALL_OPERATORS = torch.library.Library("_", "IMPL")

# ---- Tensors ----


def on_cpu(operator: Operator) -> Kernel:
    """The CPU's kernel, for operators such as views that touch no element."""
    return functools.partial(operator._handle.redispatch_boxed, _CPU)


point_at = on_cpu(aten.set_.source_Storage_storage_offset)
_next_address = 1 << 56  # No process has memory there.
_address_lock = threading.RLock()


def new_storage(nbytes: int) -> UntypedStorage:
    """Libraries find shared weights by their addresses, so no two storages overlap."""
    global _next_address  # noqa: PLW0603
    with _address_lock:
        address = _next_address
        _next_address += (nbytes | 255) + 1
    return _create_storage(address, DEVICE, nbytes)


def new_tensor(
    storage: UntypedStorage,
    dtype: torch.dtype,
    shape: Sequence[int],
    strides: Sequence[int],
    offset: int = 0,
) -> Tensor:
    return point_at(_create_tensor((0,), dtype), storage, offset, shape, strides)


def broadcast(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    return tuple(torch._C._infer_size(torch.Size(a), torch.Size(b)))


def version_of(tensor: Tensor) -> int:
    """How often it has been written. A tensor from inference mode does not count."""
    return 0 if tensor.is_inference() else int(tensor._version)


def copy_lazy_signs(source: Tensor, target: Tensor) -> None:
    """A view may owe a negation or a conjugation."""
    torch._C._set_conj(target, source.is_conj())
    torch._C._set_neg(target, source.is_neg())


# ---- The dispatcher ----


def register_device(module: Any) -> None:
    backend_registration._setup_privateuseone_for_python_backend(NAME, backend_module=module)


def register(operator: Operator, kernel: Kernel, key: str = KEY) -> None:
    _ATEN.impl(operator, untraced(kernel), key)


def define(schema: str, kernel: Kernel, shapes: Kernel) -> Operator:
    """An operator of our own. `shapes` makes its results from tensors that have no elements."""
    name = _OURS.define(schema)
    _OURS.impl(name, untraced(kernel), KEY)
    _OURS.impl(name, shapes, "Meta")
    _OURS.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return getattr(getattr(torch.ops, NAME), name).default


def register_fallback(kernel: Kernel, key: str = KEY) -> None:
    """For each operator with no kernel of its own, which it is given first."""
    _ALL_OPERATORS.fallback(untraced(kernel), key)


def register_fallthrough(key: str) -> None:
    _ALL_OPERATORS.fallback(torch.library.fallthrough_kernel, key)


def schema_of(operator: Operator) -> Any:
    return operator._schema


def has_kernel(operator: Operator, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key))


def overloads(*operators: Any) -> Iterator[Operator]:
    """Each that is named, or that the dispatcher knows of a packet such as `aten.add`."""
    for each in operators:
        if isinstance(each, Operator):
            yield each
        else:
            found = (getattr(each, name) for name in each.overloads())
            yield from (one for one in found if torch._C._dispatch_has_kernel(one.name()))


def operators_with(key: str) -> Iterator[Operator]:
    for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if namespace == "aten":
            yield getattr(getattr(aten, packet), overload or "default")


def without_autocast() -> contextlib.AbstractContextManager[None]:
    guard: contextlib.AbstractContextManager[None] = torch._C._ExcludeDispatchKeyGuard(_AUTOCAST)
    return guard


# ---- torch.compile ----


def untraced(function: _F) -> _F:
    """Dynamo would otherwise trace it, and all that it calls, when it runs at a graph break.

    Unlike `torch.compiler.disable`, this adds nothing to a call.
    """
    for each in (function, type(function).__call__):
        if hasattr(each, "__code__"):
            strategy = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
            torch._C._dynamo.eval_frame.set_code_exec_strategy(each.__code__, strategy)
    return function


def register_backend(backend: Kernel) -> None:
    registry.register_backend(backend, name=NAME)


def compile_with(compiler: Kernel, graph: Any, examples: Sequence[Any]) -> Kernel:
    """Has `compiler` turn each of the forward and backward graphs, in ATen, into a function."""
    backend = aot_autograd(
        fw_compiler=lambda module, _: make_boxed_func(compiler(module)),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    compiled: Kernel = backend(graph, examples)
    return compiled
