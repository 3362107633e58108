"""Checks of random formulas, layouts and partitionings against the reference. Each takes a seed."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same, tolerance
from tests.support.random_formulas import Formulas, place, random_partitioning
from tests.support.random_operations import Operations
from tests.support.random_orders import OrderedFormulas, OrderedOperations
from tests.support.random_programs import Program


def plan_of(pool, request):
    """The request's plan. It loses a partitioning whose stages do not fit a GPU."""
    try:
        return pool.explain(**request)
    except tp.Error as error:
        refused = request["partitioning"] is not None and "KiB of shared memory" in str(error)
        if not refused or pool.status().devices[0].name == "cpu":
            raise
    request["partitioning"] = None
    return pool.explain(**request)


def streamed(pool, request, want):
    """The result, of which every element must arrive exactly once."""
    got, arrivals = np.zeros_like(want), np.zeros(want.shape, int)
    for block in pool.stream(**request):
        got[block.index] = block.array
        arrivals[block.index] += 1
    assert (arrivals == 1).all()
    return got


def any_formula(pool, seed, generator=Formulas):
    case = generator(seed).case()
    want = reference.run(case.formula, case.inputs, case.space)
    random = np.random.default_rng(seed)
    inputs = {name: place(pool, random, value) for name, value in case.inputs.items()}
    space = tp.Space(case.space, dynamic=[axis for axis in case.space if random.random() < 0.25])
    print(case.formula, case.space)
    assert_same(pool.run(case.formula, inputs, space=space), want)


# A formula, its result axes, its reduced axes, and its inputs' axes and types.
KERNELS = [
    ("y[m, n] = a[n, m] + s[m // 16]", "mn", "", {"a": ("nm", "f32"), "s": ("m", "f32")}),
    ("y[m, n, k] = a[m, n, k] * 2", "mnk", "", {"a": ("mnk", "i4")}),
    ("y[m] = sum(a[m, k, l], k, l) + m", "m", "kl", {"a": ("mkl", "f32")}),
    ("y[m, n] = max(a[k, m, n], k)", "mn", "k", {"a": ("kmn", "f16")}),
    ("y[m] = argmin(a[m, k], k, where=m - 20 < k)", "m", "k", {"a": ("mk", "f32")}),
    ("y[n] = argmax(a[k, n], k)", "n", "k", {"a": ("kn", "i8")}),
    (
        "y[n] = sum(a[k] * q[n, k] * s[n, k // 32], k)",
        "n",
        "k",
        {"a": ("k", "f32"), "q": ("nk", "i4"), "s": ("nk", "f32")},
    ),
    (
        "y[m, n] = relu(sum(a[m, k] * b[k, n], k))",
        "mn",
        "k",
        {"a": ("mk", "f32"), "b": ("kn", "f32")},
    ),
    (
        "y[m, n]: f32 = sum(a[k, m] * b[n, k], k)",
        "mn",
        "k",
        {"a": ("km", "bf16"), "b": ("nk", "bf16")},
    ),
    (
        "y[l, m, n] = sum(a[l, m, k] * b[k, n], k)",
        "lmn",
        "k",
        {"a": ("lmk", "i8"), "b": ("kn", "i8")},
    ),
    (
        "y[m, n] = min(a[m, l, k] + b[l, k, n], l, k)",
        "mn",
        "lk",
        {"a": ("mlk", "f64"), "b": ("lkn", "f64")},
    ),
    (
        "y[n, m] = sum(pad(a[k, m + l - 1]) * b[n, k, l], k, l)",
        "nm",
        "kl",
        {"a": ("km", "f32"), "b": ("nkl", "f32")},
    ),
]


def any_cut(pool, seed):
    random = np.random.default_rng(seed)
    formula, results, reduced, operands = KERNELS[seed % len(KERNELS)]
    extents = {axis: int(random.choice([1, 3, 16, 37, 70])) for axis in results + reduced}
    if "l" in extents:
        extents["l"] = int(random.integers(1, 5))
    inputs = {
        name: random.integers(-4, 5, [extents[axis] for axis in axes]).astype(
            reference.DTYPES[dtype]
        )
        for name, (axes, dtype) in operands.items()
    }
    partitioning = random_partitioning(random, list(results), list(reduced))
    space = tp.Space(extents, dynamic=[axis for axis in extents if random.random() < 0.5])
    want = reference.run(formula, inputs, extents)
    print(formula, extents, partitioning)

    request = dict(formula=formula, inputs=inputs, space=space, partitioning=partitioning)
    plan = plan_of(pool, request)
    assert_same(streamed(pool, request, want), want)

    # What explain reports is valid, and is what runs. A GPU may fill in a level or a stage.
    reported = request["partitioning"] = plan.kernels[-1].partitioning
    again = pool.explain(**request).kernels[-1].partitioning
    assert again == reported or plan.device != "cpu"
    assert edges_of(again)[: len(reported.levels)] == edges_of(reported)


def edges_of(partitioning):
    return [(level.takers, level.edges) for level in partitioning.levels]


def axes_of(kernel, operation):
    """The result axes and the reduced ones of an operation's last kernel, under their labels."""
    origins = {axis: axis.split(" of ")[-1][0] for axis in kernel.space.extents}
    return [
        [axis for axis, origin in origins.items() if origin in axes]
        for axes in (operation.results, operation.reduced)
    ]


def any_operation(pool, seed, generator=Operations):
    operation, random = generator(seed).operation(), np.random.default_rng(seed)
    case = operation.case
    want = reference.run(case.formula, case.inputs, case.space)
    inputs = {
        name: place(pool, random, value) if random.random() < 0.4 else value
        for name, value in case.inputs.items()
    }
    space = tp.Space(case.space, dynamic=[axis for axis in case.space if random.random() < 0.15])
    request = dict(formula=case.formula, inputs=inputs, space=space, partitioning=None)
    print(case.formula, space)
    if random.random() < 0.5:
        axes = operation.results, operation.reduced
        if random.random() < 0.5:
            axes = axes_of(pool.explain(**request).kernels[-1], operation)
        request["partitioning"] = random_partitioning(random, *axes)
        print(request["partitioning"])
    print(plan_of(pool, request))

    got = pool.run(**request)
    assert_close(got, want, 0 if operation.exact else tolerance(case, want))
    if "y" not in inputs:
        assert streamed(pool, request, want).tobytes() == got.tobytes()


def any_ordered_formula(pool, seed):
    any_formula(pool, seed, OrderedFormulas)


def any_ordered_operation(pool, seed):
    any_operation(pool, seed, OrderedOperations)


def any_program(pool, seed):
    program = Program(seed)
    buffers = [pool.put(buffer) for buffer in program.initial]
    inputs = {
        name: buffers[buffer].view(program.values[name].shape, strides=strides, offset=offset)
        for name, (buffer, offset, strides) in program.views.items()
    }
    print(program.formula, program.space, program.outputs, program.views, program.sizes)

    if seed % 4 == 0:  # It fails at its end, and so must write nothing.
        failing = f"{program.formula}\nstray[()] = a[far, 0]"
        with pytest.raises(tp.Error, match="out of range"):
            pool.run(failing, {**inputs, "far": 99}, space=program.space)
        for buffer, want in zip(buffers, program.initial, strict=True):
            assert_same(buffer.numpy(), want)

    got = pool.run(program.formula, inputs, space=program.space, outputs=program.outputs)
    for name in program.outputs:
        assert_close(got[name], program.values[name], None if name in program.inexact else 0)
    for buffer, want in zip(buffers, program.buffers, strict=True):
        assert_same(buffer.numpy(), want)
