"""The folder for real GPUs works on the simulator, away from the checkout and its toolchain."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import SIMULATOR, simulated

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.long  # It fetches packages, and needs PyTorch.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("elsewhere") / "gpu-check"
    subprocess.run([ROOT / "dev", "gpu-check", path], check=True)
    (path.parent / "driver").mkdir()
    shutil.copy(SIMULATOR / "libcuda.so.1", path.parent / "driver")
    for library in Path(os.environ["CONDA_PREFIX"], "lib").glob("libnvrtc*"):
        (path.parent / "driver" / library.name).symlink_to(library)
    return path


def check(folder, *flags, loads_ptx=True, **settings):
    command = [ROOT / "dev", "python", "--peers", "-c", "import sys; print(sys.executable)"]
    python = subprocess.check_output(command, text=True).strip()
    env = simulated("sm_90", **settings) | {"LD_LIBRARY_PATH": str(folder.parent / "driver")}
    if not loads_ptx:
        del env["TILEPOOL_LOAD_PTX"]
    command = [python, folder, "--quick", "--seconds=3000", *flags]
    result = subprocess.run(command, cwd=folder.parent, env=env, check=False)
    report = (folder.parent / "gpu-check-report.txt").read_text()
    verdicts = dict(re.findall(r"^(\w+): (\w+)", report.partition("== summary ==")[2], re.M))
    assert result.returncode == ("FAILED" in verdicts.values())
    return report, verdicts


def test_the_server_needs_no_library_but_the_systems(folder):
    linked = subprocess.check_output(["/usr/bin/ldd", folder / "bin/tilepool-server"], env={})
    paths = re.findall(r"=> (\S+)", linked.decode())
    assert len(paths) > 10
    assert [path for path in paths if not path.startswith((str(folder), "/lib", "/usr/lib"))] == []


def test_the_client_needs_no_package_but_numpy_and_grpcio(folder):
    script = """
import sys, grpc, numpy
sys.path[:0] = ["python", f"python3.{sys.version_info[1]}"]
sys.modules.pop("google", None)
given = {name.partition(".")[0] for name in sys.modules}
import tilepool
for name, module in sys.modules.copy().items():
    if name.partition(".")[0] not in given:
        print(getattr(module, "__file__", None))
"""
    files = subprocess.check_output([sys.executable, "-IB", "-c", script], cwd=folder, text=True)
    assert str(folder / "python/tilepool/__init__.py") in files
    assert [file for file in files.splitlines() if "site-packages" in file] == []


def test_every_part_passes(folder):
    report, verdicts = check(folder)
    parts = ["self_test", "conformance", "benchmark", "pytorch", "models", "calibration", "rows"]
    assert verdicts == dict.fromkeys(parts, "passed")
    assert re.search(r"^bf16 256x256x256 NT +wgmma", report, re.M)


def test_the_other_parts_do_without_a_leaf_that_fails(folder):
    report, verdicts = check(
        folder, "--only", "self_test", "conformance", "benchmark", mutation="mbarrier_always_ready"
    )
    assert verdicts["self_test"] == "FAILED"
    assert (verdicts["conformance"], verdicts["benchmark"]) == ("passed", "passed")
    assert re.search(r"^bf16 256x256x256 NT +mma", report, re.M)


def test_a_leaf_that_fails_as_a_cubin_is_tried_as_ptx(folder):
    """The simulator refuses every cubin, and with this mutation wgmma is wrong either way."""
    report, verdicts = check(
        folder, "--only=self_test", "--rows=matmul", loads_ptx=False, mutation="no_wgmma_swizzle"
    )
    assert verdicts == dict(self_test="FAILED", rows="passed")
    assert "\nmma FAILS as a cubin, and passes as PTX." in report
    assert "\nwgmma FAILS as a cubin, and FAILS as PTX." in report
    assert "The other parts load PTX, and use these leaves: fma, mma." in report
    assert re.findall(r"^(\S+):$", report.partition("== rows")[2], re.M) == ["matmul"]
