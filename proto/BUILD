load("//tools:proto.bzl", "cc_grpc_library")

exports_files(["tilepool/v1/tilepool.proto"])

cc_grpc_library(
    name = "tilepool_cc",
    src = "tilepool/v1/tilepool.proto",
    messages = "tilepool_messages_cc",
    visibility = ["//visibility:public"],
)
