"""A user's own formula, as an operator on tensors that are on the pool."""

from __future__ import annotations
