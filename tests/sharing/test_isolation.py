"""What one team can see of another, and take from it."""

import numpy as np
import pytest

from tests.support.basics import MIB, assert_serves, fails
from tests.support.servers import wait_until
from tests.support.teams import hash_of, token_of
from tilepool._proto import tilepool_pb2 as pb

from .work import run_request, stalled_puts

QUOTAS = dict(red=dict(memory="8MiB"), blue={})


def test_another_teams_handles_names_and_sessions_are_not_found(share, bare):
    server = share()
    red, blue = server.pool_of("red"), bare(server, "blue")
    secret = red.put(np.int32([7, 8]), name="secret")
    handle = secret._handle
    copy = run_request("y[i] = x[i]", dict(x=secret))
    for method, request in [
        ("Run", copy),
        ("Run", run_request("x[i] = 0", dict(x=secret))),
        ("Run", run_request("y = 1", keep_all=True, session=red._connection.session())),
        ("Explain", copy),
        ("Tune", pb.TuneRequest(start=pb.TuneStart(computation=copy.computation, seconds=1))),
        ("Download", pb.DownloadRequest(handle=handle)),
        ("View", pb.ViewRequest(handle=handle, shape=[1])),
        ("Put", pb.PutRequest(start=pb.PutStart(handle=handle))),
        ("GetTensor", pb.GetTensorRequest(name="secret")),
    ]:
        with fails("NOT_FOUND"):
            blue.call(method, request)
    blue.call("Free", pb.FreeRequest(handles=[handle], dropped=[handle]))

    other = server.pool_of("blue")
    assert (other.names(), other.status().memory_used) == ([], 0)
    other.put(np.int32([1]), name="secret").free()
    assert secret.numpy().tolist() == red.get("secret").numpy().tolist() == [7, 8]


@pytest.mark.parametrize(
    "take",
    [
        lambda pool: pool.zeros(9 * MIB, "u8"),
        lambda pool: pool.put(np.zeros(9 * MIB, np.uint8)),
        lambda pool: pool.run("y = sum(x[i], i)", dict(x=np.zeros(9 * MIB, np.uint8))),
        lambda pool: pool.run(f"y[i:{3 * MIB}] = f32(i)"),
        lambda pool: pool.run(f"t[i:{3 * MIB}] = f32(i); t[i64(t[1])] += 1; y = sum(t[i], i)"),
    ],
    ids=["tensor", "put", "input", "result", "temporary"],
)
def test_everything_counts_against_the_quota(share, take):
    server = share(QUOTAS)
    red = server.pool_of("red")
    with fails("RESOURCE_EXHAUSTED", "team red", "quota"):
        take(red)
    assert red.status().memory_used == 0
    assert_serves(red)


def test_a_stalled_upload_holds_only_its_own_teams_memory(share, bare):
    server = share(QUOTAS)
    red = server.pool_of("red")
    device = red.status().devices[0]
    with stalled_puts(bare(server, "red"), shape=[6 * MIB], device=device):
        wait_until(lambda: red.status().memory_used >= 6 * MIB, "the upload is counted")
        with fails("RESOURCE_EXHAUSTED", "quota"):
            red.put(np.zeros(3 * MIB, np.uint8), device=device)
        server.pool_of("blue").put(np.zeros(9 * MIB, np.uint8), device=device)
    wait_until(lambda: red.status().memory_used == 0, "the upload is forgotten")


def test_a_result_that_is_not_read_counts_and_holds_no_device(start_shared):
    server = start_shared()
    red = server.pool_of("red")
    blocks = red.stream(f"y[i:{32 * MIB}] = f32(i)")
    next(blocks)
    assert_serves(server.pool_of("blue"))
    assert red.status().memory_used >= 128 * MIB
    blocks.close()
    wait_until(lambda: red.status().memory_used == 0, "the result is dropped")


def test_a_lowered_quota_keeps_what_is_there(start_shared):
    server = start_shared()
    red = server.pool_of("red")
    held = red.put(np.ones(9 * MIB, np.uint8))
    server.set_teams(QUOTAS)
    assert held.numpy().all()
    with fails("RESOURCE_EXHAUSTED", "quota"):
        red.zeros(1)
    held.free()
    assert_serves(red)


@pytest.mark.parametrize("size", [100, 10_000, 3 * MIB])
def test_no_old_bytes_pass_between_teams(share, size):
    server = share()
    red, blue = server.pool_of("red"), server.pool_of("blue")
    device = red.status().devices[0]

    def litter():
        for tensor in [red.put(np.full(size, 255, np.uint8), device=device) for _ in range(4)]:
            tensor.free()

    litter()  # Then a tile that is nearly all padding.
    padded = blue.put(np.zeros(1, np.uint8), tiles=[(size,)], device=device)
    assert not padded.view(size).numpy().any()
    litter()  # Then a byte of which half is written.
    half = blue.run("y[i:1] = u4(0)", keep=True, device=device)
    assert not half.view(1, dtype="u8").numpy().any()
    if size < MIB:  # The simulator would take long.
        litter()  # Then a scatter that writes one element.
        inputs = dict(at=np.int32([0]), old=np.zeros(size, np.uint8))
        assert not blue.run("old[at[i]] = 0", inputs, device=device).any()


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_tokens_reach_no_log_error_or_metric(start_shared, log_format):
    server = start_shared(None, f"--log_format={log_format}")
    with fails("UNAUTHENTICATED") as refused:
        server.connect(token="secret-mistyped")
    with fails("INVALID_ARGUMENT") as failed:
        server.pool_of("red").run("y =")
    server.set_teams(dict(red=dict(token_sha256=[token_of("red")])))
    server.set_teams(dict(red=dict(token=token_of("red"))))
    everything = f"{server.log()} {server.metrics()} {refused.value} {failed.value}"
    assert "secret-" not in everything
    assert hash_of(token_of("red")) not in everything
