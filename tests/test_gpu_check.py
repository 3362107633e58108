"""The folder for real GPUs works on the simulator, away from the checkout and its toolchain."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .servers import SIMULATOR, simulated

ROOT = Path(__file__).resolve().parent.parent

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


def check(folder, **settings):
    command = [ROOT / "dev", "python", "--peers", "-c", "import sys; print(sys.executable)"]
    python = subprocess.check_output(command, text=True).strip()
    env = simulated("sm_90", **settings) | {"LD_LIBRARY_PATH": str(folder.parent / "driver")}
    result = subprocess.run([python, folder, "--quick"], cwd=folder.parent, env=env, check=False)
    report = (folder.parent / "gpu-check-report.txt").read_text()
    verdicts = dict(re.findall(r"^(\w+): (\w+)", report.partition("== summary ==")[2], re.M))
    assert result.returncode == ("FAILED" in verdicts.values())
    return report, verdicts


def test_the_server_needs_no_library_but_the_systems(folder):
    linked = subprocess.check_output(["/usr/bin/ldd", folder / "bin/tilepool-server"], env={})
    paths = re.findall(r"=> (\S+)", linked.decode())
    assert len(paths) > 10
    assert [path for path in paths if not path.startswith((str(folder), "/lib", "/usr/lib"))] == []


def test_every_part_passes(folder):
    report, verdicts = check(folder)
    parts = ["self_test", "conformance", "calibration", "benchmark", "rows"]
    assert verdicts == dict.fromkeys(parts, "passed")
    assert re.search(r"^bf16 256\^3 +wgmma", report, re.M)


def test_the_other_parts_do_without_a_leaf_that_fails(folder):
    report, verdicts = check(folder, mutation="mbarrier_always_ready")
    assert verdicts["self_test"] == "FAILED"
    assert (verdicts["conformance"], verdicts["benchmark"]) == ("passed", "passed")
    assert re.search(r"^bf16 256\^3 +mma", report, re.M)
