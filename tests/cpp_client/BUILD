load("//tools:join.bzl", "joined")

cc_test(
    name = "client_test",
    size = "medium",
    srcs = joined(
        "client_test",
        glob([
            "*_test.cc",
            "*.h",
        ]),
    ),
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

cc_binary(
    name = "holder",
    testonly = True,
    srcs = ["holder.cc"],
    deps = ["//client/cpp:tilepool"],
)

cc_binary(
    name = "probe",
    testonly = True,
    srcs = ["probe.cc"],
    deps = ["//client/cpp:tilepool"],
)
