"""NVIDIA's own math library, run as NVRTC compiles it, agrees with NumPy to a few units."""

import math

import numpy as np
import pytest

from .nvrtc import compile_ptx

SPECIAL = [0, -0.0, 1, -1, 0.5, 2.5, -3.5, 100, 1e-40, 1e-20, 1e9, -1e30, np.inf, -np.inf, np.nan]
FUNCTIONS = {
    "exp(x)": np.exp,
    "exp2(x)": np.exp2,
    "expm1(x)": np.expm1,
    "log(x)": np.log,
    "log2(x)": np.log2,
    "log1p(x)": np.log1p,
    "sin(x)": np.sin,
    "cos(x)": np.cos,
    "tan(x)": np.tan,
    "asin(x)": np.arcsin,
    "sinh(x)": np.sinh,
    "tanh(x)": np.tanh,
    "erf(x)": np.vectorize(lambda x: math.erf(float(x))),
    "sqrt(x)": np.sqrt,
    "rsqrt(x)": lambda x: 1 / np.sqrt(x),
    "cbrt(x)": np.cbrt,
    "floor(x)": np.floor,
    "ceil(x)": np.ceil,
    "rint(x)": np.rint,
    "round(x)": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "x / y": np.divide,
    "pow(x, y)": np.power,
    "fmod(x, y)": np.fmod,
    "atan2(x, y)": np.arctan2,
    "hypot(x, y)": np.hypot,
    "fmin(x, y)": np.fmin,
    "fmax(x, y)": np.fmax,
    "copysign(x, y)": np.copysign,
}


def source(kind):
    stores = "".join(f"out[{i} * n + at] = {call};\n" for i, call in enumerate(FUNCTIONS))
    return f"""
        extern "C" __global__ void functions(const {kind}* xs, const {kind}* ys, {kind}* out) {{
          const int n = gridDim.x * blockDim.x, at = blockIdx.x * blockDim.x + threadIdx.x;
          const {kind} x = xs[at], y = ys[at];
          {stores}
        }}"""


@pytest.mark.parametrize(("kind", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_libdevice_agrees_with_numpy(simulate, kind, dtype):
    random = np.random.default_rng(0)
    pairs = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    spread = random.normal(size=(2, 775)) * 10 ** random.uniform(-2, 2, (2, 775))
    x, y = np.hstack([pairs, spread]).astype(dtype)
    device = simulate("sm_80")
    out = device.allocate(len(FUNCTIONS) * x.nbytes)
    function = device.load(compile_ptx(source(kind), "sm_80"), "functions")
    device.launch(function, (10,), (100,), [device.upload(x), device.upload(y), out])
    results = device.download(out, (len(FUNCTIONS), len(x)), dtype)
    limits = np.finfo(dtype)
    for actual, (call, reference) in zip(results, FUNCTIONS.items(), strict=True):
        with np.errstate(all="ignore"):
            arguments = [x, y] if "y)" in call or call.endswith("y") else [x]
            expected = reference(*[each.astype(np.longdouble) for each in arguments]).astype(dtype)
        np.testing.assert_allclose(
            actual, expected, 4 * limits.eps, 2 * limits.smallest_subnormal, err_msg=call
        )
