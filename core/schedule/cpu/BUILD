load("//tools:layer.bzl", "layer")

layer(
    name = "cpu",
    used_by = [
        "//core/plan",
        "//kernels/emit/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/schedule",
    ],
)
