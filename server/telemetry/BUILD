load("//tools:layer.bzl", "layer")

layer(
    name = "telemetry",
    used_by = ["//server/rpc"],
    deps = [
        "//server/net",
        "//server/resources",
        "//server/teams",
        "@conda//:prometheus",
        "@conda//:spdlog",
    ],
)
