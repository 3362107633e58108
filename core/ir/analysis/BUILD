load("//tools:layer.bzl", "layer")

layer(
    name = "analysis",
    used_by = [
        "//core/kernel",
        "//core/passes/...",
        "//core/schedule/...",
        "//kernels/emit/...",
    ],
    deps = ["//core/ir"],
)
