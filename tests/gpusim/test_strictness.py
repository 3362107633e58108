"""Each kernel of testdata/hazards.cu runs cleanly as it should be, and each mistake is found."""

import re
from ctypes import c_int32

import numpy as np
import pytest

from .calibration.driver import DriverError
from .nvrtc import ptx_of

T = np.arange(128)
ROW, COLUMN = T % 32 // 4, T % 4 * 2 + 1
SEEDS = range(4)


def pipeline_result():
    blocks = np.arange(6 * 576, dtype=np.int32).view(np.uint8).reshape(6, 9, 2, 8, 16)
    rows = blocks.transpose(1, 3, 0, 2, 4).reshape(72, -1)
    product = rows[:64].astype(np.int8).astype(int) @ rows[64:].T
    return product[T // 32 * 16 + ROW, COLUMN]


# The threads of each kernel, and its result.
KERNELS = {
    "bounds": (64, T[:64]),
    "exchange": (64, T[:64] ^ 33),
    "named": (96, T[:32]),
    "copies": (64, np.where(T == 0, 0, 511 - 4 * T)[:64] + 512 + T[:64]),
    "ring": (96, 8 * T[:64] + 64 * 28),
    "store": (64, T[:64]),
    "product": (128, -16 * ((200 + ROW) * COLUMN + (201 + ROW) * (COLUMN + 1))),
    "fragments": (128, np.full(128, 2 * 32 * 2)),
    "pipeline": (384, pipeline_result()),
    "diverge": (32, T[:32] ^ 1),
    "relay": (64, T[:64]),
    "lanes": (64, T[:32]),
    "blocks": (32, T[:33]),
    "pair": (32, T[:64]),
}
GRIDS = {"blocks": 2, "pair": 2}

# A read that comes too soon is of what was never written, unless the writer happens to run first.
TOO_SOON = "(race: reads|uninitialised read)"
MISTAKES = [
    ("bounds", 1, "ILLEGAL_ADDRESS", "out of bounds .* offset 16384 .* 16384 bytes.*thread 63"),
    ("bounds", 2, "MISALIGNED_ADDRESS", "misaligned.*ld.global"),
    ("bounds", 3, "MISALIGNED_ADDRESS", "misaligned: 4 bytes of shared"),
    ("bounds", 4, "ILLEGAL_ADDRESS", "out of bounds: 4 bytes of shared"),
    ("bounds", 5, "ILLEGAL_ADDRESS", "out of bounds.*local memory"),
    ("bounds", 6, "LAUNCH_FAILED", "uninitialised read: 4 bytes of global"),
    ("bounds", 7, "LAUNCH_FAILED", "uninitialised read: 4 bytes of shared.*thread 5"),
    ("bounds", 8, "LAUNCH_FAILED", "uninitialised read.*(atom|red)"),
    ("bounds", 9, "LAUNCH_FAILED", "the kernel traps"),
    ("exchange", 1, "LAUNCH_FAILED", TOO_SOON),
    ("exchange", 2, "LAUNCH_FAILED", "race: (writes .* read|reads .* wrote) at PTX line"),
    ("exchange", 3, "LAUNCH_FAILED", "race: reads .* thread (1|33) wrote"),
    ("exchange", 4, "LAUNCH_FAILED", "race: writes .* wrote at PTX line"),
    ("named", 1, "LAUNCH_FAILED", TOO_SOON),
    ("named", 2, "LAUNCH_TIMEOUT", "deadlock.*warp 1"),
    ("named", 3, "LAUNCH_FAILED", f"{TOO_SOON}.*thread 64"),
    ("copies", 1, "LAUNCH_FAILED", "race: reads .* no wait for the copy"),
    ("copies", 2, "LAUNCH_FAILED", "race: reads .* no wait for the copy"),
    ("copies", 3, "LAUNCH_FAILED", TOO_SOON),
    ("copies", 4, "LAUNCH_FAILED", "race: reads .* no wait for the copy"),
    ("ring", 1, "LAUNCH_FAILED", "(race: writes|an mbarrier has more arrivals)"),
    ("ring", 2, "LAUNCH_FAILED", TOO_SOON),
    ("ring", 3, "LAUNCH_FAILED", "race: writes .* thread (1|33) read"),
    ("ring", 4, "LAUNCH_TIMEOUT", "deadlock"),
    ("ring", 5, "LAUNCH_FAILED", "(race: reads|uninitialised mbarrier)"),
    ("store", 1, "LAUNCH_FAILED", "missing fence.proxy.async"),
    ("store", 2, "LAUNCH_FAILED", "missing fence.proxy.async"),
    ("store", 3, "LAUNCH_FAILED", "race: writes .* no wait for the operation"),
    ("store", 4, "LAUNCH_FAILED", "race: the block exits with no wait"),
    ("store", 5, "LAUNCH_FAILED", "missing fence.proxy.async.* thread 32 wrote"),
    ("product", 1, "LAUNCH_FAILED", "missing fence.proxy.async"),
    ("product", 2, "LAUNCH_FAILED", "missing wgmma.fence"),
    ("product", 3, "LAUNCH_FAILED", "race: uses an accumulator"),
    ("product", 4, "LAUNCH_FAILED", "race: writes .* no wait for the operation"),
    ("product", 5, "LAUNCH_FAILED", "race: uses an accumulator .*mov.b32"),
    ("fragments", 1, "LAUNCH_FAILED", "race: uses a register of A .*mov.b32"),
    ("fragments", 2, "LAUNCH_FAILED", "race: uses an accumulator .*mov.b32"),
    ("pipeline", 1, "LAUNCH_FAILED", "race: writes .*thread 256"),
    ("pipeline", 2, "LAUNCH_TIMEOUT", "deadlock"),
    ("pipeline", 3, "LAUNCH_FAILED", "setmaxnreg goes the wrong way, from 168 registers to 176"),
    ("relay", 1, "LAUNCH_FAILED", "missing fence.proxy.async"),
    ("lanes", 1, "LAUNCH_FAILED", "race: reads .*thread 33"),
    ("blocks", 1, "LAUNCH_FAILED", "race: writes global memory that another block wrote"),
    ("blocks", 2, "LAUNCH_FAILED", "race: (reads .* block wrote|writes .* block read)"),
    ("pair", 1, "LAUNCH_FAILED", "race: reads shared memory"),
    ("pair", 2, "LAUNCH_FAILED", "race: uses the shared memory of a block that has exited"),
    ("diverge", 1, "ILLEGAL_INSTRUCTION", "only lanes 0xffff"),
    ("diverge", 2, "ILLEGAL_INSTRUCTION", "a lane is not in its own member mask"),
]


def run(device, kernel, bug):
    threads, expected = KERNELS[kernel]
    out = device.allocate(512)
    arguments = [out, device.upload(np.arange(4096, dtype=np.int32)), c_int32(bug)]
    function = device.load(ptx_of("hazards.cu"), kernel)
    device.launch(function, (GRIDS.get(kernel, 1),), (threads,), arguments, 8192)
    return device.download(out, expected.shape, np.int32)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_right_kernel_has_no_finding(simulate, capfd, kernel):
    for seed in SEEDS:
        np.testing.assert_array_equal(run(simulate(seed=seed), kernel, 0), KERNELS[kernel][1])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("kernel", "bug", "error", "finding"), MISTAKES)
def test_a_mistake_is_one_line_and_a_sticky_error(simulate, capfd, kernel, bug, error, finding):
    for seed in SEEDS:
        device = simulate(seed=seed)
        with pytest.raises(DriverError, match=error):
            run(device, kernel, bug)
        with pytest.raises(DriverError, match=error):
            device.allocate(1)
        (line,) = capfd.readouterr().err.splitlines()
        assert re.match(f"gpusim: {finding}", line)
        assert re.search(rf"\[{kernel}, PTX line \d+, \S+, block \(\d, 0, 0\), thread \d+\]$", line)


@pytest.mark.parametrize(
    ("target", "statement", "finding"),
    [
        ("sm_90a", "frobnicate.b32 r, r", "unknown instruction"),
        ("sm_90a", "add.wobbly.s32 r, r, r", "unknown instruction"),
        ("sm_90a", "add.s32 r, r, r, r", "unknown instruction"),
        ("sm_90a", "add.s32 r, r", "too few operands"),
        ("sm_90a", "add.s64 r, r, r", "register of 32 bits where it takes 64"),
        ("sm_90a", "mov.u32 r, %clusterid.x", "unknown register"),
        ("sm_90a", "{ inner: } bra inner", "unknown label"),
        ("sm_75", "cp.async.commit_group", "needs sm_80"),
        ("sm_80", "cvt.rn.satfinite.e4m3x2.f32 r, r, r", "needs sm_89"),
        ("sm_89", "cp.async.bulk.commit_group", "needs sm_90"),
        ("sm_90", "wgmma.fence.sync.aligned", "needs the target sm_90a"),
        ("sm_90a", "mma.sync.aligned.row.col.block_scale r", "needs the target sm_120a"),
    ],
)
def test_what_is_unknown_is_refused(simulate, capfd, target, statement, finding):
    ptx = f".version 8.0\n.target {target}\n.entry f() {{ .reg .b32 r;\n{statement}; }}"
    with pytest.raises(DriverError, match="INVALID_PTX"):
        simulate().load(ptx, "f")
    assert re.fullmatch(f"gpusim: .* PTX line 4: .*{finding}.*\n", capfd.readouterr().err)
