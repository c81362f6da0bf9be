"""The vocabulary that networks are written in."""

import math

from clpace_models import layers
from clpace_models.layers import Activation, Layer, Operation, Tensor, Window
from clpace_models.weights import Weights

# A rectifier halves the signal's power; weights with this gain make up for it.
_RECTIFIER_GAIN = math.sqrt(2)


class Builder:
    """Records layers, works out their shapes, and draws their parameters from `weights`."""

    def __init__(self, weights: Weights) -> None:
        self.layers: list[Layer] = []
        self._weights = weights

    def conv(
        self,
        name: str,
        x: Tensor,
        channels: int,
        size: int = 1,
        stride: int = 1,
        *,
        activation: Activation = "relu",
        padding: int | None = None,
        depthwise: bool = False,
        norm: str | None = None,
        gain: float | None = None,
    ) -> Tensor:
        """A convolution, padded by half its size unless told otherwise. See `Weights.linear`."""
        window = Window(size, stride, size // 2 if padding is None else padding)
        if gain is None:
            gain = 1.0 if activation == "none" else _RECTIFIER_GAIN
        shape = (channels, 1 if depthwise else x.channels, size, size)
        conv = layers.Conv(*self._weights.linear(name, shape, norm, gain), window, depthwise)
        return self._record(name, conv, [x], _slide(window, x, channels), activation)

    def dense(self, name: str, x: Tensor, channels: int) -> Tensor:
        dense = layers.Dense(*self._weights.linear(name, (channels, x.channels), None, 1.0))
        return self._record(name, dense, [x], (channels,))

    def norm_relu(self, name: str, x: Tensor) -> Tensor:
        norm = layers.ScaleShift(*self._weights.scale_shift(name, x.channels))
        return self._record(name, norm, [x], x.shape[1:], "relu")

    def max_pool(self, name: str, x: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
        window = Window(size, stride, padding)
        return self._record(name, layers.MaxPool(window), [x], _slide(window, x, x.channels))

    def global_average_pool(self, name: str, x: Tensor) -> Tensor:
        return self._record(name, layers.GlobalAveragePool(), [x], (x.channels,))

    def add(self, name: str, x: Tensor, y: Tensor, activation: Activation = "none") -> Tensor:
        return self._record(name, layers.Add(), [x, y], x.shape[1:], activation)

    def concat(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        shape = (x.channels + y.channels, *x.shape[2:])
        return self._record(name, layers.ConcatChannels(), [x, y], shape)

    def slice(self, name: str, x: Tensor, start: int, stop: int) -> Tensor:
        shape = (stop - start, *x.shape[2:])
        return self._record(name, layers.SliceChannels(start, stop), [x], shape)

    def upsample(self, name: str, x: Tensor, factor: int) -> Tensor:
        shape = (x.channels, *(size * factor for size in x.shape[2:]))
        return self._record(name, layers.UpsampleNearest(factor), [x], shape)

    def _record(
        self,
        name: str,
        operation: Operation,
        inputs: list[Tensor],
        sample_shape: tuple[int, ...],
        activation: Activation = "none",
    ) -> Tensor:
        output = Tensor(name, (inputs[0].shape[0], *sample_shape))
        self.layers.append(Layer(operation, tuple(inputs), output, activation))
        return output


def _slide(window: Window, x: Tensor, channels: int) -> tuple[int, ...]:
    return (channels, *map(window.output_size, x.shape[2:]))
