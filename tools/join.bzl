"""Compiles a target's sources as one file, so that the headers they share are read once.

The tests and clang-tidy do so, in a fraction of the time. Other builds go file by file, so that an
edit compiles little, and `./dev test --long` checks that they still can.
"""

def joined(name, srcs, apart = []):
    """Returns `srcs`, with the .cc files as one under --define=join=all.

    Args:
      name: that of the target.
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
    return select({
        "//tools:joined": [whole] + [file for file in srcs if file not in parts],
        "//conditions:default": srcs,
    })
