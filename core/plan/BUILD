load("//tools:layer.bzl", "layer")

layer(
    name = "plan",
    used_by = [
        "//kernels/emit",
        "//server/...",
        "//tests/...",
    ],
    deps = [
        "//core:arithmetic",
        "//core:serialiser",
        "//core:status",
        "//core/formula",
        "//core/ir/analysis",
        "//core/passes",
        "//core/passes/fusion",
        "//core/passes/order",
        "//core/passes/siblings",
        "//core/passes/support",
        "//core/schedule/cpu",
        "//core/schedule/cuda",
    ],
)
