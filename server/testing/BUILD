cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["test_pool.h"],
    visibility = ["//server:__subpackages__"],
    deps = [
        "//server/device/cpu",
        "//server/teams",
        "@conda//:gtest_main",
    ],
)
