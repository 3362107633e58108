load("//tools:layer.bzl", "layer")

layer(
    name = "link",
    used_by = [
        "//server/device/cuda",
        "//server/device/gpu",
    ],
    deps = [
        "//core:status",
        "//kernels/jit",
        "//server/device",
    ],
)
