load("//tools:layer.bzl", "layer")

layer(
    name = "messages",
    used_by = [
        "//server/programs",
        "//server/rpc",
    ],
    deps = [
        "//core:status",
        "//core/space",
        "//core/tensor",
        "//proto:tilepool_messages_cc",
    ],
)
