"""The kernels of testdata/features.cu, and the counts."""

import json
from ctypes import c_int32

import numpy as np
import pytest

from .calibration.runner import run_kernel
from .nvrtc import ptx_of


def launch(device, name, blocks, threads, *arguments):
    device.launch(device.load(ptx_of("features.cu"), name), (blocks,), (threads,), arguments)
    device.synchronize()


def counts_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_lanes_exchange_vote_and_meet_again(simulate):
    device = simulate()
    out = device.allocate(64 * 10 * 4)
    launch(device, "lanes", 1, 64, out)
    warp, lane = np.divmod(np.arange(64), 32)
    expected = np.broadcast_arrays(
        np.where(lane % 8 < 5, lane + 3, lane),
        np.where(lane % 16 >= 2, lane - 2, lane),
        lane // 4 * 4 + 1,
        0x49249249,
        1 + warp,
        -28,
        13,
        2,
        np.where(lane < 16, lane ^ 1, -1),
        -1,
    )
    np.testing.assert_array_equal(device.download(out, (64, 10), np.int32).T, expected)


def test_a_call_reads_every_state_space(simulate):
    device = simulate()
    out, values = device.allocate(128), device.upload(np.arange(100, 108, dtype=np.int32))
    launch(device, "calls", 1, 32, out, values, (c_int32 * 8000)(*range(8000)))
    expected = []
    for thread in range(32):
        added = [100, 200, 300, 7990][thread % 4] + np.arange(thread // 4 + 1)
        extras = [0, 1, -4, 9][thread % 4] + [10, 20, 30][thread % 3]
        expected.append(added.sum() + added[-1].astype(np.int8) + extras)
    assert device.download(out, 32, np.int32).tolist() == expected


def test_compare_and_swap_may_fill_fresh_memory(simulate):
    device = simulate()
    out = device.allocate(44)
    launch(device, "nibbles", 4, 20, out)
    packed = device.download(out, 44, np.uint8)
    nibbles = np.stack([packed & 15, packed >> 4], 1).ravel()
    assert nibbles.tolist() == [at % 13 for at in range(80)] + [15] * 8


def test_atomics_add_up(simulate):
    device = simulate()
    types = [np.float32, np.float64, np.int32]
    totals = [device.upload(np.zeros(1, dtype)) for dtype in types]
    launch(device, "sums", 3, 70, *totals)
    results = [device.download(at, 1, dtype)[0] for at, dtype in zip(totals, types, strict=True)]
    assert results == [105, 3 * sum(range(70)), 69]


def test_a_box_of_five_dimensions_is_clipped_on_both_sides(simulate):
    device = simulate()
    source = np.random.default_rng(0).integers(1, 256, (3, 2, 4, 3, 48), np.uint8)
    box, shape = (2, 2, 2, 3, 64), (2, 2, 2, 2, 40)
    out = device.upload(np.full((2, 2, 2, 2, 48), 77, np.uint8))
    maps = [
        device.tensor_map(device.upload(source), source.shape, 1, box, swizzle=0),
        device.tensor_map(out, shape, 1, box, strides=(384, 192, 96, 48)),
    ]
    launch(device, "box", 1, 1, *maps, c_int32(np.prod(box)))
    expected = np.zeros((2, 2, 2, 2, 48), np.uint8)
    expected[0, :, :, 1, :32] = source[2, :, 1:3, 0, 16:]
    expected[..., 40:] = 77
    np.testing.assert_array_equal(device.download(out, expected.shape, np.uint8), expected)


def test_the_seed_orders_blocks_and_warps(simulate):
    def times(seed):
        device = simulate(seed=seed)
        out = device.allocate(7 * 4 * 4)
        launch(device, "order", 7, 128, device.upload(np.int32([0])), out)
        return device.download(out, (7, 4), np.int32)

    first, again, other = times(1), times(1), times(2)
    assert sorted(first.ravel()) == list(range(28))
    assert (first == again).all()
    assert (first // 4 != other // 4).any()
    assert (first % 4 != other % 4).any()


@pytest.mark.parametrize(
    ("stride", "sectors", "conflicts"), [(1, 4, 0), (2, 8, 1), (3, 12, 0), (32, 32, 31)]
)
def test_strides_cost_sectors_and_conflicts(simulate, tmp_path, stride, sectors, conflicts):
    device = simulate(counts=tmp_path / "counts")
    values = device.upload(np.zeros(1024, np.float32))
    launch(device, "strided", 2, 32, device.allocate(128), values, c_int32(stride), c_int32(stride))
    (counts,) = counts_in(tmp_path / "counts")
    assert (counts["entry"], counts["grid"], counts["block"]) == ("strided", [2, 1, 1], [32, 1, 1])
    assert counts["loads"] == dict(sectors=2 * sectors, bytes=2 * 128)
    assert counts["stores"] == dict(sectors=2 * 4, bytes=2 * 128)
    assert counts["bank_conflicts"] == 2 * conflicts
    assert (counts["classes"]["global"], counts["classes"]["shared"]) == (4, 4)
    assert counts["instructions"] == sum(counts["opcodes"].values())


@pytest.mark.parametrize(
    ("kernel", "tile", "mma"),
    [("mma_peer", (128, 128, 32), 256), ("wgmma_peer", (128, 256, 64), 32)],
)
def test_two_depths_give_a_main_loops_cost(simulate, tmp_path, kernel, tile, mma):
    m, n, k = tile
    device = simulate(counts=tmp_path / "counts")
    for steps in (8, 9):
        assert run_kernel(device, kernel, size=(m, n, steps * k)) is None
    short, long = counts_in(tmp_path / "counts")
    assert long["mma"] - short["mma"] == mma
    assert long["multiply_adds"] - short["multiply_adds"] == m * n * k
    assert long["bank_conflicts"] == short["bank_conflicts"]
    fetched = 32 * (long["loads"]["sectors"] - short["loads"]["sectors"])
    assert fetched == long["loads"]["bytes"] - short["loads"]["bytes"] == 2 * (m + n) * k
