"""A network as a list of layers: what the builder records and the emitters read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Activation = Literal["none", "relu", "relu6", "leaky_relu"]

LEAKY_SLOPE = 0.1


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # (batch, channels, height, width) or (batch, channels)

    @property
    def channels(self) -> int:
        return self.shape[1]


@dataclass(frozen=True)
class Window:
    """A square sliding window, with the same padding on every side."""

    size: int
    stride: int
    padding: int

    def output_size(self, input_size: int) -> int:
        return (input_size + 2 * self.padding - self.size) // self.stride + 1


@dataclass(frozen=True)
class Conv:
    weight: Array  # (output channels, input channels or 1, size, size)
    bias: Array
    window: Window
    depthwise: bool


@dataclass(frozen=True)
class Dense:
    weight: Array  # (output channels, input channels)
    bias: Array


@dataclass(frozen=True)
class ScaleShift:
    """A batch normalization that follows no convolution, and so cannot be folded."""

    scale: Array
    shift: Array


@dataclass(frozen=True)
class MaxPool:
    window: Window


@dataclass(frozen=True)
class GlobalAveragePool:
    """Averages over height and width, and drops both."""


@dataclass(frozen=True)
class Add:
    pass


@dataclass(frozen=True)
class ConcatChannels:
    pass


@dataclass(frozen=True)
class SliceChannels:
    start: int
    stop: int


@dataclass(frozen=True)
class UpsampleNearest:
    factor: int


Operation = (
    Conv
    | Dense
    | ScaleShift
    | MaxPool
    | GlobalAveragePool
    | Add
    | ConcatChannels
    | SliceChannels
    | UpsampleNearest
)


@dataclass(frozen=True)
class Layer:
    operation: Operation
    inputs: tuple[Tensor, ...]
    output: Tensor
    activation: Activation


@dataclass(frozen=True)
class Network:
    name: str
    input: Tensor
    layers: tuple[Layer, ...]
    outputs: tuple[Tensor, ...]
