"""The command's verbs and flags, and how it ends."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import _progress
from .._errors import Error
from . import actions

_INPUTS = """inputs:
  a=a.npy                    the array in a file
  w=model.safetensors:KEY    one of the arrays in a .npz or .safetensors file
  a.npy, data.npz            those of a file's arrays that the formula names
  w=@NAME                    one of the team's named tensors
  alpha=0.5                  a number, true or false
"""
_SOURCES = """sources:
  w=w.npy, or w w.npy        the array in a file, as w
  w=model.safetensors:KEY    one of the arrays in a .npz or .safetensors file
  model.safetensors          all of a checkpoint, read-only and named by its keys. It may also be
                             an index of shards, a .gguf file, or a folder that has those
"""
_INTERRUPTED = 130


def _add_server_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("the server", "The token comes from TILEPOOL_TOKEN.")
    flags.add_argument(
        "--address", help="HOST:PORT, tls://HOST:PORT or unix:PATH (TILEPOOL_ADDRESS)"
    )
    flags.add_argument("--ca", metavar="FILE", help="use TLS, and trust this authority")
    flags.add_argument("--cert", metavar="FILE", help="this client's certificate, for mutual TLS")
    flags.add_argument("--key", metavar="FILE", help="its private key")
    flags.add_argument(
        "--plaintext_token",
        action="store_const",
        const=True,
        help="let the token go beyond loopback without TLS (TILEPOOL_PLAINTEXT_TOKEN=1)",
    )


def _add_request(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _INPUTS
    parser.add_argument("formula", help="its text, or a file of it, or - for standard input")
    parser.add_argument("inputs", nargs="*", default=[], help="see below")
    parser.add_argument(
        "--results", default="", metavar="A,B", help="default: the last statement's"
    )
    parser.add_argument("--space", default="", metavar="M=64,N=32", help="extents of axes")
    parser.add_argument("--device", help="such as cpu or cuda:0")
    parser.add_argument("--tf32", action="store_true", help="let f32 factors round to TF32")
    parser.add_argument("--timeout", type=float, metavar="SECONDS")


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tilepool", description="Uses a tilepool server.")
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(
        name: str, action: Callable[[argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        own = verbs.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        own.set_defaults(action=action)
        if action is not actions.token:
            _add_server_flags(own)
        return own

    run = verb("run", actions.run, "run a formula")
    _add_request(run)
    run.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npy, .npz or .safetensors")
    for planner in (
        verb("explain", actions.explain, "show a formula's plan, and run nothing"),
        verb("profile", actions.profile, "time each kernel of a formula, and change no tensor"),
    ):
        _add_request(planner)
        planner.add_argument("--svg", type=Path, metavar="FILE", help="draw the tiling")
    verb("status", actions.status, "show the devices and, to an admin, the teams")
    verb("ls", actions.list_names, "list the team's named tensors")
    put = verb("put", actions.put, "store arrays or a checkpoint as named tensors")
    put.epilog = _SOURCES
    put.add_argument("sources", nargs="+", help="see below")
    put.add_argument("--prefix", default="", help="goes before each name")
    put.add_argument("--read_only", action="store_true", help="refuse formulas that write them")
    put.add_argument("--device", help="such as cpu or cuda:0")
    get = verb("get", actions.get, "download named tensors")
    get.add_argument("names", nargs="+")
    get.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npy, .npz or .safetensors")
    verb("rm", actions.remove, "free named tensors").add_argument("names", nargs="+")
    verb("token", actions.token, "make a token, and its line for the teams file")

    if words and words[0] in verbs.choices:  # Only so may flags stand between the inputs.
        options: argparse.Namespace = verbs.choices[words[0]].parse_intermixed_args(words[1:])
        return options
    return parser.parse_args(words)


def main() -> int:
    options = _parse(sys.argv[1:])
    _progress.delay_seconds = 1
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # It would repeat what the error says.
    try:
        options.action(options)
        sys.stdout.flush()
    except Error as error:
        print(f"tilepool: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # Python would flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
