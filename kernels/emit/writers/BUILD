load("//tools:layer.bzl", "layer")

layer(
    name = "writers",
    used_by = [
        "//kernels/emit/cpu",
        "//kernels/emit/cuda",
    ],
    deps = [
        "//core/schedule/cpu",
        "//core/schedule/cuda",
    ],
)
