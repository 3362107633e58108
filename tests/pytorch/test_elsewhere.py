"""What needs another environment: real models, and the newest PyTorch."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.long


def with_peers(*arguments):
    subprocess.run([ROOT / "dev", "python", "--peers", *arguments], cwd=ROOT, check=True)


@pytest.mark.parametrize("check", ["inference", "generation", "fine_tuning", "architectures"])
def test_real_models(check):
    with_peers("-m", "tests.pytorch.real_models", check)


def test_the_example():
    with_peers("examples/finetune.py")


def test_the_newest_pytorch():
    script = (
        'source tools/environment.sh && "$(environment tests/pytorch/newest.yml)/bin/python" "$@"'
    )
    subprocess.run(
        ["bash", "-c", script, "bash", "-m", "pytest", "tests/pytorch"], cwd=ROOT, check=True
    )
