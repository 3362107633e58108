load("//tools:layer.bzl", "layer")

layer(
    name = "cuda",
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
