"""The server's own check of each leaf: as a cubin and, if that fails, as PTX.

NVRTC's assembler makes the cubin, and the driver's assembles the PTX. So a leaf that fails only one
way points to an assembler or to the loader, and one that fails both ways to its own source.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from .serving import server_environment, sound_settings_file
from .task import Task

LEAVES = ("fma", "mma", "wgmma")
IMAGES = {"a cubin": "0", "PTX": "1"}  # The value of TILEPOOL_LOAD_PTX for each.


@dataclass(frozen=True)
class Attempt:
    leaf: str
    image: str
    passed: bool
    printed: str

    @property
    def is_absent(self) -> bool:
        return self.passed and f" {self.leaf} " not in self.printed


def settings_for(image: str, leaves: Sequence[str]) -> dict[str, str]:
    return {"TILEPOOL_LOAD_PTX": IMAGES[image], "TILEPOOL_INTERNAL_LEAVES": ",".join(leaves)}


def attempt(image: str, seconds: float, leaf: str) -> Attempt:
    """A leaf that faults or hangs takes its server with it, so each has a process to itself."""
    try:
        result = subprocess.run(
            ["tilepool-server", "--self_test"],
            env={**os.environ, **server_environment(), **settings_for(image, [leaf])},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as expired:
        printed = (expired.stdout or b"").decode(errors="replace")
        return Attempt(leaf, image, False, f"{printed}It had not ended after {seconds:.0f} s.")
    return Attempt(leaf, image, result.returncode == 0, result.stdout.decode(errors="replace"))


def attempt_each(image: str, seconds: float) -> dict[str, Attempt]:
    with ThreadPoolExecutor(len(LEAVES)) as executor:
        attempts = list(executor.map(partial(attempt, image, seconds), LEAVES))
    present = {each.leaf: each for each in attempts if not each.is_absent}
    for leaf, each in present.items():
        print(f"{leaf}, as {image}:\n{each.printed.rstrip()}")
    return present


def describe(attempts: Sequence[Attempt]) -> str:
    outcomes = (f"{'passes' if each.passed else 'FAILS'} as {each.image}" for each in attempts)
    return f"{attempts[0].leaf} {', and '.join(outcomes)}."


def best_way(results: Mapping[str, Mapping[str, Attempt]]) -> tuple[str, list[str]]:
    """The image under which most leaves passed, and those leaves. The first image wins a tie."""
    sound = {
        image: [leaf for leaf, each in attempts.items() if each.passed]
        for image, attempts in results.items()
    }
    return max(sound.items(), key=lambda way: len(way[1]))


def run(task: Task) -> None:
    images = ["PTX"] if os.environ.get("TILEPOOL_LOAD_PTX") == "1" else list(IMAGES)
    results: dict[str, dict[str, Attempt]] = {}
    for number, image in enumerate(images):
        # A server loads all its kernels one way, so the leaves that have passed are tried too.
        results[image] = attempt_each(image, 0.9 * task.seconds_left() / (len(images) - number))
        if number == 0:
            for leaf, each in results[image].items():
                task.note(leaf, each.passed)
        if all(each.passed for each in results[image].values()):
            break

    print()
    for leaf in LEAVES:
        if attempts := [tried[leaf] for tried in results.values() if leaf in tried]:
            print(describe(attempts))
    image, leaves = best_way(results)
    if leaves:
        sound_settings_file().write_text(json.dumps(settings_for(image, leaves)))
        print(f"The other parts load {image}, and use these leaves: {', '.join(leaves)}.")
