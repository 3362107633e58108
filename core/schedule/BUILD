load("//tools:layer.bzl", "layer")

layer(
    name = "schedule",
    used_by = [
        "//core/plan",
        "//core/schedule/...",
        "//kernels/emit/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/ir/analysis",
        "//core/kernel",
    ],
)
