"""Compiles the tests' CUDA C++."""

import ctypes
import functools
import os
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path


def _strings(texts):
    return (c_char_p * len(texts))(*map(str.encode, texts))


def compile_program(source, architecture, headers=None):
    """Returns the PTX, the cubin, and the log with the assembler's report.

    The target is a real one, so that the assembler vouches for any inline PTX.
    """
    nvrtc = ctypes.CDLL(str(Path(os.environ["CONDA_PREFIX"]) / "lib/libnvrtc.so.13"))
    program = c_void_p()

    def bytes_of(part):
        size = c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer)
        return buffer.raw

    options = [f"-arch={architecture}", "-std=c++20", "-default-device", "--fmad=false"]
    options += ["--no-cache", "--ptxas-options=-v"]
    headers = headers or {}
    included = len(headers), _strings(headers.values()), _strings(headers)
    assert nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"test.cu", *included) == 0
    try:
        failed = nvrtc.nvrtcCompileProgram(program, len(options), _strings(options))
        log = bytes_of("ProgramLog").decode()
        assert not failed, log
        return bytes_of("PTX").decode().rstrip("\0"), bytes_of("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


@functools.cache
def compile_ptx(source, architecture="sm_90a"):
    return compile_program(source, architecture)[0]


def ptx_of(name, architecture="sm_90a"):
    """Of a file in testdata/."""
    return compile_ptx((Path(__file__).parent / "testdata" / name).read_text(), architecture)
