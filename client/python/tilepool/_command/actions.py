"""What each of the command's verbs does."""

from __future__ import annotations

import hashlib
import os
import secrets
from argparse import Namespace
from pathlib import Path

from .. import _calls, _dtypes, _residents, _text
from .._errors import ArgumentError, Error
from .._plan import Plan
from .._pool import Pool, connect
from .._request import Request
from .._tensor import Tensor
from . import arguments, files

_USUAL_ADDRESS = "127.0.0.1:50051"


def _connect(options: Namespace, may_be_private: bool = False) -> Pool:
    address = options.address
    if address is None and "TILEPOOL_ADDRESS" not in os.environ and not may_be_private:
        address = _USUAL_ADDRESS
    pems = dict(ca=options.ca, cert=options.cert, key=options.key)
    return connect(address, plaintext_token=options.plaintext_token, **pems)


def _prepare(options: Namespace) -> tuple[Pool, Request]:
    formula = arguments.read_formula(options.formula)
    inputs = arguments.read_inputs(options.inputs, formula)
    space = arguments.read_space(options.space)
    named = {name: value for name, value in inputs.items() if isinstance(value, arguments.Named)}
    pool = _connect(options, may_be_private=not named)
    inputs |= {name: pool.get(value.name) for name, value in named.items()}
    request = Request(pool._connection.session(), formula, inputs, room=0)
    results = arguments.read_list(options.results) or None
    request.set_options(space, None, results, False, options.device, options.tf32)
    return pool, request


def run(options: Namespace) -> None:
    if options.output:
        files.check_destination(options.output, len(arguments.read_list(options.results)))
    pool, request = _prepare(options)
    with pool:
        # Not `pool.run`, which would not tell the name of the last statement's result.
        results = _calls.run_in_chunks(pool._connection, request, options.timeout, progress=True)
        if options.output:
            arrays = {
                name: result.numpy() if isinstance(result, Tensor) else result
                for name, result in results.items()
            }
            files.save(options.output, arrays)
    for name, result in results.items():
        print(f"{name}: {_dtypes.lookup(result.dtype).name}{list(result.shape)}")
        if not options.output and not isinstance(result, Tensor):
            print(result)


def explain(options: Namespace) -> None:
    pool, request = _prepare(options)
    with pool:
        plan = _calls.explain(pool._connection, request, options.timeout)
    _show(plan, options)


def profile(options: Namespace) -> None:
    pool, request = _prepare(options)
    with pool:
        plan = _calls.profile(pool._connection, request, options.timeout)
    _show(plan, options)


def _show(plan: Plan, options: Namespace) -> None:
    if options.svg:
        try:
            options.svg.write_text(plan._repr_svg_(), encoding="utf-8")
        except OSError as error:
            raise ArgumentError(f"cannot write {options.svg}: {error.strerror}") from None
    print(plan)


def status(options: Namespace) -> None:
    with _connect(options) as pool:
        state = pool.status()
    rows = [["device", "used", "limit", "description"]]
    for device in state.devices:
        disabled = "".join(f"; {leaf} is disabled" for leaf in device.disabled_leaves)
        used, limit = _text.size(device.memory_used), _text.size(device.memory_limit)
        rows.append([device.name, used, limit, device.description + disabled])
    print(_text.table(rows))
    print(
        f"\nteam {state.team}: {state.device_seconds:.3f} s of device time, "
        f"{state.compilations} compilation{'s' * (state.compilations != 1)}, "
        f"{_text.size(state.stored_bytes)} stored"
    )
    if not state.teams:
        return
    rows = [["team", "weight", "requests", "device time", "compilations", "stored", *state.devices]]
    for team in state.teams:
        memory = [
            f"{_text.size(d.memory_used)} of {_text.size(d.memory_limit)}" for d in team.devices
        ]
        figures = (
            f"{team.weight:g}",
            team.requests,
            f"{team.device_seconds:.3f} s",
            team.compilations,
            _text.size(team.stored_bytes),
        )
        rows.append([team.name, *map(str, figures), *memory])
    print(f"\n{_text.table(rows)}")


def list_names(options: Namespace) -> None:
    with _connect(options) as pool:
        tensors = _residents.list_tensors(pool._connection)
    rows = []
    for tensor in tensors:
        dtype, shape = _dtypes.BY_CODE[tensor.dtype], list(tensor.shape)
        size = _text.size(dtype.wire_bytes(shape))
        rows.append([tensor.name, f"{dtype.name}{shape}", size, tensor.device])
    if rows:
        print(_text.table(rows))


def put(options: Namespace) -> None:
    words = options.sources
    if len(words) == 2 and "=" not in words[0] and not os.path.exists(words[0]):
        sources: list[tuple[str | None, str]] = [(words[0], words[1])]
    else:
        sources = [_name_and_file(word) for word in words]
    with _connect(options) as pool:
        for name, file in sources:
            if name is None:
                tensors = [*pool.load(file, options.prefix, device=options.device).values()]
            else:
                settings = dict(device=options.device, read_only=options.read_only, progress=True)
                array = arguments.read_array(name, file)
                tensors = [pool.put(array, name=options.prefix + name, **settings)]
            for tensor in tensors:
                print(f"{tensor.name}: {_dtypes.lookup(tensor.dtype).name}{list(tensor.shape)}")


def _name_and_file(word: str) -> tuple[str | None, str]:
    """A checkpoint has no name."""
    name, equals, file = word.partition("=")
    if equals and not os.path.exists(word):
        return name, file
    if Path(word).suffix.lower() in (".npy", ".npz"):
        raise ArgumentError(f"an array needs a name: write NAME={word}")
    return None, word


def get(options: Namespace) -> None:
    names = list(dict.fromkeys(options.names))
    if options.output:
        files.check_destination(options.output, len(names))
    with _connect(options) as pool:
        tensors = {name: pool.get(name) for name in names}
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    if options.output:
        files.save(options.output, arrays)
    for name, array in arrays.items():
        print(f"{name}: {_dtypes.lookup(array.dtype).name}{list(array.shape)}")
        if not options.output:
            print(array)


def remove(options: Namespace) -> None:
    with _connect(options) as pool:
        # All are found first, so that a mistyped name removes nothing.
        for name in options.names:
            try:
                pool.get(name)
            except Error as error:
                if error.code != "DATA_LOSS":
                    raise
        _residents.remove(pool._connection, options.names)


def token(_: Namespace) -> None:
    secret = f"tp_{secrets.token_urlsafe(32)}"
    print("# For the team's clients. It is not stored anywhere, so keep it now:")
    print(f"TILEPOOL_TOKEN={secret}")
    print("# For the team's entry in the server's --teams file:")
    print(f'token_sha256: ["{hashlib.sha256(secret.encode()).hexdigest()}"]')
