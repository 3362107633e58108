"""Special functions that the language lacks, from those that it has."""

from __future__ import annotations
