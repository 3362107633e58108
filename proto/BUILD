load("//tools:proto.bzl", "cc_grpc_library")

cc_grpc_library(
    name = "tilepool_cc",
    src = "tilepool/v1/tilepool.proto",
    messages = "tilepool_messages_cc",
    visibility = ["//visibility:public"],
)
