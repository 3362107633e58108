load("//tools:proto.bzl", "cc_grpc_library")

cc_grpc_library(
    name = "bare_cc",
    src = "bare.proto",
    messages = "bare_messages_cc",
)

cc_binary(
    name = "transfer",
    srcs = ["transfer.cc"],
    deps = [
        ":bare_cc",
        "//client/cpp:tilepool",
    ],
)
