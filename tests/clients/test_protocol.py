"""The server as any gRPC client sees it, without the care that tilepool's own clients take."""

import json
import subprocess

import grpc
import pytest

from tests.support.basics import assert_serves
from tilepool._proto import tilepool_pb2 as pb

SERVICE = "tilepool.v1.TilepoolService"
FLOATS = dict(dtype=pb.DTYPE_F32, shape=[2])


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


def computation(*arrays):
    inputs = [pb.Input(name="x", array=pb.Array(**array)) for array in arrays]
    return pb.Computation(formula="y[i] = x[i]", inputs=inputs)


def run(channel, message):
    request = pb.RunRequest(computation=message).SerializeToString()
    return pb.RunResponse.FromString(channel.unary_unary(f"/{SERVICE}/Run")(request))


def assert_invalid(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT, caught.value.details()


def test_health(channel):
    serving = b"\x08\x01"  # HealthCheckResponse{status: SERVING}
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == serving


def test_reflection_lists_and_describes_the_service(channel):
    list_services = b"\x3a\x00"
    file_containing_symbol = bytes([0x22, len(SERVICE)]) + SERVICE.encode()
    reflect = channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    services, file = reflect(iter([list_services, file_containing_symbol]))
    assert SERVICE.encode() in services
    assert b"RunStreamRequest" in file


def test_one_call_with_no_session_serves_a_request(channel):
    array = dict(FLOATS, data=b"12345678")
    assert run(channel, computation(array)).results == [pb.Result(name="y", array=array)]


def test_a_run_frees_what_it_is_told_to_even_if_it_fails(channel):
    call = channel.unary_unary(f"/{SERVICE}/Run")
    kept = pb.Computation(formula="y[i:2] = i", keep_all=True)
    handle = run(channel, kept).results[0].tensor.handle
    reads = pb.Computation(formula="y[i] = x[i]", inputs=[pb.Input(name="x", handle=handle)])
    run(channel, reads)
    failing = pb.RunRequest(computation=pb.Computation(formula="y ="), free=[handle])
    assert_invalid(lambda: call(failing.SerializeToString()))
    with pytest.raises(grpc.RpcError) as caught:
        run(channel, reads)
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize(
    "arrays",
    [
        [dict(FLOATS, data=bytes(7))],
        [dict(FLOATS, data=bytes(9))],
        [dict(FLOATS, dtype=0, data=bytes(8))],
        [dict(FLOATS, dtype=99, data=bytes(8))],
        [dict(FLOATS, shape=[-2])],
        [dict(FLOATS, data=bytes(8))] * 2,
    ],
    ids=["short", "long", "no dtype", "unknown dtype", "negative", "named twice"],
)
def test_malformed_arrays(channel, pool, arrays):
    assert_invalid(lambda: run(channel, computation(*arrays)))
    assert_serves(pool)


RUN_START = dict(start=dict(computation=computation(FLOATS)))
PUT_START = dict(start=dict(array=FLOATS))


@pytest.mark.parametrize(
    "parts",
    [
        [],
        [dict(chunk=dict(name="x", data=bytes(8)))],
        [RUN_START, RUN_START],
        [RUN_START, dict(chunk=dict(name="x", data=bytes(7)))],
        [RUN_START, dict(chunk=dict(name="x", data=bytes(9)))],
        [RUN_START, dict(chunk=dict(name="z", data=bytes(8)))],
    ],
    ids=["empty", "no start", "two starts", "short", "long", "unknown name"],
)
def test_malformed_run_streams(channel, parts):
    requests = (pb.RunStreamRequest(**part).SerializeToString() for part in parts)
    assert_invalid(lambda: list(channel.stream_stream(f"/{SERVICE}/RunStream")(requests)))


@pytest.mark.parametrize(
    "parts",
    [
        [],
        [dict(start={})],
        [dict(data=bytes(8))],
        [PUT_START, dict(data=bytes(7))],
        [PUT_START, dict(data=bytes(9))],
    ],
    ids=["empty", "no source", "no start", "short", "long"],
)
def test_malformed_puts_leave_nothing(channel, pool, parts):
    before = pool.status().memory_used
    requests = (pb.PutRequest(**part).SerializeToString() for part in parts)
    assert_invalid(lambda: channel.stream_unary(f"/{SERVICE}/Put")(requests))
    assert pool.status().memory_used <= before


def test_version():
    assert "0.1.0" in subprocess.check_output(["tilepool-server", "--version"], text=True)


@pytest.mark.parametrize(
    "flag", ["--memory=lots", "--threads=-1", "--devices=abacus", "--log_format=morse", "--bogus"]
)
def test_a_bad_flag_is_named(start_server, flag):
    with pytest.raises(RuntimeError, match=flag.removeprefix("--").partition("=")[0]):
        start_server(flag)


def test_a_flag_wins_over_its_variable(start_server):
    def limit(*flags):
        server = start_server(*flags, env={"TILEPOOL_MEMORY": "32MiB"})
        return server.connect().status().devices[0].memory_limit

    assert (limit(), limit("--memory=16MiB")) == (32 << 20, 16 << 20)


def test_json_logs_and_a_clean_stop(start_server):
    server = start_server("--log_format=json")
    assert_serves(server.connect())
    server.stop()
    assert server.process.returncode == 0
    assert any("cpu" in str(json.loads(line)) for line in server.log().splitlines())
