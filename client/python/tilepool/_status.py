"""What a server reports about itself."""

from __future__ import annotations

from dataclasses import dataclass

from ._proto import tilepool_pb2 as pb


class Device(str):
    """A device's name, such as "cpu", as `device=` takes it. It carries the device's figures."""

    name: str
    description: str
    memory_limit: int  # In bytes: the team's quota, or else all that the device has.
    memory_used: int  # By the team.
    disabled_leaves: list[str]  # Those that failed the self-test, such as "wgmma".


@dataclass(frozen=True)
class Team:
    """A team's figures, as an admin sees them."""

    name: str
    weight: float
    devices: list[Device]
    compilations: int
    memory_used: int
    device_seconds: float
    requests: int  # Under way.
    stored_bytes: int


@dataclass(frozen=True)
class Status:
    """Apart from `teams`, all of it is about the caller's team."""

    devices: list[Device]
    compilations: int  # Kernels compiled since the server started; cache hits do not count.
    memory_used: int  # Bytes held by tensors and by requests under way.
    device_seconds: float  # Time spent running kernels.
    team: str
    teams: list[Team]  # For an admin, every team. For others, none.
    stored_bytes: int  # Of the named tensors' files.


def _device(message: pb.Device) -> Device:
    device = Device(message.name)
    device.name, device.description = message.name, message.description
    device.memory_limit, device.memory_used = message.memory_limit, message.memory_used
    device.disabled_leaves = list(message.disabled_leaves)
    return device


def _use(message: pb.Team | pb.GetStatusResponse) -> tuple[list[Device], int, int, float]:
    devices = [_device(device) for device in message.devices]
    return devices, message.compilations, message.memory_used, message.device_seconds


def from_message(message: pb.GetStatusResponse) -> Status:
    teams = [
        Team(team.name, team.weight, *_use(team), team.requests, team.stored_bytes)
        for team in message.teams
    ]
    return Status(*_use(message), message.team, teams, message.stored_bytes)
