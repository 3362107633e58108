"""The CUDA driver, real or simulated, through ctypes."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np

MAX_DYNAMIC_SHARED_BYTES = 8
COMPUTE_CAPABILITY = (75, 76)
L2_PROMOTION_128_BYTES = 2
MAP_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}  # Unsigned integers, by size: TMA only moves the bits.


class DriverError(Exception):
    """Its message is the result's name."""


class Device:
    """A device whose primary context is current in the thread that made this."""

    def __init__(self, ordinal=0, library="libcuda.so.1"):
        self.library = ctypes.CDLL(str(library))
        self.call("cuInit", 0)
        self.handle = self.get(c_int, "cuDeviceGet", ordinal)
        self.context = self.get(c_void_p, "cuDevicePrimaryCtxRetain", self.handle)
        self.call("cuCtxSetCurrent", self.context)
        major, minor = map(self.attribute, COMPUTE_CAPABILITY)
        self.architecture = 10 * major + minor

    def call(self, function, *arguments):
        if result := getattr(self.library, function)(*arguments):
            name = c_char_p()
            self.library.cuGetErrorName(result, byref(name))
            raise DriverError(name.value.decode() if name.value else f"error {result}")

    def get(self, kind, function, *arguments):
        """Calls a function whose first argument receives a `kind`."""
        value = kind()
        self.call(function, byref(value), *arguments)
        return value

    def attribute(self, number):
        return self.get(c_int, "cuDeviceGetAttribute", number, self.handle).value

    def allocate(self, size):
        return self.get(c_uint64, "cuMemAlloc_v2", c_size_t(size))

    def free(self, address):
        self.call("cuMemFree_v2", address)

    def upload(self, array):
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        self.call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return address

    def download(self, address, shape, dtype):
        array = np.empty(shape, dtype)
        self.call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
        return array

    def load(self, ptx, entry):
        module = self.get(c_void_p, "cuModuleLoadData", ptx.encode())
        return self.get(c_void_p, "cuModuleGetFunction", module, entry.encode())

    def allow_shared(self, function, size):
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, size)

    def launch(self, function, grid, block, arguments=(), shared_bytes=0, stream=None):
        """The arguments are ctypes objects, and the grid and block tuples of up to three."""
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        extents = [*grid, 1, 1][:3] + [*block, 1, 1][:3]
        self.call("cuLaunchKernel", function, *extents, shared_bytes, stream, pointers, None)

    def synchronize(self):
        self.call("cuCtxSynchronize")

    def tensor_map(self, address, shape, itemsize, box, swizzle=0, strides=None):
        """Everything is outermost first, and `strides`, in bytes, leaves out the innermost."""
        rank = len(shape)
        if strides is None:
            strides = [itemsize * int(np.prod(shape[i:])) for i in range(1, rank)]
        room = (ctypes.c_char * 192)()
        result = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 64)
        self.call(
            "cuTensorMapEncodeTiled",
            result,
            MAP_TYPES[itemsize],
            rank,
            address,
            (c_uint64 * rank)(*reversed(shape)),
            (c_uint64 * rank)(*reversed(strides)),
            (c_uint32 * rank)(*reversed(box)),
            (c_uint32 * rank)(*[1] * rank),
            0,
            swizzle,
            L2_PROMOTION_128_BYTES,
            0,
        )
        return result
