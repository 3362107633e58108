"""What the CUDA kernels come to: their machine code, and what the simulator counts of them."""

import re

import pytest

import tilepool as tp
from tests.support import counts, default_plans
from tests.support.assembly import Assembly
from tests.support.basics import MATMUL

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
        ("sm_90", "sm_90a", FUSED, "bf16", ["HGMMA", "UTMALDG", "UTMASTG"]),
        ("sm_90", "sm_90a", MATMUL, "f32", ["FFMA", "LDGSTS", "LDS.128"]),
        ("sm_90", "sm_90a", "c[m, n] = a[m, n] + b[m, n]", "bf16", ["LDG.E.128", "STG.E.128"]),
        ("sm_90", "sm_90a", "c[m] = sum(a[m, k] * b[m, k], k)", "f32", ["LDG.E.128", "SHFL"]),
        # These have the leaves of sm_89, and get the same kernels.
        ("sm_89", "sm_100", MATMUL, "bf16", ["HMMA", "LDGSTS"]),
        ("sm_89", "sm_120", MATMUL, "bf16", ["HMMA", "LDGSTS"]),
    ],
)
def test_default_plans_at_4096(gpu, device, target, formula, dtype, instructions):
    pool = gpu(device)
    a = pool.zeros((4096, 4096), dtype)
    (kernel,) = pool.explain(formula, dict(a=a, b=a), space=tp.Space({}, dynamic=[])).kernels
    check_code(kernel, target, instructions)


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
def test_attention_and_block_scales(gpu, device, target, formula, dtype, instructions):
    pool = gpu(device)
    inputs = dict(a=pool.zeros((4096, 4096), dtype), s=pool.zeros((4096, 128)))
    inputs = dict(a=inputs["a"].view((32, 4096, 128))) if formula == ATTENTION else inputs
    (kernel,) = pool.explain(formula, inputs, space=tp.Space({}, dynamic=[])).kernels
    check_code(kernel, target, instructions)


def check_code(kernel, target, instructions):
    """The kernel keeps its sums in registers, and has those instructions."""
    assembly = check_assembly(kernel.source, target)
    # NVRTC makes a variable of each constant. One that the code names would be read from memory.
    code = assembly.ptx[assembly.ptx.index(".entry") :]
    assert [name for name in re.findall(r"_Z\w+", code) if "shared_memory" not in name] == []
    assert [name for name in instructions if name not in assembly.machine_code] == []


def check_assembly(source, target="sm_90a", spills=0):
    assembly = Assembly.of(source, target)
    assert (assembly.spilled_bytes, assembly.warnings) == (spills, [])
    # A plane would wait for ever to take registers that its cube did not start with.
    if re.search("kPlaneRegisters = [1-9]", source):
        assert assembly.registers == 168
    return assembly


def assemble_default_plan(pool, work):
    (source,) = work.sources(pool)
    assert work.mark in source
    return check_assembly(source, spills=work.spills)


def each_of(works, quick=None):
    marks = {name: [] if quick is None or name in quick else [pytest.mark.long] for name in works}
    return [pytest.param(work, id=name, marks=marks[name]) for name, work in works.items()]


@pytest.mark.parametrize(
    "work", each_of(default_plans.PRODUCTS) + each_of(default_plans.MORE_PRODUCTS, quick=[])
)
def test_no_default_product_spills_or_is_serialised(gpu, work):
    assemble_default_plan(gpu("sm_90"), work)


@pytest.mark.parametrize(
    "work", each_of(default_plans.ATTENTIONS) + each_of(default_plans.MORE_ATTENTIONS, quick=[])
)
def test_attentions_softmax_runs_while_the_values_are_multiplied(gpu, work):
    assert assemble_default_plan(gpu("sm_90"), work).overlapped_exponentials() > 0.85


@pytest.mark.parametrize("work", each_of(default_plans.GRADIENTS, quick=[]))
def test_attentions_gradient_keeps_to_its_registers(gpu, work):
    assert len([check_assembly(source) for source in work.sources(gpu("sm_90"))]) == 3


@pytest.mark.parametrize("name", ["1 row, groups of 128", "1 row, groups of 32"])
def test_a_weight_is_decoded_in_three_instructions(gpu, name):
    assert default_plans.instructions_per_weight(gpu("sm_90"), name) <= 3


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
    assert Assembly.of(source, "sm_90a").warnings != []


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
