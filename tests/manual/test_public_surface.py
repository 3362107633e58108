"""What programs may rely on is recorded in public_surface.txt. No line of it may ever go.

Running this module adds what is new to the record.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import tilepool as tp
import tilepool.dask
import tilepool.torch
from tilepool import _calls, _partitioning, _plan, _status

RECORD = Path(__file__).with_name("public_surface.txt")
# Users get these from calls, and never make them.
RETURNED = [
    _calls.Block,
    _partitioning.Level,
    _plan.Kernel,
    _status.Device,
    _status.Status,
    _status.Team,
]
CONSTRUCTED = [tp.Error, tp.Partitioning, tp.Space]
PROTOCOLS = [
    *("__array__", "__dlpack__", "__dlpack_device__", "__enter__", "__exit__"),
    *("__len__", "__getitem__", "__iter__", "__bool__", "__int__", "__float__"),
]


def parameters(name, function):
    """A line for each, so that one more keyword takes no line away."""
    yield f"{name}()"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            form = each.replace(annotation=each.empty)
            is_placed = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
            yield f"{name}({form})" + f" at {place}" * is_placed


def members(kind):
    name = kind.__name__
    if kind in CONSTRUCTED:
        yield from parameters(name, kind.__init__)
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    for member in {*vars(kind), *inspect.get_annotations(kind), *fields}:
        if member in PROTOCOLS or not member.startswith("_"):
            value = getattr(kind, member, None)
            is_method = inspect.isfunction(value)
            yield from parameters(f"{name}.{member}", value) if is_method else [f"{name}.{member}"]


def flags(*command):
    text = subprocess.check_output([*command, "--help"], text=True)
    return re.findall(r"(?:^ +|, )(--?[a-z][\w-]*)", text, re.MULTILINE), text


def surface():
    for module in (tp, tilepool.dask, tilepool.torch):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from (
                [path, *members(value)] if inspect.isclass(value) else parameters(path, value)
            )
    for kind in RETURNED:
        yield from members(kind)
    yield from (f"tilepool-server {flag}" for flag in flags("tilepool-server")[0])
    command = sys.executable, "-m", "tilepool"
    for verb in re.findall(r"^ {4}([a-z]+) ", flags(*command)[1], re.MULTILINE):
        yield from (f"tilepool {verb} {flag}" for flag in flags(*command, verb)[0])


def test_the_surface_is_as_recorded():
    recorded, current = set(RECORD.read_text().splitlines()), set(surface())
    assert recorded - current == set(), "programs rely on these"
    assert current - recorded == set(), "these would be public for good: record them, or hide them"


if __name__ == "__main__":
    RECORD.write_text("\n".join(sorted({*RECORD.read_text().splitlines(), *surface()})) + "\n")
