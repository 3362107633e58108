load("//tools:join.bzl", "joined")

cc_library(
    name = "formula",
    srcs = joined(
        "formula",
        glob(
            ["*.cc"],
            exclude = ["*_test.cc"],
        ),
        apart = [
            "line.cc",
            "translator.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//core:users"],
    deps = [
        "//core:arithmetic",
        "//core:status",
        "//core/space",
        "//core/tensor",
    ],
)

cc_test(
    name = "formula_test",
    size = "small",
    srcs = joined(
        "formula_test",
        glob(["*_test.cc"]),
    ),
    deps = [
        ":formula",
        "@conda//:gtest_main",
    ],
)
