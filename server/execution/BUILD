load("//tools:layer.bzl", "layer")

layer(
    name = "execution",
    test_deps = ["//server/testing"],
    used_by = [
        "//server/rpc",
        "//server/teams",
        "//server/tuning",
    ],
    deps = [
        "//server/programs",
        "//server/teams",
        "//server/tensors",
    ],
)
