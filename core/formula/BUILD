cc_library(
    name = "formula",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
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
    srcs = glob(["*_test.cc"]),
    deps = [
        ":formula",
        "@conda//:gtest_main",
    ],
)
