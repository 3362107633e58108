"""A valid formula as Python's trees."""

from __future__ import annotations

import ast
import re

from .._errors import ArgumentError


def parse(formula: str) -> list[ast.stmt]:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", formula.lstrip("\ufeff"))]
    try:
        tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, MemoryError) as error:
        raise ArgumentError(f"this needs a formula that Python can parse: {error}") from None
    encoded = [line.encode() for line in lines]
    for node in ast.walk(tree):  # Python normalises names: a micro sign would become a mu.
        if isinstance(node, ast.Name):
            node.id = encoded[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
        elif isinstance(node, ast.keyword):
            node.arg = re.split(rb"[\s=#\\]", encoded[node.lineno - 1][node.col_offset :])[
                0
            ].decode()
    return tree.body
