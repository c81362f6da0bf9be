"""What a search for a wrong node needs to know of a model, in either format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# By its name in an ONNX file, and by its number in a TFLite file.
Tensor = str | int


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


@dataclass(frozen=True)
class Outline:
    nodes: Sequence[Node]  # each after those that it reads
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    with_outputs: Callable[[Sequence[Tensor]], bytes]  # the file, with these after its own
