"""Runs PyTorch's own samples of its operators on the device, and compares with the CPU.

./dev python -m tests.pytorch.operator_samples [--dtype float32] [--samples N] [NAME...]
"""

import argparse
import collections
import random
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map

import tilepool.torch

OPERATORS = {info.full_name: info for info in op_db}
ON_SERVER, FALLS_BACK, RAISES, WRONG = "on the server", "falls back", "raises", "wrong"

# Their elements are random or unspecified, so only shapes and dtypes are compared.
UNSPECIFIED = {
    *["empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"],
    *[
        "resize_",
        "resize_as_",
        "bernoulli",
        "cauchy",
        "exponential",
        "geometric",
        "log_normal",
        "multinomial",
    ],
    *[
        "normal",
        "normal.in_place",
        "normal.number_mean",
        "rand_like",
        "randint",
        "randint_like",
        "randn",
    ],
    *["randn_like", "uniform", "pca_lowrank", "svd_lowrank"],
    *(
        f"nn.functional.{name}"
        for name in ["alpha_dropout", "dropout", "dropout2d", "dropout3d", "rrelu"]
    ),
    "nn.functional.feature_alpha_dropout.with_train",
    "nn.functional.fractional_max_pool2d",
    "nn.functional.fractional_max_pool3d",
}
# Which of several equal elements these point to is unspecified, so only their values are compared.
TIED = {"topk", "sort", "kthvalue", "median", "nanmedian", "mode"}
TOLERANCES = {torch.bfloat16: 0.04, torch.float16: 0.005, torch.float32: 2e-4, torch.float64: 1e-7}


def names_for(dtype):
    """Those that the CPU runs on dense tensors of that dtype."""
    return [
        name
        for name, info in OPERATORS.items()
        if dtype in info.supported_dtypes("cpu")
        and "sparse" not in name
        and "jiterator" not in name
    ]


def on_device(argument):
    """With the same strides, and the rest of its storage, which some operators can see."""
    if isinstance(argument, torch.Tensor) and argument.is_cpu:
        storage = argument.untyped_storage()
        whole = torch.empty(0, dtype=argument.dtype).set_(storage).to("tilepool")
        moved = whole.as_strided(argument.shape, argument.stride(), argument.storage_offset())
        return moved.detach().requires_grad_(argument.requires_grad)
    is_cpu = isinstance(argument, str | torch.device) and str(argument) == "cpu"
    return "tilepool" if is_cpu else argument


def results_of(info, arguments, with_gradients):
    first, args, kwargs = arguments
    results = tree_flatten(info.op(first, *args, **kwargs))[0]
    if not with_gradients:
        return results
    inputs, outputs = (
        [x for x in each if isinstance(x, torch.Tensor) and x.requires_grad]
        for each in (tree_flatten(arguments)[0], results)
    )
    weights = [torch.arange(y.numel()).cos().view(y.shape).to(y.device, y.dtype) for y in outputs]
    return torch.autograd.grad(outputs, inputs, weights, materialize_grads=True) if outputs else []


def assert_same(actual, expected, is_specified, dtype):
    if not isinstance(expected, torch.Tensor):
        assert actual == expected or (actual != actual and expected != expected)
        return
    actual, expected = actual.detach(), expected.detach()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if is_specified:
        tolerance = max(TOLERANCES.get(each, 0) for each in (dtype, expected.dtype.to_real()))
        tolerance *= expected.is_floating_point() or expected.is_complex()
        sizes = expected.flatten().to(torch.complex128).abs().nan_to_num(0, 0, 0)
        scale = max(float(sizes.median()), 1) if len(sizes) else 1
        torch.testing.assert_close(
            actual, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True
        )


def is_random(name, sample):
    has_dropout = sample.kwargs.get("dropout_p") or (
        "multi_head_attention" in name and sample.args[9]
    )
    return name in UNSPECIFIED or bool(has_dropout)


def try_sample(name, sample, dtype, with_gradients):
    """Returns what became of it, and why."""
    info, arguments = OPERATORS[name], (sample.input, sample.args, sample.kwargs)
    tilepool.torch._kernels.fallback.warned.clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            moved = tree_map(on_device, arguments)
            if name == "tensor_split":  # Its indices must be on the CPU.
                moved = (moved[0], *arguments[1:])
            actual = results_of(info, moved, with_gradients)
            actual = [x.cpu() if isinstance(x, torch.Tensor) else x for x in actual]
            torch.tilepool.synchronize()
        except Exception as error:
            return RAISES, f"{type(error).__name__}: {error}"
        if dtype == torch.bfloat16 and "grid_sample" in name:  # The CPU rounds each coordinate.
            wide = tree_map(lambda x: x.float() if isinstance(x, torch.Tensor) else x, arguments)
            expected = [y.to(dtype) for y in results_of(info, wide, with_gradients)]
        else:
            expected = results_of(info, arguments, with_gradients)
    try:
        assert len(actual) == len(expected)
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            is_tied = name in TIED and place == 1
            assert_same(*pair, not is_random(name, sample) and not is_tied, dtype)
    except AssertionError as error:
        return WRONG, str(error)
    fallbacks = [each for each in caught if each.category is tilepool.torch.FallbackWarning]
    return (FALLS_BACK, str(fallbacks[0].message)) if fallbacks else (ON_SERVER, "")


def try_operator(name, dtype, most_samples=None, with_gradients=False):
    """The worst that became of a seeded choice of its samples."""
    torch.manual_seed(0)
    samples = list(OPERATORS[name].sample_inputs("cpu", dtype, requires_grad=with_gradients))
    if most_samples is not None and len(samples) > most_samples:
        samples = random.Random(name).sample(samples, most_samples)
    outcomes = [(ON_SERVER, "")]
    for sample in samples:
        outcome, reason = try_sample(name, sample, dtype, with_gradients)
        outcomes.append((outcome, f"{reason}\n{sample.summary()}"))
    return max(outcomes, key=lambda each: [ON_SERVER, FALLS_BACK, RAISES, WRONG].index(each[0]))


def is_refused(info, arguments):
    first, args, kwargs = arguments
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = info.op(first, *args, **kwargs)  # noqa: F841
            torch.tilepool.synchronize()
    except Exception:
        return True
    return False


def accepts_a_mistake(name):
    """Whether the device takes one of PyTorch's samples of bad calls that the CPU refuses."""
    info = OPERATORS[name]
    for mistake in info.error_inputs("cpu") if info.error_inputs_func else ():
        sample = mistake.sample_input
        arguments = sample.input, sample.args, sample.kwargs
        if is_refused(info, arguments) and not is_refused(info, tree_map(on_device, arguments)):
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, help="of each operator; all by default")
    parser.add_argument("--gradients", action="store_true")
    parser.add_argument("--part", default="1/1", help="such as 2/3, to share the work")
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    part, parts = map(int, options.part.split("/"))
    counts = collections.Counter()
    for name in (options.names or names_for(dtype))[part - 1 :: parts]:
        if options.gradients and not OPERATORS[name].supports_autograd:
            continue
        outcome, reason = try_operator(name, dtype, options.samples, options.gradients)
        counts[outcome] += 1
        if outcome != ON_SERVER:
            print(f"{name} {outcome}: {' | '.join(reason.splitlines())}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
