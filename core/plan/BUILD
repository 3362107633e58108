load("//tools:join.bzl", "joined")

cc_library(
    name = "plan",
    srcs = joined(
        "plan",
        glob(
            ["**/*.cc"],
            exclude = ["**/*_test.cc"],
        ),
        apart = [
            "cpu/attention.cc",
            "cpu/in_place.cc",
            "cpu/rowwise.cc",
            "cuda/rowwise.cc",
            "cuda/scales.cc",
            "cuda/staged.cc",
            "cuda/tensor_map.cc",
            "rewrite/routing.cc",
            "rewrite/separable.cc",
        ],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/formula",
        "//core/space",
        "//core/tensor",
    ],
)

cc_test(
    name = "plan_test",
    size = "small",
    srcs = joined(
        "plan_test",
        glob(["**/*_test.cc"]),
        apart = ["planner_test.cc"],
    ),
    deps = [
        ":plan",
        "@conda//:gtest_main",
    ],
)
