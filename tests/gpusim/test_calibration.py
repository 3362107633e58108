"""Triton's and CuTe's kernels give NumPy's answers, and stop doing so when a rule is made wrong."""

import numpy as np
import pytest

from .calibration.cases import Output
from .calibration.runner import KERNELS, kernels_for, mismatch, run_all, run_kernel

# The kernels that each mutation must break.
MUTATIONS = {
    "no_wgmma_swizzle": ["wgmma_k_major_32", "wgmma_k_major_64", "wgmma_chain", "wgmma_peer"],
    "no_tma_swizzle": ["tma_load_32", "tma_load_64", "tma_load_128", "wgmma_peer"],
    "both_swizzles_wrong": ["wgmma_mn_major_64", "tma_load_128", "tma_matmul_narrow"],
    "offsets_swapped": ["wgmma_s8", "wgmma_mn_major_wide"],
    "leading_offset_zero": ["wgmma_mn_major_wide", "wgmma_peer"],
    "major_flag_ignored": ["wgmma_mn_major_32", "wgmma_mn_major_64"],
    "accumulator_order": ["mma_f16", "wgmma_tf32"],
    "mbarrier_always_ready": ["tma_load_32", "wgmma_peer"],
    "copy_wait_short": ["mma_peer", "wgmma_fp8"],
    "wgmma_wait_short": ["wgmma_chain", "wgmma_peer"],
    "bulk_wait_short": ["tma_matmul_narrow"],
    "multicast_to_self": ["multicast"],
    "map_to_self": ["multicast"],
    "scale_rows_swapped": ["mma_mxfp4", "mma_nvfp4"],
    "scale_bytes_reversed": ["mma_mxfp4", "mma_nvfp4"],
}


@pytest.mark.parametrize(
    ("architecture", "seed"), [(75, 0), (80, 1), (89, 2), (90, 3), (90, 4), (120, 5)]
)
def test_every_kernel_gives_numpys_answer(simulate, capfd, architecture, seed):
    problems = run_all(simulate(f"sm_{architecture}", seed=seed, unfenced_copies=1))
    assert problems == dict.fromkeys(kernels_for(architecture))
    assert capfd.readouterr().err == ""


def test_every_kernel_has_a_device():
    assert {*kernels_for(90), *kernels_for(120)} == set(KERNELS)


@pytest.mark.parametrize(
    ("mutation", "kernel"), [(name, each) for name, all_ in MUTATIONS.items() for each in all_]
)
def test_a_mutation_breaks_a_kernel(simulate, mutation, kernel):
    device = f"sm_{max(KERNELS[kernel]['architecture'], 90)}"
    assert run_kernel(simulate(device, mutation=mutation, unfenced_copies=1), kernel)


def test_nan_is_never_right():
    output = Output(np.zeros(2), tolerance=1)
    assert mismatch(np.float32([0, 0.5]), output, "fp32") is None
    assert mismatch(np.float32([0, np.nan]), output, "fp32") == "1 of 2 values are wrong"
