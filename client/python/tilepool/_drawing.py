"""Draws a plan's tiling as SVG: a row for each kernel, and in it a panel for each level.

A panel shows one tile of the level above, cut on the two axes that the level cuts most.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING

from ._partitioning import Level

if TYPE_CHECKING:
    from ._plan import Kernel, Plan

_MOST_KERNELS = 24
_MOST_LINES = 32  # Along one side. With more, they would run together.
_SIDE = 150
_LEAST_SIDE = 30
_PANEL_WIDTH = 250
_ROW_HEIGHT = 275
_MARGIN = 16
_LETTER_WIDTH = 7.3
_COLOURS = {"cubes": "#2a6fb0", "walk": "#c2641a", "planes": "#2e8555", "units": "#8a4baf"}


def draw(plan: Plan) -> str:
    kernels = plan.kernels[:_MOST_KERNELS]
    titles = [_title(kernel) for kernel in kernels]
    more = len(plan.kernels) - len(kernels)
    footer = f"on {plan.device}" + (f"; {more} more kernels are not drawn" if more else "")
    panels = max([1, *(len(kernel.partitioning.levels) for kernel in kernels)])
    letters = max(map(len, [footer, *titles]))
    width = 2 * _MARGIN + round(max(panels * _PANEL_WIDTH, letters * _LETTER_WIDTH))
    height = 2 * _MARGIN + len(kernels) * _ROW_HEIGHT + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for row, (kernel, title) in enumerate(zip(kernels, titles, strict=True)):
        top = _MARGIN + row * _ROW_HEIGHT
        parts.append(_text(_MARGIN, top + 12, title, 'font-weight="bold"'))
        box = kernel.space.extents
        for column, level in enumerate(kernel.partitioning.levels):
            parts.append(f'<g transform="translate({_MARGIN + column * _PANEL_WIDTH} {top + 24})">')
            parts += [*_panel(box, level), "</g>"]
            box = box | level.edges
        if not kernel.partitioning.levels:
            parts.append(_text(_MARGIN, top + 36, "uncut"))
    return "\n".join([*parts, _text(_MARGIN, height - _MARGIN, footer), "</svg>\n"])


def _title(kernel: Kernel) -> str:
    space = " ".join(f"{axis}={extent}" for axis, extent in kernel.space.extents.items())
    return f"{kernel.result}: {kernel.family} over {space or 'one point'}, leaf {kernel.leaf}"


def _panel(box: Mapping[str, int], level: Level) -> Iterator[str]:
    edges = {axis: level.edges.get(axis, extent) or 1 for axis, extent in box.items()}
    counts = {axis: -(-extent // edges[axis]) for axis, extent in box.items()}
    chosen = sorted(box, key=lambda axis: (-counts[axis], axis not in level.edges, -box[axis]))[:2]
    down, across = ["", "", *(axis for axis in box if axis in chosen)][-2:]
    # The last tile on an axis may overhang it.
    spans = [max(counts[axis], 1) * edges[axis] if axis else 1 for axis in (down, across)]
    height, width = (max(_SIDE * span / max(spans), _LEAST_SIDE) for span in spans)
    rows, columns = (max(counts.get(axis, 1), 1) for axis in (down, across))
    colour = _COLOURS[level.takers]

    yield '<g transform="translate(18 18)">'
    filled = height * box.get(down, 1) / spans[0], width * box.get(across, 1) / spans[1]
    yield _rectangle(*filled, f'fill="{colour}" fill-opacity="0.15"')
    yield _rectangle(max(height / rows, 2), max(width / columns, 2), f'fill="{colour}"')
    lines = [f"M0 {y:.1f}h{width:.1f}" for y in _cuts(height, rows)]
    lines += [f"M{x:.1f} 0v{height:.1f}" for x in _cuts(width, columns)]
    yield f'<path d="{"".join(lines)}" stroke="{colour}" stroke-width="0.5"/>'
    yield _rectangle(height, width, f'fill="none" stroke="{colour}"')
    if across:
        yield _text(0, -5, f"{across}={box[across]}")
    if down:
        yield _text(0, -5, f"{down}={box[down]}", 'transform="rotate(-90)" text-anchor="end"')
    yield "</g>"

    tiles = math.prod(counts.values())
    factors = [str(count) for count in counts.values() if count > 1]
    product = f"{' × '.join(factors)} = " if len(factors) > 1 else ""
    captions = _wrap(repr(level))
    for line, caption in enumerate(captions):
        yield _text(0, _SIDE + 36 + 14 * line, caption, f'fill="{colour}"')
    yield _text(0, _SIDE + 36 + 14 * len(captions), f"{product}{tiles} tile{'s' * (tiles != 1)}")


def _cuts(length: float, count: int) -> list[float]:
    step = -(-count // _MOST_LINES)
    return [length * cut / count for cut in range(step, count, step)]


def _wrap(caption: str) -> list[str]:
    letters = int(_PANEL_WIDTH / _LETTER_WIDTH) - 1
    return textwrap.wrap(caption.replace(").", ") ."), letters, max_lines=3, placeholder=" ...")


def _rectangle(height: float, width: float, style: str) -> str:
    return f'<rect width="{width:.1f}" height="{height:.1f}" {style}/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
