"""Throwaway certificates for localhost."""

from __future__ import annotations

import subprocess
from pathlib import Path


def certify(stem: Path, authority: Path | None = None) -> tuple[Path, Path]:
    """Makes and returns STEM.crt and STEM.key. With no authority's stem, it is one itself."""
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-noenc", "-days", "2", "-subj", f"/CN={stem.name}"]
    command += ["-out", str(certificate), "-keyout", str(key)]
    if authority:
        command += ["-CA", f"{authority}.crt", "-CAkey", f"{authority}.key"]
        command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:false"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
