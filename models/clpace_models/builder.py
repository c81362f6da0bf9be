"""The vocabulary that networks are written in."""

import math

from clpace_models import layers
from clpace_models.layers import Activation, Array, Layer, Operation, Tensor, Window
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
        gain = _gain_before(activation) if gain is None else gain
        shape = (channels, 1 if depthwise else x.channels, *[size] * len(x.extent))
        conv = layers.Conv(*self._weights.linear(name, shape, norm, gain), window, depthwise)
        return self._record(name, conv, [x], _slide(window, x, channels), activation)

    def dense(
        self,
        name: str,
        x: Tensor,
        channels: int,
        *,
        activation: Activation = "none",
        gain: float | None = None,
    ) -> Tensor:
        gain = _gain_before(activation) if gain is None else gain
        dense = layers.Dense(*self._weights.linear(name, (channels, x.channels), None, gain))
        return self._record(name, dense, [x], (*x.extent, channels), activation)

    def self_attention(
        self,
        name: str,
        x: Tensor,
        heads: int,
        projections: tuple[str, str, str] = ("query", "key", "value"),
        *,
        key_bias: bool = True,
    ) -> Tensor:
        query, key, value = (
            layers.Dense(*self._weights.linear(f"{name}.{part}", (x.channels,) * 2, None, 1.0))
            for part in projections
        )
        key = key if key_bias else layers.Dense(key.weight, None)
        return self._record(name, layers.SelfAttention(query, key, value, heads), [x], x.shape[1:])

    def layer_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        norm = layers.LayerNorm(*self._weights.affine(name, x.channels), epsilon)
        return self._record(name, norm, [x], x.shape[1:])

    def table(self, name: str, *shape: int, deviation: float = 0.5) -> Array:
        return self._weights.table(name, shape, deviation)

    def embed(self, name: str, ids: Tensor, table: Array) -> Tensor:
        return self._record(name, layers.Embedding(table), [ids], (ids.shape[1], table.shape[1]))

    def add_positions(self, name: str, x: Tensor, table: Array) -> Tensor:
        return self._record(name, layers.AddPositions(table[: x.shape[1]]), [x], x.shape[1:])

    def prepend_token(self, name: str, x: Tensor) -> Tensor:
        token = layers.PrependToken(self.table(name, x.channels))
        return self._record(name, token, [x], (x.shape[1] + 1, x.channels))

    def first_token(self, name: str, x: Tensor) -> Tensor:
        return self._record(name, layers.FirstToken(), [x], (x.channels,))

    def move_channels(self, name: str, x: Tensor) -> Tensor:
        """From first to last, or back."""
        sizes = (x.channels, *x.extent) if x.channels_last else (*x.extent, x.channels)
        output = Tensor(name, (x.shape[0], *sizes), not x.channels_last)
        self.layers.append(Layer(layers.MoveChannels(), (x,), output, "none"))
        return output

    def flatten(self, name: str, x: Tensor) -> Tensor:
        return self._record(name, layers.Flatten(), [x], (x.channels, math.prod(x.extent)))

    def scale(self, name: str, x: Tensor, gain: float) -> Tensor:
        scale = layers.Scale(self.table(name, x.channels, deviation=gain))
        return self._record(name, scale, [x], x.shape[1:])

    def norm_relu(self, name: str, x: Tensor) -> Tensor:
        norm = layers.ScaleShift(*self._weights.scale_shift(name, x.channels))
        return self._record(name, norm, [x], x.shape[1:], "relu")

    def max_pool(self, name: str, x: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
        window = Window(size, stride, padding)
        return self._record(name, layers.MaxPool(window), [x], _slide(window, x, x.channels))

    def global_average_pool(self, name: str, x: Tensor, *, keeps_rank: bool = False) -> Tensor:
        shape = (x.channels, 1, 1) if keeps_rank else (x.channels,)
        return self._record(name, layers.GlobalAveragePool(keeps_rank), [x], shape)

    def add(self, name: str, x: Tensor, y: Tensor, activation: Activation = "none") -> Tensor:
        return self._record(name, layers.Add(), [x, y], x.shape[1:], activation)

    def multiply(self, name: str, gate: Tensor, x: Tensor) -> Tensor:
        return self._record(name, layers.Multiply(), [gate, x], x.shape[1:])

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
        output = Tensor(name, (inputs[0].shape[0], *sample_shape), inputs[0].channels_last)
        self.layers.append(Layer(operation, tuple(inputs), output, activation))
        return output


def _gain_before(activation: Activation) -> float:
    return 1.0 if activation in ("none", "sigmoid") else _RECTIFIER_GAIN


def _slide(window: Window, x: Tensor, channels: int) -> tuple[int, ...]:
    return (channels, *map(window.output_size, x.shape[2:]))
