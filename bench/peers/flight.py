"""A Flight server that keeps what it is sent. As a program, it prints its port and serves."""

from __future__ import annotations

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import flight


class _Server(flight.FlightServerBase):  # type: ignore[misc]
    def do_put(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        self._table = None
        self._table = reader.read_all()

    def do_get(self, context: Any, ticket: Any) -> Any:
        return flight.RecordBatchStream(self._table)


class Flight:
    """It sends an array, and gets it back, in batches of `batch_bytes`."""

    def __init__(self, port: int, batch_bytes: int) -> None:
        self._client = flight.connect(f"grpc://127.0.0.1:{port}")
        self._batch_bytes = batch_bytes

    def put(self, array: NDArray[Any]) -> None:
        table = pa.table({"values": array})
        writer, _ = self._client.do_put(flight.FlightDescriptor.for_path("array"), table.schema)
        with writer:
            writer.write_table(table, self._batch_bytes // array.itemsize)

    def get(self, like: NDArray[Any]) -> NDArray[Any]:
        """Like a download, it fills one new array as the batches come."""
        array, filled = np.empty_like(like), 0
        for chunk in self._client.do_get(flight.Ticket(b"")):
            values = chunk.data.column(0).to_numpy()
            if len(values) == len(array):
                return np.asarray(values)
            array[filled : filled + len(values)] = values
            filled += len(values)
        return array


@contextlib.contextmanager
def serve(batch_bytes: int) -> Iterator[Flight]:
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Flight(int(process.stdout.readline()), batch_bytes)
        finally:
            process.kill()


if __name__ == "__main__":
    server = _Server("grpc://127.0.0.1:0")
    print(server.port, flush=True)
    server.serve()
