"""The packages, and what is made of them. These tests fetch programs, so they need --long."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from .shell import ROOT, output


@pytest.fixture(scope="session")
def tools():
    """The bin/ of this folder's environment."""
    script = 'source tools/environment.sh && environment "$1"'
    file = Path(__file__).with_name("environment.yml")
    return Path(output("bash", "-c", script, "bash", file, cwd=ROOT).strip(), "bin")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages") / "dist"
    subprocess.run([ROOT / "dev", "package", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def unpack(dist, tmp_path_factory):
    def unpack(kind):
        (archive,) = dist.glob(f"tilepool-{kind}-*-linux-x86_64.tar.gz")
        with tarfile.open(archive) as tar:
            tar.extractall(parent := tmp_path_factory.mktemp("moved here"), filter="data")
        (folder,) = parent.iterdir()
        return folder

    return unpack


@pytest.fixture(scope="session")
def installed(unpack):
    return unpack("server")


@pytest.fixture
def elsewhere(installed, tmp_path):
    """Options for a process that has nothing but the server's package."""
    env = dict(PATH=str(installed / "bin"), HOME=str(tmp_path), TILEPOOL_DEVICES="cpu")
    return dict(env=env, cwd=tmp_path)


@pytest.fixture(scope="session")
def outside():
    """This environment, without the checkout."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
