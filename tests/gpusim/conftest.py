import os
import shutil
from pathlib import Path

import pytest

from .calibration.driver import Device

LIBRARY = Path(__file__).resolve().parents[2] / "bazel-bin/tests/gpusim/libcuda.so.1"


@pytest.fixture
def fresh_library(tmp_path_factory, monkeypatch):
    """`fresh_library(seed=1)` gives the path of a simulator with those settings and no history.

    The loader takes a copy for another library, so one test's sticky error spares the next.
    """

    def copy(**settings):
        for name in [name for name in os.environ if name.startswith("GPUSIM_")]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(f"GPUSIM_{name.upper()}", str(value))
        copies.append(shutil.copy(LIBRARY, tmp_path_factory.mktemp("gpusim")))
        return copies[-1]

    copies = []
    yield copy
    for path in copies:
        os.unlink(path)


@pytest.fixture
def simulate(fresh_library):
    """`simulate("sm_80", seed=1)` gives the first Device of a fresh simulator."""
    return lambda devices="sm_90", **more: Device(0, fresh_library(devices=devices, **more))
