"""TLS, and which of its files a server takes."""

import re

import pytest

from tests.support.basics import assert_serves, fails, invalid
from tests.support.certificates import certify
from tests.support.teams import token_of

TCP = "--listen=127.0.0.1:0"
INTERMEDIATE = "basicConstraints=CA:true"


@pytest.fixture
def authority(tmp_path):
    certify(tmp_path / "authority")
    return tmp_path / "authority"


@pytest.fixture
def tls_flags(authority, tmp_path):
    certificate, key = certify(tmp_path / "server", authority)
    return TCP, f"--tls_cert={certificate}", f"--tls_key={key}"


def test_tls(start_shared, authority, tls_flags, tmp_path):
    server, token = start_shared(None, *tls_flags), token_of("red")
    assert_serves(server.connect(token=token, ca=f"{authority}.crt"))
    stranger, _ = certify(tmp_path / "stranger")
    for way in ({}, dict(ca=stranger), dict(address=f"tls://{server.address}")):
        with fails("UNAVAILABLE"):
            server.connect(token=token, **way)


def test_mutual_tls(start_shared, authority, tls_flags, tmp_path):
    server = start_shared(None, *tls_flags, f"--tls_client_ca={authority}.crt")
    usual = dict(token=token_of("red"), ca=f"{authority}.crt")
    cert, key = certify(tmp_path / "client", authority)
    assert_serves(server.connect(**usual, cert=cert, key=key))
    strange_cert, strange_key = certify(tmp_path / "stranger")
    for identity in ({}, dict(cert=strange_cert, key=strange_key)):
        with fails("UNAVAILABLE"):
            server.connect(**usual, **identity)
    with invalid("not a certificate and its"):
        server.connect(**usual, cert=cert, key=strange_key)


def test_certificates_are_reloaded(start_shared, authority, tls_flags, tmp_path):
    server, token = start_shared(None, *tls_flags), token_of("red")
    before = server.connect(token=token, ca=f"{authority}.crt")
    (tmp_path / "server.key").write_text("half written")
    assert "the certificates stay as they were" in server.reload()
    assert_serves(server.connect(token=token, ca=f"{authority}.crt"))

    successor, _ = certify(tmp_path / "successor")
    certify(tmp_path / "server", tmp_path / "successor")
    server.reload()
    assert_serves(server.connect(token=token, ca=successor))
    assert_serves(before)


def append(path, *others):
    path.write_bytes(b"".join(file.read_bytes() for file in (path, *others)))


def renew(**options):
    return lambda folder: certify(folder / "server", folder / "authority", **options)


def cut_second_certificate(name, keep):
    def cut(folder):
        with (folder / name).open("ab") as file:
            file.write((folder / "authority.crt").read_bytes()[:keep])

    return cut


def pad_with_zeros(folder):
    with (folder / "server.crt").open("ab") as file:
        file.write(bytes(512))


def add_expired_intermediate(folder):
    old = dict(years=(2001, 2002), extension=INTERMEDIATE)
    middle, _ = certify(folder / "middle", folder / "authority", **old)
    append(certify(folder / "server", folder / "middle")[0], middle)


def expire_client_authority(folder):
    certify(folder / "clients", years=(2001, 2002))


BAD_FILES = {
    "cut chain": (cut_second_certificate("server.crt", 300), r"server.crt is cut off"),
    "chain cut in a header": (cut_second_certificate("server.crt", 9), r"server.crt is cut off"),
    "chain cut in a footer": (cut_second_certificate("server.crt", -9), r"server.crt is cut off"),
    "cut bundle": (cut_second_certificate("clients.crt", 300), r"clients.crt is cut off"),
    "zeros": (pad_with_zeros, r"server.crt has a zero byte"),
    "expired": (renew(years=(2001, 2002)), r"1 of \S+server.crt expired on 2002-01-01"),
    "early": (renew(years=(2991, 2992)), r"server.crt is not valid until 2991"),
    "expired intermediate": (add_expired_intermediate, r"2 of \S+server.crt expired"),
    "expired bundle": (expire_client_authority, r"clients.crt has no authority that is in date"),
    "short key": (renew(key_type="rsa1024"), r"server.key \(RSA, 1024 bits\): .*too small"),
    "unusable curve": (renew(key_type="secp256k1"), r"TLS does not work with .*server.key"),
    "a client's": (
        renew(extension="extendedKeyUsage=clientAuth"),
        r"server.crt is not for a server",
    ),
}


@pytest.fixture
def mutual(tls_flags, authority, tmp_path):
    """A server's flags, and a client's credentials that come from another authority."""
    bundle, _ = certify(tmp_path / "clients")
    cert, key = certify(tmp_path / "client", tmp_path / "clients")
    credentials = dict(token=token_of("red"), ca=f"{authority}.crt", cert=cert, key=key)
    return (*tls_flags, f"--tls_client_ca={bundle}"), credentials


@pytest.mark.parametrize(("spoil", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_file_that_does_not_work_is_named_and_not_taken(
    start_shared, mutual, tmp_path, spoil, cause
):
    flags, credentials = mutual
    server = start_shared(None, *flags)
    spoil(tmp_path)
    said = server.reload()
    assert re.search(f"the certificates stay as they were: .*{cause}", said), said
    assert server.metrics()["tilepool_last_reload_succeeded"] == 0
    assert server.connect(**credentials).names() == []
    with pytest.raises(RuntimeError, match=cause):
        start_shared(None, *flags)


@pytest.mark.parametrize("key_type", ["p384", "rsa2048"])
def test_files_that_work_are_taken_however_they_are_written(
    start_shared, mutual, tmp_path, key_type
):
    flags, credentials = mutual
    server = start_shared(None, *flags)
    middle, _ = certify(tmp_path / "middle", tmp_path / "authority", extension=INTERMEDIATE)
    chain, key = certify(tmp_path / "server", tmp_path / "middle", key_type=key_type)
    append(chain, middle, key)
    chain.write_text(f"Issued to us\n{chain.read_text()}# The end.", newline="\r\n")
    append(tmp_path / "clients.crt", certify(tmp_path / "old", years=(2001, 2002))[0])
    assert "reloaded" in server.reload()
    assert server.connect(**credentials).names() == []


def test_a_removed_authority_admits_no_more(start_shared, mutual, tmp_path):
    flags, credentials = mutual
    server = start_shared(None, *flags)
    server.connect(**credentials).close()
    certify(tmp_path / "clients")
    assert "reloaded" in server.reload()
    with fails("UNAVAILABLE"):
        server.connect(**credentials)
