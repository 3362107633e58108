"""One computation, as a formula and as its peers would do it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from torch import Tensor

from ..arrays import Array, Description
from ..timing import ROUNDS

Call = Callable[[], object]
Results: TypeAlias = Tensor | tuple[Tensor, ...]  # A row with several outputs gives them in order.
# Takes the inputs in order, and then the arrays to fill. It sets up, and returns the call to time.
Library = Callable[..., Call]
# Takes only the inputs. The call that it returns makes its own array, or a tuple of them.
AllocatingLibrary = Callable[..., Callable[[], Array | tuple[Array, ...]]]

FEW_ROUNDS = 3  # For rows on which some contender takes a large part of a second, or more.


@dataclass(frozen=True)
class Row:
    name: str
    formula: str
    inputs: Mapping[str, Description]
    pytorch: Callable[..., Results]  # Takes the inputs, in order. In f64 it is the reference.
    tolerance: float  # Integers must be equal, whatever it is.
    operations: float = 0
    arithmetic: str = "f32"  # The type whose peak limits them.
    space: Mapping[str, int] | None = None
    # The inputs that may be prepared beforehand, as weights can. The others count as changing.
    constants: Collection[str] = ()
    outputs: Sequence[str] | None = None  # Where the last statement is not the only result.
    # Other ways in PyTorch. Each takes the inputs, sets up, and returns the call to time.
    others: Mapping[str, Callable[..., Callable[[], Results]]] = field(default_factory=dict)
    compiles: bool = False  # Whether torch.compile could do better than call the same library.
    libraries: Mapping[str, Library] = field(default_factory=dict)  # For a CPU.
    allocating_libraries: Mapping[str, AllocatingLibrary] = field(default_factory=dict)
    races_pytorch: bool = True  # On a CPU. If not, the libraries are the only peers there.
    rounds: int = ROUNDS  # On a CPU.
    reference: Callable[..., Results] | None = None  # Where `pytorch` cannot be that.
    # Turns any contender's results into what is compared. It takes them, then the inputs in f64.
    score: Callable[..., Results] | None = None
    tf32: bool = False

    def arrays(self) -> dict[str, Array]:
        return {name: about.make(seed) for seed, (name, about) in enumerate(self.inputs.items())}


def shrunk(divisor: int, *sizes: int) -> list[int]:
    return [max(size // divisor, 1) for size in sizes]
