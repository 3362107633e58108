"""Compiles a target's sources as one file, so that the headers they share are read once.

The sanitizers' builds, the tests and clang-tidy do so, in a fraction of the time. What ships is
compiled file by file.
"""

def joined(name, srcs, apart = []):
    """Returns `srcs`, with the .cc files as one under --define=join=all.

    Args:
      name: that of the target. One that ends in _test is also joined under --define=join=tests.
      srcs: its sources.
      apart: those to leave alone, because they have a private name in common with another.
    """
    parts = [file for file in srcs if file.endswith(".cc") and file not in apart]
    whole = name + ".joined.cc"
    native.genrule(
        name = name + "_joined",
        srcs = parts,
        outs = [whole],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat $$file; done >$@""",
        visibility = ["//visibility:private"],
    )
    as_one = [whole] + [file for file in srcs if file not in parts]
    return select({
        "//tools:join_all": as_one,
        "//tools:join_tests": as_one if name.endswith("_test") else srcs,
        "//conditions:default": srcs,
    })
