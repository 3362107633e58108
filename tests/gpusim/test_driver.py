"""The driver's calls keep to their documented limits, and run work as late as they may."""

import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest

from .calibration.driver import Device, DriverError
from .calibration.runner import run_kernel

NON_BLOCKING = 1
MULTIPROCESSORS, CLOCK_KHZ, MOST_SHARED_BYTES = 16, 13, 97


def increment(target="sm_75", attributes="", version="8.0"):
    return f""".version {version}
        .target {target}
        .address_size 64
        .entry increment(.param .u64 pointer) {attributes} {{
          .reg .b64 address;
          .reg .b32 value;
          ld.param.u64 address, [pointer];
          ld.global.u32 value, [address];
          add.u32 value, value, 1;
          st.global.u32 [address], value;
        }}"""


def launch(device, address, stream=None, grid=(1,), block=(1,)):
    device.launch(device.load(increment(), "increment"), grid, block, [address], stream=stream)


def fails(error):
    return pytest.raises(DriverError, match=f"^CUDA_ERROR_{error}$")


def new_stream(device):
    return device.get(c_void_p, "cuStreamCreate", NON_BLOCKING)


def record(device, stream):
    event = device.get(c_void_p, "cuEventCreate", 0)
    device.call("cuEventRecord", event, stream)
    return event


def pinned(device):
    """An integer that both sides can reach, and its address on the device."""
    pointer = device.get(c_void_p, "cuMemHostAlloc", c_size_t(4), 2)
    number = c_int.from_address(pointer.value)
    number.value = 0
    return number, device.get(c_uint64, "cuMemHostGetDevicePointer_v2", pointer, 0)


def test_it_poses_as_the_devices_named(fresh_library):
    library = fresh_library(devices="sm_75,sm_80,sm_89,sm_90")
    devices = [Device(ordinal, library) for ordinal in range(4)]
    assert [device.architecture for device in devices] == [75, 80, 89, 90]
    assert [device.attribute(MOST_SHARED_BYTES) >> 10 for device in devices] == [64, 163, 99, 227]
    with fails("INVALID_DEVICE"):
        Device(4, library)


def test_settings_change_its_properties(simulate):
    device = simulate(multiprocessors=3, clock_khz=5, driver_version=12040)
    assert (device.attribute(MULTIPROCESSORS), device.attribute(CLOCK_KHZ)) == (3, 5)
    assert device.get(c_int, "cuDriverGetVersion").value == 12040
    with fails("UNSUPPORTED_PTX_VERSION"):
        device.load(increment(version="9.0"), "increment")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        (dict(devices=""), "NO_DEVICE"),
        (dict(devices="sm_91"), "INVALID_VALUE"),
        (dict(seed="one"), "INVALID_VALUE"),
        (dict(mutation="unheard_of"), "INVALID_VALUE"),
    ],
)
def test_it_does_not_start(simulate, settings, error):
    with fails(error):
        simulate(**settings)


@pytest.mark.parametrize(
    ("device", "text", "error"),
    [
        ("sm_80", increment("sm_89"), "NO_BINARY_FOR_GPU"),
        ("sm_89", increment("sm_90a"), "NO_BINARY_FOR_GPU"),
        ("sm_90", "\x7fELF", "INVALID_IMAGE"),
        ("sm_90", increment()[:-1], "INVALID_PTX"),
        ("sm_90", increment().replace(".u64 pointer", ".b8 pointer[32765]"), "INVALID_PTX"),
        ("sm_90", increment().replace("increment", "other"), "NOT_FOUND"),
    ],
    ids=["newer", "specific", "cubin", "cut short", "parameters", "name"],
)
def test_a_module_is_refused(simulate, device, text, error):
    with fails(error):
        simulate(device).load(text, "increment")


@pytest.mark.parametrize(
    ("grid", "block", "attributes"),
    [
        ((0,), (1,), ""),
        ((2**31,), (1,), ""),
        ((1, 65536), (1,), ""),
        ((1,), (0,), ""),
        ((1,), (33, 32), ""),
        ((1,), (1, 1, 65), ""),
        ((1,), (65,), ".maxntid 64"),
        ((1,), (32,), ".reqntid 64"),
    ],
)
def test_a_launch_is_refused_and_the_device_goes_on(simulate, grid, block, attributes):
    device = simulate()
    number, address = pinned(device)
    with fails("INVALID_VALUE"):
        device.launch(
            device.load(increment(attributes=attributes), "increment"), grid, block, [address]
        )
    launch(device, address, block=(1, 1, 1))
    device.synchronize()
    assert number.value == 1


def test_much_shared_memory_needs_opting_in(simulate):
    device = simulate("sm_75")
    function, arguments = device.load(increment(), "increment"), [pinned(device)[1]]
    device.launch(function, (1,), (1,), arguments, 48 << 10)
    with fails("INVALID_VALUE"):
        device.launch(function, (1,), (1,), arguments, (48 << 10) + 1)
    with fails("INVALID_VALUE"):
        device.allow_shared(function, (64 << 10) + 1)
    device.allow_shared(function, 64 << 10)
    device.launch(function, (1,), (1,), arguments, 64 << 10)
    device.synchronize()


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (dict(address=c_uint64(4104)), "address"),
        (dict(shape=(8, 36)), "stride"),
        (dict(strides=[2**40]), "stride"),
        (dict(shape=(0, 64)), "size"),
        (dict(shape=(2**32 + 1, 64)), "size"),
        (dict(box=(257, 32)), "side"),
        (dict(box=(8, 4)), "multiple of 16 bytes"),
        (dict(swizzle=1), "fit the swizzle"),
        (dict(shape=(8,) * 6, box=(8,) * 6), "rank"),
    ],
)
def test_a_tensor_map_is_refused(simulate, capfd, change, rule):
    device = simulate()
    good = dict(address=device.allocate(1024), shape=(8, 64), itemsize=2, box=(8, 32), swizzle=2)
    device.tensor_map(**good)
    with fails("INVALID_VALUE"):
        device.tensor_map(**good | change)
    assert rule in capfd.readouterr().err


def test_each_thread_needs_a_current_context(simulate):
    device = simulate(unfenced_copies=1)

    def calibrate(kernel):
        device.call("cuCtxSetCurrent", device.context)
        return run_kernel(device, kernel)

    with ThreadPoolExecutor(4) as threads:
        with fails("INVALID_CONTEXT"):
            threads.submit(device.allocate, 1).result()
        assert list(threads.map(calibrate, ["mma_f16", "scan", "wgmma_s8"] * 4)) == [None] * 12


def test_memory_runs_out_and_comes_back(simulate, capfd):
    device = simulate(memory=1000, withheld_memory=100)
    first, free, total = device.allocate(600), c_size_t(), c_size_t()
    device.call("cuMemGetInfo_v2", byref(free), byref(total))
    assert (free.value, total.value) == (400, 1000)
    with fails("OUT_OF_MEMORY"):
        device.allocate(301)
    device.free(first)
    assert set(device.download(device.allocate(900), 900, np.uint8)) == {0xFF}
    assert capfd.readouterr().err == ""
    with fails("INVALID_VALUE"):
        device.free(first)


def test_a_copy_keeps_to_its_allocation_and_to_what_was_written(simulate, capfd):
    device = simulate()
    source, target = device.allocate(4), device.upload(np.int32([1]))
    with fails("INVALID_VALUE"):
        device.download(source, 5, np.uint8)
    device.call("cuMemcpyDtoD_v2", target, source, c_size_t(4))
    launch(device, target)
    with fails("LAUNCH_FAILED"):
        device.synchronize()
    assert "uninitialised read" in capfd.readouterr().err


@pytest.mark.parametrize("waits", [False, True])
def test_a_stream_runs_only_if_it_is_waited_for(simulate, waits):
    device = simulate()
    first, second = new_stream(device), new_stream(device)
    number, address = pinned(device)
    launch(device, address, first)
    if waits:
        device.call("cuStreamWaitEvent", second, record(device, first), 0)
    device.call("cuStreamSynchronize", second)
    assert number.value == waits


def test_pinned_memory_is_read_late_and_pageable_memory_at_once(simulate):
    device = simulate()
    stream, out = new_stream(device), device.allocate(8)
    late, early = pinned(device)[0], c_int(0)
    for offset, number in [(0, late), (4, early)]:
        target = c_uint64(out.value + offset)
        device.call("cuMemcpyHtoDAsync_v2", target, byref(number), c_size_t(4), stream)
        number.value = 1
    device.synchronize()
    assert device.download(out, 2, np.int32).tolist() == [1, 0]


@pytest.mark.parametrize("missing", [None, "allocation", "use"])
def test_pooled_memory_lives_in_stream_order(simulate, missing):
    device = simulate()
    owner, user = new_stream(device), new_stream(device)
    properties = (c_int * 22)(1, 0, 1, 0)  # Pinned, on device 0.
    pool = device.get(c_void_p, "cuMemPoolCreate", properties)
    address = device.get(c_uint64, "cuMemAllocFromPoolAsync", c_size_t(4), pool, owner)
    allocated = record(device, owner)
    if missing != "allocation":
        device.call("cuStreamWaitEvent", user, allocated, 0)
    device.call("cuMemsetD8Async", address, 0, c_size_t(4), user)
    if missing != "use":
        device.call("cuStreamWaitEvent", owner, record(device, user), 0)
    device.call("cuMemFreeAsync", address, owner)
    if missing:
        with fails("ILLEGAL_ADDRESS"):
            device.call("cuStreamSynchronize", user)
    else:
        device.call("cuStreamSynchronize", user)


def test_polling_ends_and_events_tell_the_time(simulate):
    device = simulate()
    stream = new_stream(device)
    start = record(device, stream)
    device.call("cuEventSynchronize", start)
    time.sleep(0.02)
    end = record(device, stream)
    with fails("NOT_READY"):
        device.get(c_float, "cuEventElapsedTime_v2", start, end)
    with fails("NOT_READY"):
        device.call("cuEventQuery", end)
    device.call("cuEventQuery", end)
    assert device.get(c_float, "cuEventElapsedTime_v2", start, end).value >= 20
    device.call("cuEventDestroy_v2", end)
    with fails("INVALID_HANDLE"):
        device.call("cuEventQuery", end)


def test_a_device_cannot_reach_anothers_memory(fresh_library):
    library = fresh_library(devices="sm_80,sm_80")
    first = Device(0, library)
    address = first.upload(np.int32([1]))
    second = Device(1, library)
    launch(second, address)
    with fails("ILLEGAL_ADDRESS"):
        second.synchronize()
    first.call("cuCtxSetCurrent", first.context)
    assert first.download(address, 1, np.int32) == 1


@pytest.mark.parametrize("by_file", [False, True])
def test_an_injected_fault_is_sticky(simulate, tmp_path, by_file):
    trigger = tmp_path / "fault"
    device = simulate(fault_file=trigger) if by_file else simulate(fault_launch=2)
    number, address = pinned(device)
    launch(device, address)
    trigger.touch()
    launch(device, address)
    launch(device, address)
    for _ in range(2):
        with fails("ILLEGAL_ADDRESS"):
            device.synchronize()
    assert (number.value, trigger.exists()) == (1, not by_file)
