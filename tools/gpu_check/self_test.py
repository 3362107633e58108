"""The server's own check of each fast leaf."""

from __future__ import annotations

import os
import subprocess

from .serving import server_environment, sound_leaves_file


def passes(seconds: float, **variables: str) -> bool:
    env = {**os.environ, **server_environment(), **variables}
    try:
        return subprocess.call(["tilepool-server", "--self_test"], env=env, timeout=seconds) == 0
    except subprocess.TimeoutExpired:
        print(f"It had not ended after {seconds} s.")
        return False


def run(quick: bool) -> bool:
    if passes(45):
        return True
    # A leaf that faults or hangs takes the whole server with it, so each gets a process to itself.
    sound = ["fma"]
    for leaf in ("mma", "wgmma"):
        sound_leaves_file().write_text(",".join(sound))
        print(f"\nAgain, with no fast leaf but {leaf}:")
        if passes(15, TILEPOOL_INTERNAL_LEAVES=leaf):
            sound.append(leaf)
    sound_leaves_file().write_text(",".join(sound))
    print(f"\nThe other parts use only these leaves: {', '.join(sound)}.")
    return False
