cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    visibility = ["//server:__subpackages__"],
    deps = [
        "//core/executable",
        "//core/schedule",
        "//kernels/jit:requester",
    ],
)
