"""A network as a list of layers: what the builder records and the emitters read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Activation = Literal["none", "relu", "relu6", "leaky_relu", "sigmoid", "silu", "gelu"]

LEAKY_SLOPE = 0.1


@dataclass(frozen=True)
class Tensor:
    """Shaped as in PyTorch: the batch, the channels, and then any axes of space or time."""

    name: str
    shape: tuple[int, ...]
    channels_last: bool = False  # as tokens have them, in every format
    dtype: Literal["float32", "int64"] = "float32"

    @property
    def channels(self) -> int:
        return self.shape[-1 if self.channels_last else 1]

    @property
    def extent(self) -> tuple[int, ...]:
        """The sizes other than the batch and the channels."""
        return self.shape[1:-1] if self.channels_last else self.shape[2:]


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
    weight: Array  # (output channels, input channels or 1, size, size), with one size in 1-D
    bias: Array
    window: Window
    depthwise: bool


@dataclass(frozen=True)
class Dense:
    weight: Array  # (output channels, input channels)
    bias: Array | None


@dataclass(frozen=True)
class SelfAttention:
    """Three projections, and unmasked attention between them. The heads come out side by side."""

    query: Dense
    key: Dense
    value: Dense
    heads: int


@dataclass(frozen=True)
class LayerNorm:
    """Over the channels, which come last."""

    scale: Array
    shift: Array
    epsilon: float


@dataclass(frozen=True)
class Embedding:
    table: Array  # (vocabulary, channels)


@dataclass(frozen=True)
class AddPositions:
    table: Array  # (tokens, channels)


@dataclass(frozen=True)
class PrependToken:
    token: Array  # (channels,)


@dataclass(frozen=True)
class FirstToken:
    pass


@dataclass(frozen=True)
class MoveChannels:
    """Puts the channels where the output has them."""


@dataclass(frozen=True)
class Flatten:
    """Joins height and width into one axis."""


@dataclass(frozen=True)
class Scale:
    factors: Array  # one for each channel, which come first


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
    """Averages over height and width, and drops both unless it keeps the rank."""

    keeps_rank: bool = False


@dataclass(frozen=True)
class Add:
    pass


@dataclass(frozen=True)
class Multiply:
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
    | SelfAttention
    | LayerNorm
    | Embedding
    | AddPositions
    | PrependToken
    | FirstToken
    | MoveChannels
    | Flatten
    | Scale
    | ScaleShift
    | MaxPool
    | GlobalAveragePool
    | Add
    | Multiply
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


def channel_move(output: Tensor) -> list[int]:
    """The permutation with which `MoveChannels` makes `output`."""
    last = len(output.shape) - 1
    return [0, *range(2, last + 1), 1] if output.channels_last else [0, last, *range(1, last)]
