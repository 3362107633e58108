import contextlib
import functools
import os

import pytest

import tilepool as tp
from tests.support.servers import running_server, trusting


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the long random sweeps")
    parser.addoption("--gpu", metavar="ARCH", help="make `pool` a simulated GPU, such as sm_90")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if "long" in marks(item)])
        items[:] = [item for item in items if "long" not in marks(item)]


def marks(item):
    return {mark.name for mark in item.iter_markers()}


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Keeps the user's settings out, and gives all servers one kernel cache.

    The cache is new, unless TILEPOOL_CACHE_DIR names one to reuse.
    """
    cache = os.environ.get("TILEPOOL_CACHE_DIR") or str(tmp_path_factory.mktemp("kernels"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TILEPOOL_")]:
            patch.delenv(name)
        patch.setenv("TILEPOOL_CACHE_DIR", cache)
        patch.setenv("TILEPOOL_DEVICES", "cpu")
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def server(environment, pytestconfig):
    """The server behind `pool`."""
    architecture = pytestconfig.getoption("--gpu")
    with running_server(env=trusting(architecture) if architecture else None) as running:
        yield running


@pytest.fixture(scope="session")
def pool(server):
    return server.connect()


@pytest.fixture(scope="module", params=["native", "avx2", "portable"])
def any_pool(request, pool):
    """A pool for each instruction set: the machine's own, and older ones."""
    if request.param == "native":
        yield pool
        return
    with running_server(env={"TILEPOOL_INTERNAL_VECTORS": request.param}) as server:
        older = server.connect()
        assert "kLanes == 16" not in older.explain("y = 1").kernels[0].source
        yield older


@pytest.fixture(params=["cpu", "sm_90"])
def each_pool(request):
    """`pool`, and then one on a simulated GPU."""
    if request.param == "cpu":
        return request.getfixturevalue("pool")
    return request.getfixturevalue("gpu")(request.param)


@pytest.fixture(autouse=True)
def report_a_crash(request):
    """If the shared server dies, this test shows its log, and the next gets a new one."""
    shared = request.getfixturevalue("server") if "server" in request.fixturenames else None
    logged = len(shared.log()) if shared else 0
    yield
    if shared:
        print(shared.log()[logged:], end="")  # Shown if the test failed.
    if shared and not shared.accepts():
        shared.kill()
        report = f"the server exited with {shared.process.returncode}:\n{shared.log()[-4000:]}"
        shared.start()
        pytest.fail(report, pytrace=False)


@pytest.fixture
def start_server():
    """`start_server(*flags, env=None)` gives a Server that is stopped when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, env=None: stack.enter_context(running_server(flags, env))


@pytest.fixture(scope="session")
def gpu_servers(environment):
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda architecture, **settings: stack.enter_context(
                running_server(env=trusting(architecture, **settings))
            )
        )


@pytest.fixture
def gpu(gpu_servers):
    """`gpu("sm_90", **settings)` gives a pool on such a simulated GPU, which tests share.

    Whatever the simulator finds fails the test, and the next one gets a new server.
    """
    used = {}

    def connect(architecture, **settings):
        server = gpu_servers(architecture, **settings)
        used.setdefault(server, len(server.log()))
        return pools.enter_context(tp.connect(server.address))

    with contextlib.ExitStack() as pools:
        yield connect
    for server, start in used.items():
        log = server.log()[start:]
        if "gpusim:" in log or not server.accepts():
            server.kill()
            server.start()
            pytest.fail(log[-4000:], pytrace=False)
