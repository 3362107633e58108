cc_binary(
    name = "fused_matmul",
    srcs = ["fused_matmul.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//client/cpp:tilepool"],
)
