"""Who the client is, and whom it trusts."""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from ._errors import ArgumentError, text
from ._loopback import is_loopback

File = str | os.PathLike[str]

_TLS_SCHEME = "tls://"


@dataclass(frozen=True)
class Tls:
    """The contents of PEM files."""

    ca: bytes | None  # With none, the public authorities.
    cert: bytes | None
    key: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Endpoint:
    address: str
    token: str = field(default="", repr=False)
    tls: Tls | None = None

    @property
    def may_use_proxy(self) -> bool:
        """A proxy could read a plaintext connection, and its loopback is not ours."""
        return self.tls is not None and not is_loopback(self.address)


def endpoint(
    address: str | None,
    token: str | None,
    ca: File | None,
    cert: File | None,
    key: File | None,
    plaintext_token: bool | None,
) -> Endpoint | None:
    """Completes `connect`'s arguments from the environment. None if there is no address."""
    source = "TILEPOOL_ADDRESS" if address is None else "the address"
    address = os.environ.get("TILEPOOL_ADDRESS") if address is None else address
    has_files = (ca, cert, key) != (None, None, None)
    if address is None:
        if has_files or token:
            raise ArgumentError("a token or a certificate needs an address, or TILEPOOL_ADDRESS")
        return None
    address = text(address, source).strip()
    if not (target := address.removeprefix(_TLS_SCHEME)):
        raise ArgumentError(f"{source} is empty: name a server, or leave it out for a private one")
    token = os.environ.get("TILEPOOL_TOKEN", "") if token is None else token
    if not isinstance(token, str) or not all("!" <= letter <= "~" for letter in token.strip()):
        raise ArgumentError("a token is a string of ASCII characters, with no spaces")
    token = token.strip()
    tls = _read_tls(ca, cert, key) if has_files or target != address else None
    if token and not tls and not is_loopback(target) and not _allows(plaintext_token):
        raise ArgumentError(
            f"the token would go to {target} in clear: use tls://{target} or, on a network that "
            "you trust, plaintext_token=True or TILEPOOL_PLAINTEXT_TOKEN=1"
        )
    return Endpoint(target, token, tls)


def _allows(plaintext_token: bool | None) -> bool:
    if plaintext_token is None:
        word = os.environ.get("TILEPOOL_PLAINTEXT_TOKEN", "")
        if word.lower() not in ("", "0", "false", "1", "true"):
            raise ArgumentError(
                f"TILEPOOL_PLAINTEXT_TOKEN must be 1, true, 0 or false, not {word!r}"
            )
        return word.lower() in ("1", "true")
    if not isinstance(plaintext_token, bool):  # The string "false" would be true.
        raise ArgumentError(f"plaintext_token must be True or False, not {plaintext_token!r}")
    return plaintext_token


def _read_tls(ca: File | None, cert: File | None, key: File | None) -> Tls:
    if (cert is None) != (key is None):
        raise ArgumentError("cert and key go together")
    tls = Tls(_read(ca, "ca"), _read(cert, "cert"), _read(key, "key"))
    # gRPC would only say that it cannot connect.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca is not None:
            context.load_verify_locations(ca)
    except ssl.SSLError:
        raise ArgumentError(f"{ca} has no certificate in PEM form") from None
    try:
        if cert is not None:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        message = f"{cert} and {key} are not a certificate and its unencrypted key, in PEM form"
        raise ArgumentError(message) from None
    return tls


def _read(file: File | None, what: str) -> bytes | None:
    if file is None:
        return None
    if not isinstance(file, str | os.PathLike) or "-----BEGIN" in str(file):
        raise ArgumentError(f"{what} must be the path of a PEM file")
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ArgumentError(f"cannot read the {what} file {file}: {error.strerror}") from None
