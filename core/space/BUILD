load("//tools:join.bzl", "joined")

cc_library(
    name = "space",
    srcs = joined(
        "space",
        glob(
            ["*.cc"],
            exclude = ["*_test.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
    ],
)

cc_test(
    name = "space_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":space",
        "@conda//:gtest_main",
    ],
)
