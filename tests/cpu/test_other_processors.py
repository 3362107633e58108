"""Kernels for instructions that this processor may lack must at least compile."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
AVX512 = ["-march=x86-64-v4", "-mavx512bf16", "-mavx512vnni"]
FLAGS = {"avx512": AVX512, "amx": [*AVX512, "-mamx-tile", "-mamx-bf16", "-mamx-int8"]}

PRODUCT = "c[m, n] = sum(a[m, k] * b[k, n], k)"
ATTENTION = "o[i, e] = sum(softmax(sum(q[i, d] * k[j, d], d), j) * v[j, e], j)"
# Each has its inputs, and its formula.
REQUESTS = {
    "f32 product": ("a=f32:200,20000 b=f32:20000,130", PRODUCT),
    "bf16 product": ("a=bf16:200,300 b=bf16:300,130", PRODUCT),
    "i8 product": ("a=i8:200,300 b=i8:300,130", PRODUCT),
    "one row": ("a=bf16:1,9000 b=bf16:9000,130", PRODUCT),
    "byte dots": (
        "a=i8:1,512 q=i4:300,512 s=f16:300,16",
        "y[m, n] = sum(a[m, k] * q[n, k] * s[n, k // 32], k)",
    ),
    "many rows of bytes": (
        "a=i8:50,512 q=i4:300,512 s=f16:300,16",
        "y[m, n] = sum(a[m, k] * q[n, k] * s[n, k // 32], k)",
    ),
    "window": (
        "x=f32:30,30,40 w=f32:3,3,40",
        "y[p:30, q:30, c] = sum(pad(x[p + r - 1, q + s - 1, c]) * w[r, s, c], r, s)",
    ),
    "attention": ("q=bf16:200,64 k=bf16:300,64 v=bf16:300,64", ATTENTION),
    "decoding": ("q=bf16:1,64 k=bf16:300,64 v=bf16:300,64", ATTENTION),
    "softmax": ("x=bf16:50,9001", "y[i, j] = softmax(x[i, j], j)"),
    "transpose": ("x=f16:300,500", "y[j, i] = x[i, j]"),
}


@pytest.mark.parametrize("target", FLAGS)
@pytest.mark.parametrize("name", REQUESTS)
def test_the_kernel_compiles(name, target, tmp_path):
    record = "\n".join([name, *REQUESTS[name]])
    plans = subprocess.check_output(
        ROOT / "bazel-bin/tests/plans/print_plans", input=record, text=True
    )
    plan = plans.partition(f", on {target}\n")[2].partition("====")[0]
    assert plan.count("#include") == 1, plan
    source = plan[plan.index("#include") :]
    command = ["clang++", "--target=x86_64-linux-gnu", "-c", "-xc++", "-std=c++20", "-nostdinc"]
    command += ["-w", f"-I{ROOT}", *FLAGS[target], "-", "-o", tmp_path / "kernel.o"]
    compiled = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr
