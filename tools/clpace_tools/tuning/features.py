"""What a measurements file records of a layer and of a choice, beside the times."""

import json
import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar, cast

_MAX_PARAMETER = 1 << 16
_MAX_ELEMENTS = 1 << 31

_Features = TypeVar("_Features")


@dataclass(frozen=True)
class LayerFeatures:
    operation: str
    window: tuple[int, int]  # height and width; 1 by 1 for an operation that has none
    stride: tuple[int, int]
    input_shapes: list[list[int]]
    output_shape: list[int]
    bits: Literal[16, 32]
    has_prologue: bool

    def __post_init__(self) -> None:
        sizes = (*self.window, *self.stride, *self.output_shape, math.prod(self.output_sizes))
        if not all(0 <= size <= _MAX_ELEMENTS for size in sizes):
            raise ValueError("a size is out of range")

    @property
    def output_sizes(self) -> list[int]:
        """The output's shape, made safe to divide by."""
        return [max(1, size) for size in self.output_shape] or [1]


@dataclass(frozen=True)
class Geometry:
    group_size: int
    groups: int


@dataclass(frozen=True)
class ChoiceFeatures:
    variant: str
    parameters: dict[str, int]
    geometry: Geometry | None = None  # known once the choice has been measured

    def __post_init__(self) -> None:
        if not all(0 <= value <= _MAX_PARAMETER for value in self.parameters.values()):
            raise ValueError("a parameter is out of range")
        if self.geometry and not all(0 < n <= _MAX_ELEMENTS for n in vars(self.geometry).values()):
            raise ValueError("a launch's size is out of range")

    def distance(self, other: "ChoiceFeatures") -> float:
        """How many doublings of a parameter lead to another choice of the same variant."""
        pairs = ((value, other.parameters[name]) for name, value in self.parameters.items())
        return sum(abs(math.log2((a or 0.5) / (b or 0.5))) for a, b in pairs)


def from_json(kind: type[_Features], value: object) -> _Features:
    """Raises ValueError, naming the fault, for a value of another form."""
    from pydantic import ValidationError  # which takes long to import

    try:
        features: _Features = _adapter(cast(Hashable, kind)).validate_json(
            json.dumps(value), strict=True
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(": ".join(map(str, ["features", *fault["loc"], fault["msg"]]))) from error
    return features


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
