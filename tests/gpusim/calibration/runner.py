"""Runs the calibration kernels on a device, real or simulated, with only ctypes and NumPy."""

import json
import os
import re
from ctypes import c_int32, c_int64, c_size_t, c_uint64
from pathlib import Path

import numpy as np

from . import cases
from .driver import Device, DriverError
from .formats import decode, encode, rounded

FOLDER = Path(__file__).parent / "ptx"
KERNELS = {kernel["name"]: kernel for kernel in json.loads((FOLDER / "index.json").read_text())}


def lenient_device():
    """The first device. Triton has no proxy fence after cp.async, so the simulator must not ask."""
    os.environ["GPUSIM_UNFENCED_COPIES"] = "1"
    return Device()


def kernels_for(architecture):
    """The names of those that a device can run. PTX for sm_90 or sm_120 runs nowhere else."""
    return [
        name
        for name, kernel in KERNELS.items()
        if kernel["architecture"] == architecture or kernel["architecture"] < min(architecture, 90)
    ]


def element_type(argument_type):
    return re.fullmatch(r"(?:\*|tensordesc<|tensormap<)(\w+).*", argument_type)[1]


def place(device, argument, kind):
    """Gives an input or an output device memory. Returns that, and an array of its form."""
    if not isinstance(argument, cases.Output):
        array = encode(argument, kind)
        return device.upload(array), array
    array = encode(argument.expected, kind)
    address = device.allocate(array.nbytes)
    if argument.zeroed:
        device.call("cuMemsetD8_v2", address, 0, c_size_t(array.nbytes))
    return address, array


def descriptor(device, address, array, box, swizzle):
    """Triton passes a matrix's descriptor as a map, two sizes and two strides."""
    rows, columns = array.shape
    tensor_map = device.tensor_map(address, array.shape, array.itemsize, box, swizzle)
    return [tensor_map, c_int32(rows), c_int32(columns), c_int64(columns), c_int64(1)]


def mismatch(actual, output, kind):
    """Says how a result is wrong, if it is. NaN is never right."""
    expected = rounded(output.expected, kind).astype(float)
    right = abs(decode(actual, kind) - expected) <= output.tolerance * (1 + abs(expected))
    return None if right.all() else f"{right.size - right.sum()} of {right.size} values are wrong"


def run_kernel(device, name, **options):
    """Returns None if the kernel gives NumPy's answer, or else what went wrong.

    A matmul takes `size=(m, n, k)`, all multiples of 16.
    """
    kernel = KERNELS[name]
    make_case = getattr(cases, kernel["entry"])
    case = make_case(np.random.default_rng(0), **kernel["constants"], **options)
    return run_case(device, (FOLDER / f"{name}.ptx").read_text(), kernel, case)


def run_case(device, ptx, kernel, case):
    """The same, for any kernel that generate.py's `build` has described."""
    maps = iter(kernel["maps"])
    arguments, buffers, problems = [], [], []
    try:
        for argument, argument_type in zip(case.arguments, kernel["types"], strict=True):
            if isinstance(argument, int):
                arguments.append(c_int32(argument))
                continue
            address, array = place(device, argument, element_type(argument_type))
            buffers.append((address, array, argument, element_type(argument_type)))
            if argument_type.startswith("*"):
                arguments.append(address)
            else:
                parts = descriptor(device, address, array, **next(maps))
                arguments += parts[:1] if argument_type.startswith("tensormap") else parts
        arguments += [c_uint64(0), c_uint64(0)]  # Triton's scratch, which these do not use.
        function = device.load(ptx, kernel["entry"])
        device.allow_shared(function, kernel["shared_bytes"])
        device.launch(function, case.grid, (kernel["threads"],), arguments, kernel["shared_bytes"])
        device.synchronize()
        for address, array, argument, kind in buffers:
            if isinstance(argument, cases.Output):
                actual = device.download(address, array.shape, array.dtype)
                problems.append(mismatch(actual, argument, kind))
            device.free(address)
    except DriverError as error:
        return str(error)
    return "; ".join(filter(None, problems)) or None


def run_all(device):
    """Maps the name of each kernel that the device can run to what run_kernel says of it."""
    return {name: run_kernel(device, name) for name in kernels_for(device.architecture)}
