"""The public face of a connection."""

from __future__ import annotations

import numbers
import os
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from . import _arrays, _calls, _checkpoints, _loading, _residents, _status, _submission
from ._calls import Block
from ._connection import Connection
from ._credentials import File, endpoint
from ._errors import ArgumentError, names, text
from ._formulas import attention, conv, einsum, recipes, softmax, uniform
from ._formulas.formula import Formula
from ._function import Function
from ._future import Future
from ._plan import Plan
from ._proto import tilepool_pb2 as pb
from ._request import Inputs, Partitionings, Request, SpaceLike
from ._status import Status
from ._tensor import Tensor, Tiles, tile_messages

Shape = int | Sequence[int]


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca: File | None = None,
    cert: File | None = None,
    key: File | None = None,
    plaintext_token: bool | None = None,
) -> Pool:
    """Connects to the server at "host:port", "tls://host:port" or "unix:PATH".

    `address` and `token` default to TILEPOOL_ADDRESS and TILEPOOL_TOKEN. `ca`, `cert` and `key` are
    PEM files, and turn TLS on. With no address at all, this starts a private `tilepool-server`,
    which ends with the pool or with this process.

    A token goes beyond loopback only over TLS, unless `plaintext_token` is true. That defaults to
    TILEPOOL_PLAINTEXT_TOKEN.
    """
    return Pool(Connection(endpoint(address, token, ca, cert, key, plaintext_token)))


class Pool:
    """A connection to a server, from `connect`. Thread-safe, and a context manager."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
        progress: bool = False,
    ) -> Any:
        """Runs a formula on NumPy arrays, CPU DLPack tensors, Tensors and numbers.

        Returns the last statement's result or, given `outputs`, a dict of those results. Each is an
        ndarray, unless `keep` is True or names it, or it is a resident input: then it is a Tensor.
        """
        connection = self._connection
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(connection.session(timeout), formula, inputs)
        request.set_options(space, partitioning, wanted, keep, device, tf32)
        return _calls.run(connection, request, wanted, timeout, progress)

    def submit(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
    ) -> Future:
        """As `run`, but returns at once, unless 256 requests or 64 MiB are under way already.

        A pool's submitted requests take effect in order, and its later calls see them. `timeout`
        counts from when those before it are done.
        """
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(self._connection.session_at_once(), formula, inputs, takes_promises=True)
        request.set_options(space, partitioning, wanted, keep, device, tf32)
        return _submission.submit(self._connection, request, wanted, timeout)

    def compile(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
    ) -> Function:
        """Compiles a formula now, and runs nothing. A call sends only the inputs that it replaces.

        The options hold for every call, and `timeout` for compiling too.
        """
        connection = self._connection
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(connection.prepare(timeout), formula, inputs)
        request.set_options(space, partitioning, wanted, keep, device, tf32)

        def make(number: int) -> Function:
            response = _calls.compile_function(connection, request, number, timeout)
            return Function(connection, request, response, wanted, timeout)

        return connection.numbered(make)

    def stream(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
        progress: bool = False,
    ) -> Generator[Block, None, None]:
        """Runs a formula as it is iterated, and yields blocks of the results as tiles finish.

        Blocks are disjoint, unordered, and provisional until the iteration ends without an error.
        Closing or dropping the iterator cancels the request.
        """
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(self._connection.prepare(timeout), formula, inputs)
        request.set_options(space, partitioning, wanted, False, device, tf32)
        return _calls.run_in_blocks(self._connection, request, timeout, progress)

    def explain(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
    ) -> Plan:
        """The plan that `run` would follow. Nothing is uploaded, compiled or run."""
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(self._connection.prepare(timeout), formula, inputs, room=0)
        request.set_options(space, partitioning, wanted, keep, device, tf32)
        return _calls.explain(self._connection, request, timeout)

    def profile(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
    ) -> Plan:
        """As `explain`, but runs the plan a few times to time each kernel. No tensor changes."""
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(self._connection.prepare(timeout), formula, inputs)
        request.set_options(space, partitioning, wanted, keep, device, tf32)
        return _calls.profile(self._connection, request, timeout)

    def tune(
        self,
        formula: str,
        inputs: Inputs | None = None,
        *,
        space: SpaceLike | None = None,
        partitioning: Partitionings | None = None,
        outputs: Iterable[str] | None = None,
        keep: bool | Iterable[str] = False,
        device: str | None = None,
        tf32: bool = False,
        timeout: float | None = None,
        progress: bool = False,
        seconds: float = 30,
    ) -> Plan:
        """Times other partitionings for up to `seconds`, and returns the fastest plan.

        The team's later runs of this formula use it, on the same kind of device and with similar
        shapes. Stated partitionings stay as they are, and no tensor changes.
        """
        if not isinstance(seconds, numbers.Real):
            raise ArgumentError(f"seconds must be a number, not {type(seconds).__name__}")
        wanted = None if outputs is None else names(outputs, "outputs")
        request = Request(self._connection.prepare(timeout), formula, inputs)
        request.set_options(space, partitioning, wanted, keep, device, tf32)
        return _calls.tune(self._connection, request, float(seconds), timeout, progress)

    def put(
        self,
        array: Any,
        *,
        name: str | None = None,
        tiles: Tiles | None = None,
        device: str | None = None,
        read_only: bool = False,
        progress: bool = False,
    ) -> Tensor:
        """Uploads an array or, given a Tensor, copies it on the server.

        `tiles` stores it tile by tile: edges in elements, outermost first, each dividing the one
        above. Formulas always see logical coordinates.

        With a `name`, the tensor is the team's until it is freed. Once it is whole and stored, it
        replaces any other of that name, whose handles keep the old bytes.

        A formula that writes a `read_only` tensor, or a view of it, is refused.
        """
        start = pb.PutStart(
            name=None if name is None else _tensor_name(name),
            tiles=tile_messages(tiles),
            device=None if device is None else text(device, "device"),
            read_only=bool(read_only),
            session=self._connection.prepare(),
        )
        if isinstance(array, Tensor):
            start.handle = array._handle
            return _residents.copy(self._connection, start)
        array = _arrays.as_array(array, "the array")
        return _residents.upload_array(self._connection, start, array, progress)

    def load(
        self,
        path: str | os.PathLike[str],
        prefix: str | None = None,
        *,
        device: str | None = None,
        progress: bool = True,
    ) -> dict[str, Tensor]:
        """Uploads a checkpoint, a chunk at a time, and returns its tensors by their keys.

        `path` is a .safetensors file, a sharded checkpoint's index or folder, or a .gguf file,
        whose quantised tensors come as `u8` rows of their blocks. With a `prefix`, each tensor is
        named `prefix + key`, and is read-only. A load that takes over a second shows its progress.
        """
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"the path must be a string or a Path, not {type(path).__name__}")
        common = pb.PutStart(
            device=None if device is None else text(device, "device"), read_only=prefix is not None
        )
        prefix = None if prefix is None else text(prefix, "the prefix")
        entries = _checkpoints.entries_of(Path(path).expanduser())
        return _loading.load(self._connection, entries, common, prefix, progress)

    def get(self, name: str) -> Tensor:
        """The team's tensor of that name."""
        return _residents.get(self._connection, _tensor_name(name))

    def save(self, *names: str) -> None:
        """Stores what requests have written to these named tensors, all as one step."""
        if not names:
            raise ArgumentError("save needs a name: for all of them, use save(*pool.names())")
        _residents.save(self._connection, [_tensor_name(name) for name in names])

    def restore(self, name: str) -> Tensor:
        """Gives a named tensor the values that were last stored. Its handles and views see them."""
        return _residents.restore(self._connection, _tensor_name(name))

    def names(self) -> list[str]:
        """The names of the team's tensors, in order."""
        return [tensor.name for tensor in _residents.list_tensors(self._connection)]

    def zeros(self, shape: Shape, dtype: DTypeLike = "f32", *, device: str | None = None) -> Tensor:
        """A tensor of zeros, made on the device."""
        return self._make(recipes.zeros(shape, dtype), device)

    def arange(
        self, shape: Shape, dtype: DTypeLike = "f32", *, device: str | None = None
    ) -> Tensor:
        """A tensor of 0, 1, 2 and so on in row-major order, made on the device."""
        return self._make(recipes.arange(shape, dtype), device)

    def uniform(
        self,
        shape: Shape,
        seed: int = 0,
        low: float = 0.0,
        high: float = 1.0,
        dtype: DTypeLike = "f32",
        *,
        device: str | None = None,
    ) -> Tensor:
        """Random values of `dtype` from [low, high), which are the same on every device."""
        return self._make(uniform.uniform(shape, seed, low, high, dtype), device)

    def matmul(
        self,
        a: Any,
        b: Any,
        *,
        keep: bool = False,
        device: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """The matrix product, as `numpy.matmul`."""
        return self._evaluate(einsum.matmul(a, b), keep, device, timeout)

    def einsum(
        self,
        spec: Any,
        *operands: Any,
        keep: bool = False,
        device: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """A sum of products, as `numpy.einsum`.

        `spec` is the subscripts or, with sublists, the first operand: `einsum(a, [0, 1], b, [1])`.
        """
        return self._evaluate(einsum.einsum(spec, operands), keep, device, timeout)

    def softmax(
        self,
        x: Any,
        axis: int | Sequence[int] | None = -1,
        *,
        keep: bool = False,
        device: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """The softmax along one axis, several, or with None all of them."""
        return self._evaluate(softmax.softmax(x, axis), keep, device, timeout)

    def conv(
        self,
        x: Any,
        w: Any,
        bias: Any = None,
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] | str = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        *,
        keep: bool = False,
        device: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """A convolution, as PyTorch's `conv1d`, `conv2d` or `conv3d`, by the rank of `w`."""
        formula = conv.conv(x, w, bias, stride, padding, dilation, groups)
        return self._evaluate(formula, keep, device, timeout)

    def attention(
        self,
        q: Any,
        k: Any,
        v: Any,
        mask: Any = None,
        causal: bool = False,
        scale: float | None = None,
        *,
        keep: bool = False,
        device: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Scaled dot-product attention over [..., heads, rows, features].

        `k` and `v` may have fewer heads than `q`. A bool `mask` says which keys count, and a float
        one is added to the scores. `causal` aligns the last query with the last key.
        """
        formula = attention.attention(q, k, v, mask, causal, scale)
        return self._evaluate(formula, keep, device, timeout)

    def status(self) -> Status:
        """The server's devices and their use, once the tensors dropped so far are freed."""
        self._connection.sweep()
        response = self._connection.channel.call("GetStatus", b"")
        return _status.from_message(pb.GetStatusResponse.FromString(response))

    def close(self) -> None:
        """Cancels the requests under way, frees unnamed tensors, and ends a private server."""
        self._connection.close()

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Pool({self._connection.channel.address!r})"

    def _evaluate(
        self, formula: Formula, keep: bool, device: str | None, timeout: float | None
    ) -> Any:
        text, inputs, space = formula
        return self.run(text, inputs, space=space, keep=keep, device=device, timeout=timeout)

    def _make(self, recipe: Formula, device: str | None) -> Tensor:
        tensor: Tensor = self._evaluate(recipe, True, device, None)
        return tensor


def _tensor_name(name: str) -> str:
    if not text(name, "a tensor's name"):
        raise ArgumentError("a tensor's name cannot be empty")
    return name
