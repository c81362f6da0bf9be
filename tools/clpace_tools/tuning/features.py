"""What a measurements file records of a layer and of a choice, beside the times."""

import json
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar, cast

_MAX_PARAMETER = 1 << 16
_MAX_ELEMENTS = 1 << 31
MAX_COST = 1e30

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
    epilogue_terms: int = 0
    parts: list[str] = field(default_factory=list)  # of a fusion: the layers whose work it does

    def __post_init__(self) -> None:
        sizes = (*self.window, *self.stride, *self.output_shape, math.prod(self.output_sizes))
        if not all(0 <= size <= _MAX_ELEMENTS for size in (*sizes, self.epilogue_terms)):
            raise ValueError("a size is out of range")

    @property
    def output_sizes(self) -> list[int]:
        """The output's shape, made safe to divide by."""
        return [max(1, size) for size in self.output_shape] or [1]


@dataclass(frozen=True)
class Geometry:
    group_size: int
    groups: int
    grid: tuple[int, int, int] | None = None  # the groups along each axis

    def __post_init__(self) -> None:
        sizes = (self.group_size, self.groups, *(self.grid or ()))
        if not all(0 < size <= _MAX_ELEMENTS for size in sizes):
            raise ValueError("a launch's size is out of range")


@dataclass(frozen=True)
class Estimate:
    """What the compiler expects of a choice."""

    cost: float  # comparable only between the choices for one layer
    registers: int
    sums: int

    def __post_init__(self) -> None:
        if not all(0 <= n <= MAX_COST for n in (self.cost, self.registers, self.sums)):
            raise ValueError("an estimate is out of range")


@dataclass(frozen=True)
class Build:
    """What the driver made of a choice."""

    source: str  # a digest
    local_bytes: int
    private_bytes: int

    def __post_init__(self) -> None:
        if not all(0 <= n <= _MAX_ELEMENTS for n in (self.local_bytes, self.private_bytes)):
            raise ValueError("a kernel's memory is out of range")


@dataclass(frozen=True)
class ChoiceFeatures:
    variant: str
    parameters: dict[str, int]
    geometry: Geometry | None = None  # known once the choice is considered
    estimate: Estimate | None = None
    build: Build | None = None  # known once it has been measured

    def __post_init__(self) -> None:
        if not all(0 <= value <= _MAX_PARAMETER for value in self.parameters.values()):
            raise ValueError("a parameter is out of range")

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
