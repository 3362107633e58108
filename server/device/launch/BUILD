load("//tools:layer.bzl", "layer")

layer(
    name = "launch",
    used_by = ["//server/device/..."],
    deps = [
        "//kernels:calling",
        "//server/device",
    ],
)
