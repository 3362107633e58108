# Only server.cc sees gRPC, whose headers are slow to compile.
cc_library(
    name = "handlers",
    srcs = [
        "decode.cc",
        "encode.cc",
        "error_text.cc",
        "results.cc",
        "run_handlers.cc",
        "tensor_handlers.cc",
    ],
    hdrs = [
        "call.h",
        "decode.h",
        "encode.h",
        "enums.h",
        "error_text.h",
        "results.h",
        "run_handlers.h",
        "tensor_handlers.h",
    ],
    deps = [
        "//core:status",
        "//core/formula",
        "//core/plan",
        "//core/space",
        "//core/tensor",
        "//proto:tilepool_messages_cc",
        "//server/device",
        "//server/pool",
        "@conda//:absl",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    visibility = ["//server:__pkg__"],
    deps = [
        "//core:status",
        "@conda//:absl",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    visibility = ["//server:__pkg__"],
    deps = [
        ":address",
        ":handlers",
        "//proto:tilepool_cc",
        "//server/pool",
        "@conda//:grpc++_reflection",
        "@conda//:spdlog",
    ],
)

cc_test(
    name = "handlers_test",
    size = "small",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["server_test.cc"],
    ) + ["test_call.h"],
    tags = ["no-tsan"],
    deps = [
        ":address",
        ":handlers",
        "//server/pool:test_pool",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "server_test",
    size = "small",
    srcs = ["server_test.cc"],
    tags = ["no-tsan"],
    deps = [
        ":server",
        "//proto:tilepool_cc",
        "//server/pool:test_pool",
        "@conda//:gtest_main",
    ],
)
