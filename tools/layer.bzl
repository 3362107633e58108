"""A folder of the compiler or the server, as one library and its unit tests."""

load("//tools:join.bzl", "joined")

def layer(name, deps, used_by, test_deps = []):
    """Declares `name` from the folder's sources, and `name_test` from its tests, if it has any.

    Args:
      name: that of the folder.
      deps: the layers and libraries that it uses.
      used_by: the packages that may use it. "//server/..." includes those below.
      test_deps: what only its tests use.
    """
    native.cc_library(
        name = name,
        srcs = joined(name, native.glob(["*.cc"], exclude = ["*_test.cc"])),
        hdrs = native.glob(["*.h"]),
        visibility = [
            package[:-len("/...")] + ":__subpackages__" if package.endswith("/...") else package + ":__pkg__"
            for package in used_by
        ],
        deps = deps,
    )
    tests = native.glob(["*_test.cc"], allow_empty = True)
    if tests:
        native.cc_test(
            name = name + "_test",
            size = "small",
            srcs = joined(name + "_test", tests),
            deps = [":" + name, "@conda//:gtest_main"] + test_deps,
        )
