"""Compiles the calibration kernels with Triton and the CuTe DSL, and rewrites ptx/.

Run `./dev python --peers -m tests.gpusim.calibration.generate`. It needs no GPU, but the
cluster's kernel needs `nvidia-cutlass-dsl==4.9.0` in that environment.
"""

import json
import re
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

from . import triton_kernels as kernels

FOLDER = Path(__file__).parent / "ptx"


def tidy(ptx):
    """Leaves out comments, debugging information and needless space."""
    ptx = re.sub(r"//.*|^\s*\.(loc|file)\s.*|^\$L__(tmp|func_\w+?)\d+:", "", ptx, flags=re.M)
    ptx = re.split(r"^\s*\.section\s+\.debug", ptx, flags=re.M)[0]
    return "".join(" ".join(line.split()) + "\n" for line in ptx.splitlines() if line.strip())


def compile_kernel(name, *arguments, **options):
    """Writes one kernel's PTX, and gives its line of the index."""
    ptx, description = build(*arguments, **options)
    (FOLDER / f"{name}.ptx").write_text(ptx)
    return dict(name=name, **description)


def build(architecture, function, types, warps=4, stages=3, **constants):
    """A kernel's PTX, and what it takes to launch it.

    Pointers, and the integers marked with a `!`, are promised to be multiples of 16.
    """
    signature = {
        argument: kind.rstrip("!")
        for argument, kind in zip(function.arg_names, types, strict=False)
    }
    aligned = [i for i, kind in enumerate(types) if kind.startswith("*") or kind.endswith("!")]
    source = triton.compiler.ASTSource(
        function,
        signature | dict.fromkeys(constants, "constexpr"),
        constants,
        {(i,): [["tt.divisibility", 16]] for i in aligned},
    )
    options = dict(num_warps=warps, num_stages=stages)
    kernel = triton.compile(source, target=GPUTarget("cuda", architecture, 32), options=options)
    assert kernel.metadata.global_scratch_size == 0
    maps = kernel.metadata.tensordesc_meta or []
    return tidy(kernel.asm["ptx"]), dict(
        entry=kernel.metadata.name,
        architecture=architecture,
        threads=32 * warps,
        shared_bytes=kernel.metadata.shared,
        types=list(signature.values()),
        constants=constants,
        maps=[dict(box=list(each["block_size"]), swizzle=each["swizzle"]) for each in maps],
    )


def matmul(name, architecture, types, tile, transposed="", **options):
    return compile_kernel(
        name,
        architecture,
        kernels.matmul,
        [f"*{kind}" for kind in types.split()] + ["i32!"] * 3,
        **dict(zip(("BM", "BN", "BK"), tile, strict=True)),
        A_TRANSPOSED="a" in transposed,
        B_TRANSPOSED="b" in transposed,
        **options,
    )


def tma_matmul(name, kind, tile, **options):
    m, n, k = tile
    types = [f"tensordesc<{kind}{box}>" for box in ([m, k], [k, n], [m, n])] + ["i32"]
    return compile_kernel(name, 90, kernels.tma_matmul, types, BM=m, BN=n, BK=k, **options)


def tma_load(name, columns):
    types = [f"tensordesc<fp16[32, {columns}]>", "*fp16"]
    return compile_kernel(name, 90, kernels.tma_load, types, ROWS=32, COLUMNS=columns)


def scaled_matmul(name, scales, group):
    types = ["*u8", f"*{scales}"] * 2 + ["*fp32"]
    return compile_kernel(name, 120, kernels.scaled_matmul, types, SIDE=64, K=128, GROUP=group)


def multicast():
    """The DSL leaves the cluster's size to the launch, and puts the types in the kernel's name."""
    from . import cute_kernels as cute

    ptx = re.sub(
        r"kernel_cutlass_multicast\w*?(_param_\d|(?=\())",
        r"multicast\1",
        tidy(cute.compile_to_ptx()),
    )
    (FOLDER / "multicast.ptx").write_text(
        ptx.replace(".reqntid", ".reqnctapercluster 2, 1, 1\n.reqntid")
    )
    return dict(
        name="multicast",
        entry="multicast",
        architecture=90,
        threads=cute.THREADS,
        shared_bytes=cute.SHARED_BYTES,
        types=["tensormap<fp32>", "*fp32"],
        constants=dict(ROWS=cute.ROWS, COLUMNS=cute.COLUMNS, STEPS=cute.STEPS),
        maps=[dict(box=[cute.ROWS // 2, cute.COLUMNS], swizzle=0)],
    )


def compile_all():
    return [
        compile_kernel("floats", 75, kernels.floats, ["*fp32", "*fp16", "*fp32", "i32"], BLOCK=128),
        compile_kernel("integers", 75, kernels.integers, ["*i32", "*i8", "*i32", "i32"], BLOCK=128),
        compile_kernel("softmax", 75, kernels.softmax, ["*fp32"] * 2 + ["*i32", "i32"], BLOCK=512),
        compile_kernel("scan", 75, kernels.scan, ["*i32"] * 3, BLOCK=512),
        compile_kernel("transpose", 75, kernels.transpose, ["*fp16"] * 2, SIDE=64),
        compile_kernel("narrow", 89, kernels.narrow, ["*fp32"] * 4, BLOCK=512),
        matmul("mma_peer", 80, "bf16 bf16 bf16", (128, 128, 32), stages=4),
        matmul("mma_f16", 80, "fp16 fp16 fp32", (32, 32, 32), "ab"),
        matmul("mma_tf32", 80, "fp32 fp32 fp32", (32, 32, 16), "b"),
        matmul("mma_s8", 80, "i8 i8 i32", (32, 32, 64), "b"),
        matmul("mma_fp8", 89, "fp8e4nv fp8e5 fp32", (32, 32, 64), "b"),
        matmul("wgmma_k_major_32", 90, "fp16 fp16 fp32", (64, 16, 16), "b"),
        matmul("wgmma_k_major_64", 90, "bf16 bf16 fp32", (64, 32, 32), "b"),
        matmul("wgmma_mn_major_32", 90, "fp16 fp16 fp32", (64, 16, 64)),
        matmul("wgmma_mn_major_64", 90, "fp16 fp16 fp32", (64, 32, 32), "a"),
        matmul("wgmma_mn_major_wide", 90, "fp16 fp16 fp16", (64, 128, 32), "a"),
        matmul("wgmma_tf32", 90, "fp32 fp32 fp32", (64, 16, 32), "b"),
        matmul("wgmma_s8", 90, "i8 i8 i32", (64, 16, 64), "b"),
        matmul("wgmma_fp8", 90, "fp8e4nv fp8e5 fp32", (64, 16, 64), "b"),
        compile_kernel(
            "wgmma_chain", 90, kernels.chained_matmul, ["*fp16"] * 3 + ["*fp32"], SIDE=64
        ),
        tma_matmul("wgmma_peer", "bf16", (128, 256, 64), warps=8),
        tma_matmul("tma_matmul_narrow", "fp16", (64, 32, 16)),
        tma_load("tma_load_32", 16),
        tma_load("tma_load_64", 32),
        tma_load("tma_load_128", 128),
        multicast(),
        scaled_matmul("mma_mxfp4", "u8", 32),
        scaled_matmul("mma_nvfp4", "fp8e4nv", 16),
    ]


def main():
    for stale in FOLDER.glob("*.ptx"):
        stale.unlink()
    lines = ",\n".join(json.dumps(kernel) for kernel in compile_all())
    (FOLDER / "index.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
