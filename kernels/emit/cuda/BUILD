load("//tools:layer.bzl", "layer")

layer(
    name = "cuda",
    used_by = ["//kernels/emit"],
    deps = [
        "//core/schedule/cuda",
        "//kernels/emit/writers",
    ],
)
