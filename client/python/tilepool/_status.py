"""What a server reports about itself."""

from __future__ import annotations

from dataclasses import dataclass

from ._proto import tilepool_pb2 as pb


class Device(str):
    """A device's name, such as "cpu", as `device=` takes it. It carries the device's figures."""

    name: str
    description: str
    memory_limit: int  # In bytes.
    memory_used: int
    disabled_leaves: list[str]  # Those that failed the self-test, such as "wgmma".


@dataclass(frozen=True)
class Status:
    devices: list[Device]
    compilations: int  # Kernels compiled since the server started; cache hits do not count.
    memory_used: int  # Bytes held by tensors and by requests under way.
    device_seconds: float  # Time spent running kernels.


def _device(message: pb.Device) -> Device:
    device = Device(message.name)
    device.name, device.description = message.name, message.description
    device.memory_limit, device.memory_used = message.memory_limit, message.memory_used
    device.disabled_leaves = list(message.disabled_leaves)
    return device


def from_message(message: pb.GetStatusResponse) -> Status:
    devices = [_device(device) for device in message.devices]
    return Status(devices, message.compilations, message.memory_used, message.device_seconds)
