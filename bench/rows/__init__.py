"""What is timed beside a peer, on any device. A group's `rows` takes a divisor for its sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from . import (
    attention,
    conv,
    conv_gradients,
    fused,
    matmul,
    order,
    pairwise,
    rowwise,
    scan,
    transpose,
)
from .row import Row

GROUPS: dict[str, Callable[[int], Iterable[Row]]] = {
    "matmul": matmul.rows,
    "conv": conv.resnet_rows,
    "conv-image": conv.one_image_rows,
    "conv-other": conv.other_rows,
    "conv-mobile": conv.mobile_rows,
    "conv-training": conv_gradients.rows,
    "attention": attention.rows,
    "rowwise": rowwise.rows,
    "transpose": transpose.rows,
    "fused": fused.rows,
    "scan": scan.rows,
    "order": order.rows,
    "pairwise": pairwise.rows,
}
