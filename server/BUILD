cc_library(
    name = "startup",
    srcs = [
        "logging.cc",
        "machine_memory.cc",
        "options.cc",
        "process.cc",
    ],
    hdrs = [
        "logging.h",
        "machine_memory.h",
        "options.h",
        "process.h",
    ],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//server/pool",
        "//server/rpc:address",
        "@conda//:absl",
        "@conda//:spdlog",
    ],
)

cc_binary(
    name = "tilepool-server",
    srcs = [
        "devices.cc",
        "devices.h",
        "main.cc",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":startup",
        "//core:status",
        "//server/device/cpu",
        "//server/device/cuda",
        "//server/pool",
        "//server/rpc:server",
        "@conda//:spdlog",
    ],
)

cc_test(
    name = "startup_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":startup",
        "@conda//:gtest_main",
    ],
)
