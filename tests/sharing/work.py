"""Work that stays under way for as long as a test needs."""

import contextlib
import threading

from tests.support.basics import ENDLESS_SUM
from tests.support.servers import trusting, wait_until
from tilepool._proto import tilepool_pb2 as pb

CALLS_AT_ONCE = 256


def run_request(formula, inputs=None, **fields):
    """`inputs` are Tensors."""
    handles = [pb.Input(name=name, handle=value._handle) for name, value in (inputs or {}).items()]
    return pb.RunRequest(computation=pb.Computation(formula=formula, inputs=handles, **fields))


def start_endless(server, client, team, formula=ENDLESS_SUM, inputs=None, **fields):
    """Returns the call once it has had some device time."""
    before = server.figure("device_seconds_total", team)
    call = client.run(run_request(formula, inputs, **fields))
    wait_until(lambda: server.figure("device_seconds_total", team) > before, "the work runs")
    return call


def wait_for_requests(server, team, count):
    wait_until(lambda: server.figure("requests_under_way", team) == count, f"{count} are under way")


def refusals(server):
    return sum(value for name, value in server.metrics().items() if "RESOURCE_EXHAUSTED" in name)


@contextlib.contextmanager
def stalled_puts(client, count=1, shape=(1,), **fields):
    """Uploads of bytes that send their start, and then nothing."""
    over = threading.Event()

    def requests():
        array = pb.Array(dtype=pb.DTYPE_U8, shape=shape)
        yield pb.PutRequest(start=pb.PutStart(array=array, **fields))
        over.wait()

    calls = [client.start("Put", requests()) for _ in range(count)]
    try:
        yield calls
    finally:
        for call in calls:
            call.cancel()
        over.set()


TWO_GPUS = trusting("sm_80,sm_90", clock_khz=1000)
