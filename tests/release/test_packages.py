"""The packages work away from the checkout and its toolchain."""

import os
import re
import shutil
import sys

import pytest
import tomllib

from tests.support.manual import block, fenced
from tests.support.servers import SIMULATOR, simulated

from .shell import ROOT, output

pytestmark = pytest.mark.long

PROJECT = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]
REQUIRED = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dask"]]
MATMUL = """
import numpy as np
import tilepool as tp

a = np.arange(1000 * 700, dtype=np.float32).reshape(1000, 700) % 7
with tp.connect() as pool:
    assert (pool.matmul(a, a.T) == a @ a.T).all()
    print(pool.status().devices[0].name)
"""
CLIENT_TESTS = ["arrays", "command", "dask", "requests", "streaming", "tensors"]


def install(python, folder, env, *requirements):
    output(python, "-m", "venv", folder, env=env)
    output(folder / "bin/python", "-m", "pip", "install", *requirements, env=env)
    return folder / "bin/python"


@pytest.mark.parametrize("versions", ["lowest", "newest"])
def test_the_wheel(versions, dist, tools, tmp_path, outside, elsewhere):
    (wheel,) = dist.glob("tilepool-*.whl")
    lowest = [requirement.replace(">=", "==") for requirement in REQUIRED]
    python, pins = (tools / "python", lowest) if versions == "lowest" else (sys.executable, [])
    python = install(python, tmp_path / "venv", outside, f"{wheel}[dask]", "pytest", *pins)
    assert output(python, "-c", MATMUL, **elsewhere) == "cpu\n"
    assert output(python.with_name("tilepool"), "run", "y = 6 * 7", **elsewhere).split()[-1] == "42"

    shutil.copytree(ROOT / "tests", tmp_path / "tests")
    files = [f"tests/clients/test_{name}.py" for name in CLIENT_TESTS]
    files.append("tests/cuda/test_spreading.py")
    print(output(python, "-m", "pip", "freeze", env=outside))
    output(python, "-m", "pytest", "-q", *files, **elsewhere)


def test_the_torch_extra_runs_the_tutorial(dist, tmp_path, outside, installed):
    (wheel,) = dist.glob("tilepool-*.whl")
    python = install(sys.executable, tmp_path / "venv", outside, f"{wheel}[torch]", "transformers")
    (script,) = (text for language, text in fenced("fine_tuning.md") if language == "python")
    env = outside | dict(PATH=str(installed / "bin"))  # The rest says how to reach the model.
    steps = output(python, "-c", script, env=env, cwd=tmp_path).splitlines()
    first, last = (float(step.split()[1]) for step in (steps[0], steps[-1]))
    assert last < first / 2
    assert (tmp_path / "tuned/model.safetensors").exists()


def test_the_client_installs_from_git(tmp_path, outside, elsewhere):
    url = f"git+file://{ROOT}#subdirectory=client/python"
    python = install(sys.executable, tmp_path / "venv", outside, url)
    assert output(python, "-c", MATMUL, **elsewhere) == "cpu\n"


def test_the_server_brings_its_own_compiler_for_gpus(tmp_path, elsewhere, installed):
    shutil.copy(SIMULATOR / "libcuda.so.1", tmp_path)
    elsewhere["env"] |= simulated("sm_90") | dict(LD_LIBRARY_PATH=str(tmp_path), LD_DEBUG="files")
    elsewhere["env"]["LD_DEBUG_OUTPUT"] = str(tmp_path / "loaded")
    assert "wgmma bf16: ok" in output("tilepool-server", "--self_test", **elsewhere)
    loaded = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
    libraries = set(re.findall(r"calling init: (.*nvrtc.*)", loaded))
    assert libraries
    assert all(library.startswith(str(installed)) for library in libraries)


@pytest.mark.parametrize("kind", ["server", "cpp"])
def test_an_archive_has_its_licences_and_no_path_of_the_toolchain(unpack, kind):
    folder = unpack(kind)
    assert folder.name == f"tilepool-{kind}-{PROJECT['version']}-linux-x86_64"
    expected = {"libgrpc", "libabseil", "openssl", "libstdcxx"}
    expected |= {"cuda-nvrtc", "lld", "libllvm22"} if kind == "server" else set()
    assert expected <= {text.parent.name for text in folder.glob("licenses/*/*")}
    prefix = os.environb[b"CONDA_PREFIX"]
    assert [
        path for path in folder.rglob("*") if path.is_file() and prefix in path.read_bytes()
    ] == []
    shutil.rmtree(folder)


@pytest.mark.skipif(
    not shutil.which("c++", path=os.defpath), reason="it uses the system's compiler"
)
@pytest.mark.parametrize("build_type", ["Debug", "Release"])
def test_a_cmake_project(build_type, unpack, tools, tmp_path, elsewhere):
    (tmp_path / "CMakeLists.txt").write_text(block("installing.md", "find_package"))
    shutil.copy(ROOT / "examples/fused_matmul.cc", tmp_path / "main.cc")
    head, alias, body = block("clients.md", "Pool::Connect(").partition("client;\n")
    with (tmp_path / "main.cc").open("a") as source:
        source.write(f"{head}{alias}absl::Status Snippet() {{{body} return values.status(); }}")
    system = dict(env={"PATH": os.defpath}, cwd=tmp_path)
    settings = [f"-DCMAKE_PREFIX_PATH={unpack('cpp')}", f"-DCMAKE_BUILD_TYPE={build_type}"]
    settings += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}"]
    output(tools / "cmake", "-B", "build", *settings, **system)
    output(tools / "cmake", "--build", "build", **system)
    assert "largest error" in output(tmp_path / "build/app", **elsewhere)
