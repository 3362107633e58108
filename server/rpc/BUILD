load("//tools:join.bzl", "joined")

# These do not see gRPC, whose headers are slow to compile.
cc_library(
    name = "handlers",
    srcs = joined(
        "handlers",
        [
            "decode.cc",
            "encode.cc",
            "fields.cc",
            "plan_handlers.cc",
            "promises.cc",
            "results.cc",
            "run_handlers.cc",
            "status_handler.cc",
            "submit_handler.cc",
            "tensor_handlers.cc",
        ],
    ),
    hdrs = [
        "call.h",
        "decode.h",
        "encode.h",
        "fields.h",
        "plan_handlers.h",
        "promises.h",
        "results.h",
        "run_handlers.h",
        "status_handler.h",
        "submit_handler.h",
        "tensor_handlers.h",
        "upload.h",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//core:status",
        "//core/formula",
        "//core/plan",
        "//proto:tilepool_messages_cc",
        "//server/device",
        "//server/execution",
        "//server/messages",
        "//server/teams",
        "//server/telemetry",
        "//server/tuning",
        "@conda//:absl",
    ],
)

cc_library(
    name = "text_file",
    srcs = ["text_file.cc"],
    hdrs = ["text_file.h"],
    visibility = ["//server:__pkg__"],
    deps = ["//core:status"],
)

cc_library(
    name = "server",
    srcs = joined(
        "server",
        [
            "server.cc",
            "service.cc",
            "service.h",
            "tls.cc",
            "tls_files.cc",
            "user_filter.cc",
            "user_filter.h",
            "visit.cc",
            "visit.h",
            "wire.cc",
            "wire.h",
        ],
    ),
    hdrs = [
        "server.h",
        "tls.h",
        "tls_files.h",
    ],
    visibility = ["//server:__pkg__"],
    deps = [
        ":handlers",
        ":text_file",
        "//core:status",
        "//proto:tilepool_cc",
        "//server/net",
        "//server/teams",
        "//server/telemetry",
        "@conda//:grpc++_reflection",
        "@conda//:spdlog",
        "@conda//:ssl",
    ],
)

cc_test(
    name = "handlers_test",
    size = "small",
    srcs = joined(
        "handlers_test",
        glob(
            ["*_test.cc"],
            exclude = ["server_test.cc"],
        ) + ["test_call.h"],
    ),
    tags = ["no-tsan"],
    deps = [
        ":handlers",
        "//server/testing",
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
        "//server/testing",
        "@conda//:gtest_main",
    ],
)
