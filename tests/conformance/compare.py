"""Compares results element by element. A NaN passes only where the reference has one."""

from __future__ import annotations

from typing import Any

import numpy as np

import tilepool as tp

from . import reference
from .cases import Case

TOLERANCES = {"bf16": 2e-2, "f16": 3e-3, "f32": 3e-5, "f64": 1e-11}
FP8_PRODUCTS = 3e-3  # Tensor cores keep fewer bits while they sum these.


def tolerance(case: Case, result: np.ndarray) -> float:
    """That of the coarsest float type, of 16 bits or more, among the inputs and the result."""
    arrays = [result, *(x for x in case.inputs.values() if isinstance(x, np.ndarray))]
    names = [reference.DTYPE_NAMES[array.dtype.newbyteorder("=")] for array in arrays]
    fp8 = "sum(" in case.formula and sum(name in ("f8e4m3", "f8e5m2") for name in names) >= 2
    return max(FP8_PRODUCTS * fp8, *(TOLERANCES.get(name, 0) for name in names))


def difference(got: np.ndarray, want: np.ndarray, bound: float | None = None) -> str | None:
    """How `got` differs from `want`, if it does.

    A float of 16 bits or more may be off by `bound` times the sum of its own size and the typical
    size; the default is its type's tolerance. Every other type must be equal.
    """
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    name = reference.DTYPE_NAMES[want.dtype]
    got_wide, want_wide = reference.widen(got).number, reference.widen(want).number
    if name in TOLERANCES:
        bound = TOLERANCES[name] if bound is None else bound
        finite = want_wide[np.isfinite(want_wide)]
        typical = np.hypot.reduce(finite / np.sqrt(finite.size), initial=0)  # RMS, overflow-free.
        right = np.isclose(got_wide, want_wide, rtol=bound, atol=bound * typical, equal_nan=True)
    else:
        right = (got_wide == want_wide) | (np.isnan(got_wide) & np.isnan(want_wide))
    if right.all():
        return None
    at = tuple(int(i) for i in np.unravel_index(np.argmin(right), right.shape))
    return f"{np.sum(~right)} wrong, first at {at}: got {got_wide[at]}, want {want_wide[at]}"


def assert_close(got: Any, want: Any, bound: float | None = None) -> None:
    if problem := difference(np.asarray(got), np.asarray(want), bound):
        raise AssertionError(problem)


def assert_same(got: Any, want: Any) -> None:
    assert_close(got, want, bound=0)


def fault(pool: tp.Pool, case: Case, **options: Any) -> str | None:
    """What is wrong with the server's answer to this case, if anything. `options` go to `run`."""
    options.setdefault("space", case.space)
    try:
        got = pool.run(case.formula, case.inputs, outputs=case.outputs, **options)
    except tp.Error as error:
        if error.code == case.error and all(word in str(error) for word in case.mentions):
            return None
        return f"{error.code}: {error}"
    if case.error:
        return f"succeeded, want {case.error}"
    want = reference.run(case.formula, case.inputs, case.space, case.outputs)
    if case.outputs is None:
        return difference(got, want, tolerance(case, want))
    for name in case.outputs:
        if problem := difference(got[name], want[name], tolerance(case, want[name])):
            return f"{name}: {problem}"
    return None
