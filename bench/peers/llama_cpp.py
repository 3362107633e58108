"""llama.cpp's own programs, on a model that they convert to Q4_0.

Its package has kernels for SSE3 alone, which are several times slower. So the same version of those
is built for this processor, from the source that llama-cpp-python carries, and takes their place.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..machine import CORES

SOURCE_VERSION = "0.3.20"


def _run(program: str, *arguments: object, **variables: str) -> str:
    path = Path(sys.prefix, "bin", program)
    command = [sys.executable] * (path.suffix == ".py") + [str(path), *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, input="", capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(f"{program} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def _native_kernels(scratch: Path) -> Path:
    """Building them takes a minute or two, so they are kept in the environment."""
    features = re.findall(r"^(?:flags|Features).*", Path("/proc/cpuinfo").read_text(), re.M)[0]
    library = Path(sys.prefix, f"ggml-cpu-{zlib.crc32(features.encode()):08x}.so")
    if not library.exists():
        package = "llama_cpp_python"
        wanted = "--no-binary", package, f"{package}=={SOURCE_VERSION}"
        _run("pip", "download", "--no-deps", "--dest", scratch, *wanted)
        shutil.unpack_archive(
            scratch / f"{package}-{SOURCE_VERSION}.tar.gz", scratch, filter="data"
        )
        source, build = scratch / f"{package}-{SOURCE_VERSION}/vendor/llama.cpp", scratch / "build"
        tools = {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "CC": "gcc", "CXX": "g++"}
        options = "-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DLLAMA_BUILD_COMMON=OFF"
        _run("cmake", "-S", source, "-B", build, *options, **tools)
        _run("cmake", "--build", build, "--target", "ggml-cpu", "-j", CORES, **tools)
        shutil.copy(build / "bin/libggml-cpu.so", library)
    return library


class LlamaCpp:
    def __init__(self, model: Path, scratch: Path) -> None:
        kernels = {
            "LD_PRELOAD": str(_native_kernels(scratch)),
            "LD_LIBRARY_PATH": f"{sys.prefix}/lib",
        }
        self._run: Callable[..., str] = partial(_run, **kernels)
        self._wide, self._file = scratch / "f32.gguf", scratch / "q4_0.gguf"
        _run("convert_hf_to_gguf.py", model, "--outtype", "f32", "--outfile", self._wide)
        # By default it would keep the largest matrix in 8 bits, and so be slower.
        _run("llama-quantize", "--pure", self._wide, self._file, "Q4_0")

    def complete(self, prompt: str, tokens: int) -> str:
        options = "--temp", 0, "-no-cnv", "--no-display-prompt"
        return self._run("llama-completion", "-m", self._file, "-p", prompt, "-n", tokens, *options)

    def seconds_per_token(self, context: int, tokens: int) -> float:
        return self._time("-d", context, "-p", 0, "-n", tokens, "-r", 1)

    def seconds_per_prompt_token(self, tokens: int) -> float:
        return self._time("-p", tokens, "-n", 0, "-r", 1)

    def divergence(self, text: str, context: int) -> float:
        """From its own f32 model, over the second half of the text's first `context` tokens."""
        source, exact = self._wide.with_suffix(".txt"), self._wide.with_suffix(".logits")
        source.write_text(text)
        options = "-c", context, "--chunks", 1, "--kl-divergence-base", exact
        self._run("llama-perplexity", "-m", self._wide, "-f", source, *options)
        report = self._run("llama-perplexity", "-m", self._file, *options, "--kl-divergence")
        return float(re.findall(r"Mean +KLD: *([\d.]+)", report)[0])

    def _time(self, *sizes: object) -> float:
        (row,) = json.loads(
            self._run("llama-bench", "-m", self._file, "-t", CORES, *sizes, "-o", "json")
        )
        return 1 / float(row["avg_ts"])
