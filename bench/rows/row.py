"""One computation, as a formula and as its peers would do it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from ..arrays import Array, Description

Call = Callable[[], object]
# Takes the inputs in order, and then the array to fill. It sets up, and returns the call to time.
Library = Callable[..., Call]


@dataclass(frozen=True)
class Row:
    name: str
    formula: str
    inputs: Mapping[str, Description]
    pytorch: Callable[..., Tensor]  # Takes the inputs, in order. In f64 it is the reference.
    tolerance: float
    operations: float = 0
    arithmetic: str = "f32"  # The type whose peak limits them.
    space: Mapping[str, int] | None = None
    # Other ways in PyTorch. Each takes the inputs, sets up, and returns the call to time.
    others: Mapping[str, Callable[..., Callable[[], Tensor]]] = field(default_factory=dict)
    compiles: bool = False  # Whether torch.compile could do better than call the same library.
    libraries: Mapping[str, Library] = field(default_factory=dict)  # For a CPU.
    reference: Callable[..., Tensor] | None = None  # Where `pytorch` cannot be that.
    # Turns any contender's result into what is compared, given the inputs in f64.
    score: Callable[..., Tensor] | None = None
    tf32: bool = False

    def arrays(self) -> dict[str, Array]:
        return {name: about.make(seed) for seed, (name, about) in enumerate(self.inputs.items())}


def shrunk(divisor: int, *sizes: int) -> list[int]:
    return [max(size // divisor, 1) for size in sizes]
