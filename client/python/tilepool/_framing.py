"""Protocol Buffers framing, so that an array's bytes are copied no more than they must be."""

from __future__ import annotations

from google.protobuf.message import Message

_LENGTH_DELIMITED = 2


def head(size: int, *path: tuple[Message, str]) -> bytes:
    """The bytes which, with any `size` more behind them, make a serialized message.

    `path` leads from the outermost message to the `bytes` field that those fill: each step is a
    message, with its other fields set, and the name of the field to enter.
    """
    inner = b""
    for message, field in reversed(path):
        tag = message.DESCRIPTOR.fields_by_name[field].number << 3 | _LENGTH_DELIMITED
        inner = message.SerializeToString() + varint(tag) + varint(len(inner) + size) + inner
    return inner


def tail(serialized: bytes, *path: tuple[Message, str]) -> memoryview | None:
    """The inverse of `head`: the bytes behind it, or None if the message has another form."""
    size = len(serialized) - len(head(len(serialized), *path))
    # That head may be longer than the true one, by a byte for each length in it.
    for guess in range(max(size, 0), size + len(path) + 1):
        start = head(guess, *path)
        if len(start) + guess == len(serialized) and serialized.startswith(start):
            return memoryview(serialized)[len(start) :]
    return None


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
