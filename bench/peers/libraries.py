"""Loads the peers' shared libraries."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from pathlib import Path


@functools.cache
def library(name: str) -> ctypes.CDLL:
    # PyTorch brings its own copies of these symbols, which must not stand in for the library's.
    return ctypes.CDLL(str(Path(sys.prefix, "lib", name)), os.RTLD_LOCAL | os.RTLD_DEEPBIND)
