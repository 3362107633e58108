load("//tools:layer.bzl", "layer")

layer(
    name = "storage",
    test_deps = ["//server/testing"],
    used_by = [
        "//server",
        "//server/teams",
        "//server/tensors",
    ],
    deps = [
        "//core:status",
        "//server/device",
        "//kernels/jit",
        "//server/resources",
        "@conda//:spdlog",
    ],
)
