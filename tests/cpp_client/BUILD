cc_test(
    name = "client_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        "//examples:fused_matmul",
        "//server:tilepool-server",
    ],
    tags = ["no-tsan"],
    deps = [
        "//client/cpp:tilepool",
        "@conda//:gtest_main",
    ],
)
