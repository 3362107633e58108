load("//tools:layer.bzl", "layer")

layer(
    name = "schedule",
    used_by = [
        "//core/plan",
        "//core/schedule/...",
        "//kernels/emit/...",
        "//server/device",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/executable",
        "//core/ir/analysis",
        "//core/kernel",
    ],
)
