cc_library(
    name = "plan",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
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
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":plan",
        "@conda//:gtest_main",
    ],
)
