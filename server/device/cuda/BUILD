load("//tools:join.bzl", "joined")

cc_library(
    name = "slicer",
    srcs = ["slicer.cc"],
    hdrs = ["slicer.h"],
    deps = [
        "//core/executable",
        "//kernels:calling",
    ],
)

cc_library(
    name = "cuda",
    srcs = joined(
        "cuda",
        glob(
            ["*.cc"],
            exclude = [
                "*_test.cc",
                "slicer.cc",
            ],
        ),
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["slicer.h"],
    ),
    visibility = ["//server:__pkg__"],
    deps = [
        ":slicer",
        "//kernels:calling",
        "//kernels/jit",
        "//server/device",
        "//server/device/launch",
        "//server/device/link",
    ],
)

cc_test(
    name = "slicer_test",
    size = "small",
    srcs = ["slicer_test.cc"],
    deps = [
        ":slicer",
        "@conda//:gtest_main",
    ],
)
