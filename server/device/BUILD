cc_library(
    name = "device",
    hdrs = ["device.h"],
    visibility = ["//server:__subpackages__"],
    deps = ["//core/plan"],
)
