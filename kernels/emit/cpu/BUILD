load("//tools:layer.bzl", "layer")

layer(
    name = "cpu",
    used_by = ["//kernels/emit"],
    deps = [
        "//core/schedule/cpu",
        "//kernels/emit/writers",
    ],
)
