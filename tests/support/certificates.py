"""Throwaway certificates for localhost."""

from __future__ import annotations

import subprocess
from pathlib import Path

NEW_KEYS = {
    "p256": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
    "p384": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"],
    "secp256k1": ["ec", "-pkeyopt", "ec_paramgen_curve:secp256k1"],
    "rsa1024": ["rsa:1024"],
    "rsa2048": ["rsa:2048"],
}


def certify(
    stem: Path,
    authority: Path | None = None,
    *,
    key_type: str = "p256",
    years: tuple[int, int] | None = None,
    extension: str = "basicConstraints=CA:false",
) -> tuple[Path, Path]:
    """Makes and returns STEM.crt and STEM.key. With no authority's stem, it is one itself.

    It is valid from the start of one of `years` to the start of the other, or for two days.
    """
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    command = ["openssl", "req", "-x509", "-newkey", *NEW_KEYS[key_type]]
    command += ["-noenc", "-subj", f"/CN={stem.name}"]
    command += ["-out", str(certificate), "-keyout", str(key)]
    if years:
        command += ["-not_before", f"{years[0]}0101000000Z", "-not_after", f"{years[1]}0101000000Z"]
    else:
        command += ["-days", "2"]
    if authority:
        command += ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key"]
        command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-addext", extension]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
