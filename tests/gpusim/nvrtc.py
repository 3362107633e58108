"""Compiles the tests' CUDA C++ to PTX."""

import ctypes
import functools
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path


@functools.cache
def compile_ptx(source, architecture="sm_90a"):
    """The target is a real one, so that the assembler vouches for any inline PTX."""
    nvrtc = ctypes.CDLL(str(Path(sys.prefix) / "lib/libnvrtc.so.13"))
    program = c_void_p()

    def text_of(part):
        size = c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{part}")(program, text)
        return text.value.decode()

    options = [f"-arch={architecture}", "-std=c++20", "-default-device", "--fmad=false"]
    encoded = (c_char_p * len(options))(*map(str.encode, options))
    assert nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"test.cu", 0, None, None) == 0
    try:
        assert nvrtc.nvrtcCompileProgram(program, len(options), encoded) == 0, text_of("ProgramLog")
        return text_of("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


def ptx_of(name, architecture="sm_90a"):
    """Of a file in testdata/."""
    return compile_ptx((Path(__file__).parent / "testdata" / name).read_text(), architecture)
