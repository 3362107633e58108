"""A server that teams share, and bare gRPC calls to it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import grpc

import tilepool as tp
from tests.support.servers import Server

Teams = Mapping[str, Mapping[str, Any]]  # By name, each team's keys in the teams file.


def token_of(team: str) -> str:
    return f"secret-of-{team}"


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def teams_text(teams: Teams) -> str:
    lines = ["teams:"]
    for name, settings in teams.items():
        keys = {"token_sha256": [hash_of(token_of(name))], **settings}
        lines += [f"  - name: {name}", *(f"    {key}: {json.dumps(keys[key])}" for key in keys)]
    return "\n".join(lines) + "\n"


class SharedServer(Server):
    """Each team's token is `token_of` its name. Metrics are on."""

    def __init__(
        self,
        directory: Path,
        teams: Teams,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.teams_file = directory / "teams.yaml"
        self.teams_file.write_text(teams_text(teams))
        own = [f"--teams={self.teams_file}", "--metrics_listen=127.0.0.1:0"]
        super().__init__(directory, [*own, *flags], env)

    def pool_of(self, team: str) -> tp.Pool:
        return self.connect(token=token_of(team))

    def set_teams(self, teams: Teams) -> str:
        self.teams_file.write_text(teams_text(teams))
        return self.reload()

    def figure(self, name: str, team: str) -> float:
        """The sum of a metric's samples for a team."""
        return sum(
            value
            for sample, value in self.metrics().items()
            if sample.startswith(f"tilepool_{name}{{") and f'team="{team}"' in sample
        )


class BareClient:
    """Calls with none of the client's care: no checks, no retries and no session."""

    def __init__(self, address: str, team: str | None = None) -> None:
        self.channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        self.metadata = [("authorization", f"Bearer {token_of(team)}")] if team else []

    def start(self, method: str, requests: Any) -> Any:
        """Returns the call, which yields the responses' bytes. `requests` may be one message."""
        requests = [requests] if hasattr(requests, "SerializeToString") else requests
        stub = self.channel.stream_stream(f"/tilepool.v1.TilepoolService/{method}")
        return stub((request.SerializeToString() for request in requests), None, self.metadata)

    def run(self, request: Any) -> Any:
        """Starts a Run, and returns its future."""
        stub = self.channel.unary_unary("/tilepool.v1.TilepoolService/Run")
        return stub.future(request.SerializeToString(), None, self.metadata)

    def call(self, method: str, requests: Any) -> bytes:
        """Returns the last response, or raises a tp.Error."""
        try:
            response: bytes = [b"", *self.start(method, requests)][-1]
        except grpc.RpcError as error:
            raise tp.Error(error.code().name, error.details()) from None
        return response

    def is_serving(self) -> bool:
        response: bytes = self.channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
        return response == b"\x08\x01"

    def __enter__(self) -> BareClient:
        return self

    def __exit__(self, *exception: object) -> None:
        self.channel.close()
