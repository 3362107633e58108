load("//tools:join.bzl", "joined")

cc_library(
    name = "startup",
    srcs = joined(
        "startup",
        [
            "file_watch.cc",
            "logging.cc",
            "machine_memory.cc",
            "options.cc",
            "process.cc",
            "teams_file.cc",
            "yaml_hints.cc",
            "yaml_hints.h",
        ],
    ),
    hdrs = [
        "file_watch.h",
        "logging.h",
        "machine_memory.h",
        "options.h",
        "process.h",
        "teams_file.h",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//server/net",
        "//server/rpc:text_file",
        "//server/storage",
        "//server/teams",
        "@conda//:absl",
        "@conda//:spdlog",
        "@conda//:yaml",
    ],
)

cc_binary(
    name = "tilepool-server",
    srcs = joined(
        "tilepool-server",
        [
            "devices.cc",
            "devices.h",
            "main.cc",
            "serving.cc",
            "serving.h",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":startup",
        "//core:status",
        "//kernels/jit",
        "//server/device/cpu",
        "//server/device/cuda",
        "//server/device/gpu",
        "//server/rpc:server",
        "//server/storage",
        "//server/teams",
        "@conda//:spdlog",
    ],
)

cc_test(
    name = "startup_test",
    size = "small",
    srcs = joined(
        "startup_test",
        glob(["*_test.cc"]),
    ),
    deps = [
        ":startup",
        "@conda//:gtest_main",
    ],
)
