load("//tools:layer.bzl", "layer")

layer(
    name = "emit",
    used_by = [
        "//server/device/gpu",
        "//server/programs",
        "//tests/...",
    ],
    deps = [
        "//core/plan",
        "//kernels/emit/cpu",
        "//kernels/emit/cuda",
    ],
)
