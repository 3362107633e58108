"""DLPack for NumPy arrays, including the float types that NumPy itself will not exchange.

Those cross as unsigned integers of the same width, with the capsule's type code rewritten.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dtypes import BY_NAME

CPU = (1, 0)  # kDLCPU, device 0.

_UNSIGNED = 1
_CODES = {
    BY_NAME[name].numpy: code
    for name, code in {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12, "f8e8m0": 14}.items()
}
_DTYPES = {(code, 8 * dtype.itemsize): dtype for dtype, code in _CODES.items()}

# Where the DLTensor lies in each kind of capsule. It starts with the pointer to its data.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
_TYPE_OFFSET = 20  # Of its DLDataType, which starts with a code and a count of bits.

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> int:
    """The DLTensor's address. Valid while the capsule is unconsumed."""
    name = _capsule_name(capsule)
    address: int = _capsule_pointer(capsule, name)
    return address + _TENSOR_OFFSETS[name]


def _type_of(capsule: Any) -> ctypes.Array[ctypes.c_uint8]:
    """The capsule's type code and bits, in place."""
    return (ctypes.c_uint8 * 2).from_address(_tensor_in(capsule) + _TYPE_OFFSET)


class _AsUnsigned:
    """Passes a producer's tensor on, as unsigned integers if NumPy would refuse its type."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.dtype: np.dtype[Any] | None = None  # The true type, once it has been replaced.
        self.has_data = True

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options)
        self.has_data = bool(ctypes.c_void_p.from_address(_tensor_in(capsule)))
        fields = _type_of(capsule)
        self.dtype = _DTYPES.get((fields[0], fields[1]))
        if self.dtype is not None:
            fields[0] = _UNSIGNED
        return capsule


def to_array(producer: Any) -> NDArray[Any]:
    """An array that shares the memory of a CPU tensor."""
    source = _AsUnsigned(producer)
    array = np.from_dlpack(source)
    if (
        array.size and not source.has_data
    ):  # NumPy has then allocated memory, and left it as it was.
        raise BufferError(f"the {type(producer).__name__} has no storage of its own")
    return array if source.dtype is None else array.view(source.dtype)


def to_capsule(array: NDArray[Any], **options: Any) -> Any:
    """A capsule that shares the memory of `array`."""
    if array.dtype not in _CODES:
        return array.__dlpack__(**options)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**options)
    _type_of(capsule)[0] = _CODES[array.dtype]
    return capsule
