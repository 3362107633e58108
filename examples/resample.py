"""Shrinks and enlarges a photograph with a Lanczos filter, and compares the pixels with Pillow's.

./dev python --peers examples/resample.py [--scale FACTOR]... [--save FOLDER] [PHOTO]

The default photograph comes with scikit-image: a cup of coffee, by Rachel Michetti (CC0).
"""

from __future__ import annotations

import argparse
import math
import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
import skimage.data

import tilepool as tp

LOBES = 3
TOLERANCE = 1  # Of 255 levels. Pillow sums in fixed point, so a near tie may round the other way.

# A recipe for one direction: pixel p is the sum over r of weights[p, r] * source[first[p] + r].
# When shrinking, the filter stretches to cover every source pixel. Its weights are normalised
# over the taps that lie inside the image.
FILTER = f"""
    centre = (p + 0.5) * f64(old) / size(p)
    stretch = maximum(f64(old) / size(p), 1)
    first[p]: i32 = maximum(floor(centre - {LOBES} * stretch + 0.5), 0)

    distance = (first[p] + r + 0.5 - centre) / stretch
    counts = abs(distance) < {LOBES} and first[p] + r < old
    tap[p, r]: f64 = where(counts, sinc(distance) * sinc(distance / {LOBES}), 0)
    weights[p, r]: f32 = tap[p, r] / sum(tap[p, r], r)
"""
# Across and then down. Like Pillow, this rounds to 8 bits in between; the conversion saturates.
RESIZE = """
    wide[y, q, c]: u8 = sum(across[q, s] * pad(image[y, left[q] + s, c]), s) + 0.5
    resized[p, q, c]: u8 = sum(down[p, r] * pad(wide[top[p] + r, q, c]), r) + 0.5
"""


def make_filter(pool: tp.Pool, old: int, new: int) -> tuple[tp.Tensor, tp.Tensor]:
    """Each new pixel's first tap and its weights, which stay on the server."""
    space = dict(p=new, r=math.ceil(2 * LOBES * max(old / new, 1)))
    made = pool.run(FILTER, dict(old=old), space=space, outputs=["first", "weights"], keep=True)
    return made["first"], made["weights"]


def resize(pool: tp.Pool, image: Any, width: int, height: int) -> Any:
    """Resizes an array of [rows, columns, channels] bytes."""
    top, down = make_filter(pool, image.shape[0], height)
    left, across = make_filter(pool, image.shape[1], width)
    return pool.run(RESIZE, dict(image=image, top=top, down=down, left=left, across=across))


def load_photo(path: str | None) -> Any:
    if path is None:
        return PIL.Image.fromarray(skimage.data.coffee())
    return PIL.ImageOps.exif_transpose(PIL.Image.open(path)).convert("RGB")


def compare(pool: tp.Pool, photo: Any, scale: float, folder: Path | None) -> bool:
    """Prints a row of the table, and says whether the two images match."""
    width, height = (max(round(side * scale), 1) for side in photo.size)
    ours = partial(resize, pool, np.asarray(photo), width, height)
    pillows = partial(photo.resize, (width, height), PIL.Image.Resampling.LANCZOS)
    resized = ours()
    difference = np.abs(resized.astype(int) - np.asarray(pillows()))
    times = [f"{min(timeit.repeat(run, number=1)) * 1e3:8.1f} ms" for run in (ours, pillows)]
    print(f"{width:5} x {height:<5} {difference.max():18} {np.mean(difference > 0):18.4%}", *times)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(resized).save(folder / f"{width}x{height}.png")
    return bool(difference.max() <= TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="by default, scikit-image's photograph of coffee")
    parser.add_argument("--scale", type=float, action="append", help="by default, 0.37 and 2.3")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write the results there")
    arguments = parser.parse_args()
    scales = arguments.scale or [0.37, 2.3]
    if not all(0 < scale < math.inf for scale in scales):
        parser.error("a scale must be a positive number")
    try:
        photo = load_photo(arguments.photo)
    except OSError as error:
        parser.error(str(error))

    print(f"From {photo.width} x {photo.height}, through RPC, beside Pillow in this process:\n")
    print("           to largest difference values that differ    tilepool      Pillow")
    with tp.connect() as pool:
        matches = [compare(pool, photo, scale, arguments.save) for scale in scales]
    if not all(matches):
        sys.exit(f"MISMATCH: a value differs from Pillow's by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
