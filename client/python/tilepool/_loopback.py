"""Whether an address stays on this machine, going by its text alone."""

from __future__ import annotations

import ipaddress
import re

# A bare IPv6 address has no port, and matches neither.
_HOST_AND_PORT = re.compile(r"\[(.*)\](?::\w*)?|([^:]*)(?::\w*)?")


def is_loopback(address: str) -> bool:
    """`address` has one of gRPC's forms. No name but localhost counts: DNS may change it."""
    scheme, _, rest = address.partition(":")
    if scheme in ("unix", "unix-abstract"):
        return True
    if scheme in ("ipv4", "ipv6"):
        return all(map(_is_own_host, rest.removeprefix("///").split(",")))
    return _is_own_host(rest.removeprefix("///") if scheme == "dns" else address)


def _is_own_host(host_and_port: str) -> bool:
    match = _HOST_AND_PORT.fullmatch(host_and_port)
    host = (match[1] or match[2] or "") if match else host_and_port
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    number = getattr(number, "ipv4_mapped", None) or number
    return number.is_loopback or number.is_unspecified  # To dial 0.0.0.0 is to dial this machine.
