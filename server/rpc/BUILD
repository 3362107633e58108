load("//tools:join.bzl", "joined")

# These do not see gRPC, whose headers are slow to compile.
cc_library(
    name = "handlers",
    srcs = joined(
        "handlers",
        [
            "decode.cc",
            "encode.cc",
            "error_text.cc",
            "fields.cc",
            "results.cc",
            "run_handlers.cc",
            "status_handler.cc",
            "tensor_handlers.cc",
        ],
    ),
    hdrs = [
        "call.h",
        "decode.h",
        "encode.h",
        "enums.h",
        "error_text.h",
        "fields.h",
        "results.h",
        "run_handlers.h",
        "status_handler.h",
        "tensor_handlers.h",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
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
    name = "text_file",
    srcs = ["text_file.cc"],
    hdrs = ["text_file.h"],
    visibility = ["//server:__pkg__"],
    deps = ["//core:status"],
)

cc_library(
    name = "sockets",
    srcs = joined(
        "sockets",
        [
            "listener.cc",
            "page_server.cc",
            "peer_user.cc",
        ],
    ),
    hdrs = [
        "listener.h",
        "page_server.h",
        "peer_user.h",
    ],
    deps = [
        ":address",
        "//core:status",
        "//kernels/jit",
        "@conda//:absl",
    ],
)

cc_library(
    name = "server",
    srcs = joined(
        "server",
        [
            "call_log.cc",
            "call_log.h",
            "metrics.cc",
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
        "call_record.h",
        "metrics.h",
        "server.h",
        "tls.h",
        "tls_files.h",
    ],
    linkopts = ["-lssl"],
    visibility = ["//server:__pkg__"],
    deps = [
        ":address",
        ":handlers",
        ":sockets",
        ":text_file",
        "//core:status",
        "//proto:tilepool_cc",
        "//server/pool",
        "@conda//:crypto",
        "@conda//:grpc++_reflection",
        "@conda//:prometheus",
        "@conda//:spdlog",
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
        ":address",
        ":handlers",
        ":sockets",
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
