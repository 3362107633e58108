load("//tools:layer.bzl", "layer")

layer(
    name = "executable",
    used_by = [
        "//core/schedule/...",
        "//server/device/...",
    ],
    deps = [
        "//core/ir",
        "//kernels:calling",
    ],
)
