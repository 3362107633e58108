"""What the CUDA kernels come to: their machine code, and what the simulator counts of them."""

import re
import subprocess
from pathlib import Path

import pytest

import tilepool as tp
from tests.gpusim.nvrtc import compile_program
from tests.support import counts
from tests.support.basics import MATMUL

from . import default_plans

ROOT = Path(__file__).parents[2]
HEADERS = {str(path.relative_to(ROOT)): path.read_text() for path in ROOT.glob("kernels/**/*.h")}
FUSED = "c[m, n] = gelu(sum(a[m, k] * b[k, n], k) + a[0, n])"
SCALED = "c[m, n]: bf16 = sum(a[m, k] * s[m, k // {0}] * a[n, k] * s[{1}, k // {0}], k)"
ATTENTION = """
    score = sum(a[h, i, d] * a[h, j, d], d) / 11
    o[h, i, e] = sum(softmax(score, j, where=j <= i) * a[h, j, e], j)"""


@pytest.mark.parametrize(
    ("device", "target", "formula", "dtype", "instructions"),
    [
        ("sm_80", "sm_80", MATMUL, "bf16", ["HMMA", "LDGSTS", "LDSM"]),
        ("sm_90", "sm_90a", MATMUL, "bf16", ["HGMMA", "UTMALDG", "UTMASTG"]),
        ("sm_90", "sm_90a", FUSED, "bf16", ["HGMMA", "UTMALDG", "STG.E.128"]),
        ("sm_90", "sm_90a", MATMUL, "f32", ["FFMA", "LDGSTS", "LDS.128"]),
        ("sm_90", "sm_90a", "c[m, n] = a[m, n] + b[m, n]", "bf16", ["LDG.E.128", "STG.E.128"]),
        ("sm_90", "sm_90a", "c[m] = sum(a[m, k] * b[m, k], k)", "f32", ["LDG.E.128", "SHFL"]),
        # These have the leaves of sm_89, and get the same kernels.
        ("sm_89", "sm_100", MATMUL, "bf16", ["HMMA", "LDGSTS"]),
        ("sm_89", "sm_120", MATMUL, "bf16", ["HMMA", "LDGSTS"]),
    ],
)
def test_default_plans_at_4096(gpu, tmp_path, device, target, formula, dtype, instructions):
    pool = gpu(device)
    a = pool.zeros((4096, 4096), dtype)
    (kernel,) = pool.explain(formula, dict(a=a, b=a), space=tp.Space({}, dynamic=[])).kernels
    check_code(kernel, target, instructions, tmp_path)


@pytest.mark.parametrize(
    ("device", "target", "formula", "dtype", "instructions"),
    [
        ("sm_80", "sm_80", ATTENTION, "bf16", ["HMMA", "LDGSTS", "MUFU.EX2"]),
        ("sm_90", "sm_90a", ATTENTION, "bf16", ["HGMMA", "UTMALDG", "USETMAXREG", "MUFU.EX2"]),
        ("sm_90", "sm_90a", SCALED.format(128, "n // 128"), "f8e4m3", ["QGMMA", "UTMALDG"]),
        ("sm_90", "sm_90a", SCALED.format(32, "n"), "i8", ["IGMMA", "UTMALDG"]),
        ("sm_80", "sm_80", SCALED.format(32, "n"), "i8", ["IMMA", "LDGSTS"]),
    ],
    ids=["mma-attention", "wgmma-attention", "wgmma-fp8", "wgmma-int8", "mma-int8"],
)
def test_attention_and_block_scales(gpu, tmp_path, device, target, formula, dtype, instructions):
    pool = gpu(device)
    inputs = dict(a=pool.zeros((4096, 4096), dtype), s=pool.zeros((4096, 128)))
    inputs = dict(a=inputs["a"].view((32, 4096, 128))) if formula == ATTENTION else inputs
    (kernel,) = pool.explain(formula, inputs, space=tp.Space({}, dynamic=[])).kernels
    log = check_code(kernel, target, instructions, tmp_path)
    # A plane would wait for ever to take registers that its cube did not start with.
    assert "USETMAXREG" not in instructions or "Used 168 registers" in log


def check_code(kernel, target, instructions, directory):
    """The kernel keeps its sums in registers, and has those instructions. Returns the log."""
    ptx, cubin, log = compile_program(kernel.source, target, HEADERS)

    assert re.findall(r"(\d+) bytes (?:spill stores|stack frame)", log) == ["0", "0"]
    assert warnings_in(log) == []
    # NVRTC makes a variable of each constant. One that the code names would be read from memory.
    code = ptx[ptx.index(".entry") :]
    assert [name for name in re.findall(r"_Z\w+", code) if "shared_memory" not in name] == []

    machine_code = disassemble(cubin, directory)
    assert [name for name in instructions if name not in machine_code] == []
    return log


def warnings_in(log):
    """C75xx are the assembler's reports that it has serialised wgmma, or ignored setmaxnreg."""
    return re.findall(r".*\bC75\d\d\b.*", log)


def disassemble(cubin, directory):
    (directory / "cubin").write_bytes(cubin)
    return subprocess.check_output(["nvdisasm", "-c", directory / "cubin"], text=True)


def assemble_default_plan(pool, work):
    """Its wgmma kernel draws no warning, and has the registers it needs. Returns the cubin."""
    (source,) = work.wgmma_sources(pool)
    assert work.mark in source
    _, cubin, log = compile_program(source, "sm_90a", HEADERS)
    assert warnings_in(log) == []
    if re.search("kPlaneRegisters = [1-9]", source):
        assert re.search(r"for tilepool_main\n.*\n.*Used (\d+) registers", log)[1] == "168"
    return cubin


def each_of(works, quick=None):
    marks = {name: [] if quick is None or name in quick else [pytest.mark.long] for name in works}
    return [pytest.param(work, id=name, marks=marks[name]) for name, work in works.items()]


@pytest.mark.parametrize(
    "work", each_of(default_plans.PRODUCTS) + each_of(default_plans.MORE_PRODUCTS, quick=[])
)
def test_no_default_product_is_serialised(gpu, work):
    assemble_default_plan(gpu("sm_90"), work)


@pytest.mark.parametrize(
    "work", each_of(default_plans.ATTENTIONS) + each_of(default_plans.MORE_ATTENTIONS, quick=[])
)
def test_attentions_softmax_runs_while_the_values_are_multiplied(gpu, tmp_path, work):
    machine_code = disassemble(assemble_default_plan(gpu("sm_90"), work), tmp_path)
    # The main loop waits for its scores with one product left, and later for that product.
    wait = "WARPGROUP.DEPBAR.LE gsb0, "
    ((overlapped, too_late),) = re.findall(f"{wait}0x1(.*?){wait}0x0(.*?)HGMMA", machine_code, re.S)
    assert overlapped.count("MUFU.EX2") > 9 * too_late.count("MUFU.EX2")


def test_the_assemblers_warnings_are_recognised():
    source = """
        extern "C" __global__ void early(int* out, unsigned long long stage) {
          int sums[4] = {};
          asm volatile("wgmma.fence.sync.aligned;"
                       "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8"
                       " {%0, %1, %2, %3}, %4, %4, 1;"
                       "wgmma.commit_group.sync.aligned;"
                       : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) : "l"(stage));
          out[0] = sums[0];
          asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(sums[1]) :: "memory");
          out[1] = sums[1];
        }"""
    assert warnings_in(compile_program(source, "sm_90a")[2]) != []


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_main_loops_are_as_lean_as_tritons(architecture):
    with counts.counting(architecture) as counter:
        ours, tritons = counts.main_loops(counter)
    assert ours.mmas == tritons.mmas
    assert ours.instructions <= tritons.instructions
    assert ours.conflicts == 0


def test_streaming_kernels_use_what_they_fetch():
    with counts.counting("sm_90") as counter:
        used = {name: counts.bytes_used(counter, name)[0] for name in counts.STREAMING}
    assert {name: part for name, part in used.items() if part < 0.95} == {}
