"""Keeps the rows in docs/performance.csv, and from them makes the page's summary and its chart."""

from __future__ import annotations

import csv
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .kernels import Result

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
ROWS = PAGE.with_suffix(".csv")
CHART = PAGE.with_suffix(".svg")
TITLES = {
    "matmul": "Matrix products",
    "conv": "ResNet-50's convolutions, batch 16",
    "conv-image": "The same, one image",
    "conv-other": "Depthwise, grouped and transposed convolutions",
    "conv-mobile": "MobileNet's and ConvNeXt's convolutions",
    "conv-training": "Convolutions' gradients",
    "attention": "Attention",
    "rowwise": "Softmax and norms",
    "transpose": "Transposes",
    "fused": "Fused work",
    "scan": "Scans and powers",
    "order": "Sorts, top-k and selection",
    "pairwise": "Search and other pairwise reductions",
}
SUMMARY = re.compile(r"(?<=<!-- summary -->\n).*?(?=<!-- end -->)", re.DOTALL)
APART = {"fused", "scan", "order", "pairwise"}  # The other groups have the plain rows.
LEAST_RATIO = 0.85

Cells = Mapping[str, str]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (headings, *rows)]
    return lines[0] + "|---" * len(headings) + "|\n" + "".join(lines[1:]) + "\n"


def _cells(group: str, result: Result) -> Cells:
    return {
        "group": group,
        "row": result.name,
        "ms": f"{result.times.ours * 1e3:.3f}",
        "peer_ms": f"{result.times.peer * 1e3:.3f}",
        "ratio": f"{result.times.ratio:.2f}",
        "single_ms": "" if result.single is None else f"{result.single.ours * 1e3:.3f}",
        "single_ratio": "" if result.single is None else f"{result.single.ratio:.2f}",
        "peer": result.peer,
        "emulated": "yes" * result.is_emulated,
        "of_limit": f"{result.of_limit:.2f}",
        "limit": result.limit,
        "tuned": "" if result.of_tuned is None else f"{result.of_tuned:.2f}",
    }


def _summary(title: str, rows: Sequence[Cells]) -> list[str]:
    ratios = [float(row["ratio"]) for row in rows]
    return [
        title,
        str(len(rows)),
        f"**{statistics.geometric_mean(ratios):.2f}**",
        f"{statistics.median(ratios):.2f}",
        f"{min(ratios):.2f}",
        str(sum(ratio < LEAST_RATIO for ratio in ratios)),
    ]


def _summarise(groups: Mapping[str, list[Cells]]) -> str:
    groups = {name: [row for row in rows if not row["emulated"]] for name, rows in groups.items()}
    plain = [row for name, rows in groups.items() if name not in APART for row in rows]
    sets: dict[str, Sequence[Cells]] = {TITLES[name]: rows for name, rows in groups.items()}
    sets |= {
        "Plain rows: all groups before fused work": plain,
        "The short ones among them, as single calls": [
            {"ratio": row["single_ratio"]} for row in plain if row["single_ms"]
        ],
    }
    headings = ["", "Rows", "Geometric mean", "Median", "Least", f"Under {LEAST_RATIO}"]
    return _table(headings, [_summary(title, rows) for title, rows in sets.items() if rows])


def _draw(groups: Mapping[str, list[Cells]]) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure((8.5, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.3", linewidth=1)
    for place, rows in enumerate(groups.values()):
        for is_short, color in [(False, "tab:blue"), (True, "tab:orange")]:
            chosen = [row for row in rows if bool(row["single_ms"]) == is_short]
            heights = [place + (i % 5 - 2) / 12 for i in range(len(chosen))]
            label = "inside a compiled function" if is_short else "one call"
            ratios = [float(row["ratio"]) for row in chosen]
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
    """Replaces the rows of one group."""
    with ROWS.open(newline="") as file:
        every: list[Cells] = [row for row in csv.DictReader(file) if row["group"] != group]
    every += [_cells(group, result) for result in results]
    groups = {name: [row for row in every if row["group"] == name] for name in TITLES}
    with ROWS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(every[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for rows in groups.values() for row in rows)
    PAGE.write_text(SUMMARY.sub(_summarise(groups), PAGE.read_text()))
    _draw(groups)
