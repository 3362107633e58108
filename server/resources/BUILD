load("//tools:layer.bzl", "layer")

layer(
    name = "resources",
    test_deps = ["//server/testing"],
    used_by = [
        "//server/device/gpu",
        "//server/programs",
        "//server/rpc",
        "//server/storage",
        "//server/teams",
        "//server/telemetry",
        "//server/tensors",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//server/device",
        "@conda//:absl",
    ],
)
