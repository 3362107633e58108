"""Keeps the rows' tables, their summary and their chart in docs/performance.md.

The page is the only record: each part stands between two comments that name it.
"""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .kernels import Result

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
TITLES = {
    "matmul": "Matrix products",
    "conv": "ResNet-50's convolutions, batch 16",
    "conv-image": "The same, one image",
    "conv-other": "Depthwise, grouped and transposed convolutions",
    "attention": "Attention",
    "rowwise": "Softmax and norms",
    "transpose": "Transposes",
    "fused": "Fused work",
    "scan": "Scans and powers",
    "order": "Sorts, top-k and selection",
    "pairwise": "Search and other pairwise reductions",
}
HEADINGS = ["Row", "ms", "Peer, ms", "Ratio", "Best peer", "Of the limit", "Tuned"]
APART = {"fused", "scan", "order", "pairwise"}  # The other groups have the plain rows.
LONG_MS = 5  # A peer that takes this long is not ahead by a call's own cost alone.
LEAST_RATIO = 0.85
TUNED_WITHIN = 1 / 1.1

Cells = Mapping[str, str]


def _part(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def _fill(page: str, name: str, text: str) -> str:
    return _part(name).sub(text, page, count=1)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (headings, *rows)]
    return lines[0] + "|---" * len(headings) + "|\n" + "".join(lines[1:]) + "\n"


def _cells(result: Result) -> list[str]:
    return [
        result.name,
        *(f"{x:.2f}" for x in (result.seconds * 1e3, result.peer_seconds * 1e3, result.ratio)),
        result.peer,
        f"{result.of_limit:.0%} {result.limit}",
        "" if result.of_tuned is None else f"{result.of_tuned:.2f}",
    ]


def _read(page: str, group: str) -> list[Cells]:
    lines = _part(group).findall(page)[0].strip().splitlines()[2:]
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(HEADINGS, cells, strict=True)) for cells in rows]


def _summary(title: str, rows: Sequence[Cells]) -> list[str]:
    ratios = [float(row["Ratio"]) for row in rows]
    tuned = [float(row["Tuned"]) for row in rows if row["Tuned"]]
    return [
        title,
        str(len(rows)),
        f"**{statistics.geometric_mean(ratios):.2f}**",
        f"{min(ratios):.2f}",
        str(sum(ratio < LEAST_RATIO for ratio in ratios)),
        f"{sum(share >= TUNED_WITHIN for share in tuned)} of {len(tuned)}" if tuned else "",
    ]


def _summarise(groups: Mapping[str, list[Cells]]) -> str:
    plain = [row for name, rows in groups.items() if name not in APART for row in rows]
    sets = {TITLES[name]: rows for name, rows in groups.items()} | {
        "Plain rows: the first seven groups": plain,
        f"Those that take the peer {LONG_MS} ms or more": [
            row for row in plain if float(row["Peer, ms"]) >= LONG_MS
        ],
    }
    headings = [
        "",
        "Rows",
        "Geometric mean",
        "Least",
        f"Under {LEAST_RATIO}",
        "Within 10% of tuned",
    ]
    return _table(headings, [_summary(title, rows) for title, rows in sets.items() if rows])


def _draw(groups: Mapping[str, list[Cells]]) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure((8.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.3", linewidth=1)
    for place, rows in enumerate(groups.values()):
        for is_long, color in [(True, "tab:blue"), (False, "tab:orange")]:
            chosen = [row for row in rows if (float(row["Peer, ms"]) >= LONG_MS) == is_long]
            heights = [place + (i % 5 - 2) / 12 for i in range(len(chosen))]
            label = f"peer takes {'at least' if is_long else 'under'} {LONG_MS} ms"
            ratios = [float(row["Ratio"]) for row in chosen]
            axes.scatter(ratios, heights, 14, color, label=label if place == 0 else None)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("speed through RPC, over the best peer's in process")
    axes.set_yticks(range(len(groups)), [TITLES[name] for name in groups])
    axes.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilepool"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def write(group: str, results: Iterable[Result]) -> None:
    page = _fill(PAGE.read_text(), group, _table(HEADINGS, map(_cells, results)))
    groups = {name: rows for name in TITLES if (rows := _read(page, name))}
    PAGE.write_text(_fill(page, "summary", _summarise(groups)))
    _draw(groups)
