"""Emits a network as TFLite: channels last, with activations fused as the converter fuses them."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from clpace_models import layers
from clpace_models.layers import Layer, Network, Tensor, Window
from clpace_models.tflite_writer import TfliteWriter, options, schema

_T = TypeVar("_T")

_FUSED_ACTIVATIONS = {
    "none": schema.ActivationFunctionType.NONE,
    "relu": schema.ActivationFunctionType.RELU,
    "relu6": schema.ActivationFunctionType.RELU6,
    "leaky_relu": schema.ActivationFunctionType.NONE,  # an operator of its own
}


def to_tflite(network: Network) -> bytes:
    emitter = _Emitter(network.input)
    for layer in network.layers:
        emitter.add_layer(layer)
    return emitter.writer.serialize([emitter.indices[output] for output in network.outputs])


def _channels_last(values: Sequence[_T]) -> tuple[_T, ...]:
    return (values[0], *values[2:], values[1])


def _is_same_padding(window: Window, size: int) -> bool:
    """Whether TFLite's SAME, which pads less in front, places the windows as `window` does."""
    output_size = -(-size // window.stride)
    total = max((output_size - 1) * window.stride + window.size - size, 0)
    return output_size == window.output_size(size) and total // 2 == window.padding


class _Emitter:
    def __init__(self, image: Tensor) -> None:
        self.writer = TfliteWriter()
        self.indices = {image: self.writer.input(_channels_last(image.shape), name=image.name)}

    def add_layer(self, layer: Layer) -> None:
        output = layer.output
        if layer.activation == "leaky_relu":
            linear = self._emit(Tensor(f"{output.name}.linear", output.shape), *self._lower(layer))
            leaky = options("LeakyRelu", alpha=layers.LEAKY_SLOPE)
            self.indices[output] = self._emit(output, "LEAKY_RELU", [linear], leaky)
        else:
            self.indices[output] = self._emit(output, *self._lower(layer))

    def _lower(self, layer: Layer) -> tuple[str, list[int], Any]:
        """Emits what must precede the layer's last operator, and describes that operator."""
        inputs = [self.indices[tensor] for tensor in layer.inputs]
        fused = {"fusedActivationFunction": _FUSED_ACTIVATIONS[layer.activation]}
        constant = self.writer.constant
        match layer.operation:
            case layers.Conv(weight, bias, window, depthwise):
                x, fields = self._slide(layer, window, fill=0.0)
                order = (1, 2, 3, 0) if depthwise else (0, 2, 3, 1)
                inputs = [x, constant(weight.transpose(order)), constant(bias)]
                if depthwise:
                    table = options("DepthwiseConv2D", depthMultiplier=1, **fields, **fused)
                    return "DEPTHWISE_CONV_2D", inputs, table
                return "CONV_2D", inputs, options("Conv2D", **fields, **fused)
            case layers.Dense(weight, bias):
                inputs += [constant(weight), constant(bias)]
                return "FULLY_CONNECTED", inputs, options("FullyConnected", **fused)
            case layers.ScaleShift(scale, shift):
                scaled = Tensor(f"{layer.output.name}.scaled", layer.output.shape)
                x = self._emit(scaled, "MUL", [*inputs, constant(scale)], options("Mul"))
                return "ADD", [x, constant(shift)], options("Add", **fused)
            case layers.MaxPool(window):
                x, fields = self._slide(layer, window, fill=-np.inf)
                size = {"filterHeight": window.size, "filterWidth": window.size}
                return "MAX_POOL_2D", [x], options("Pool2D", **fields, **size)
            case layers.GlobalAveragePool():
                return "MEAN", [*inputs, self._integers([1, 2])], options("Reducer")
            case layers.Add():
                return "ADD", inputs, options("Add", **fused)
            case layers.ConcatChannels():
                return "CONCATENATION", inputs, options("Concatenation", axis=3)
            case layers.SliceChannels(start, _):
                begin = self._integers([0, 0, 0, start])
                sizes = self._integers([-1, -1, -1, layer.output.channels])
                return "SLICE", [*inputs, begin, sizes], options("Slice")
            case layers.UpsampleNearest():
                inputs.append(self._integers(layer.output.shape[2:]))
                return "RESIZE_NEAREST_NEIGHBOR", inputs, options("ResizeNearestNeighbor")

    def _slide(self, layer: Layer, window: Window, fill: float) -> tuple[int, dict[str, int]]:
        """Returns the input and options of a windowed operator, padding first where SAME cannot."""
        source = layer.inputs[0]
        x, margin = self.indices[source], window.padding
        same = all(_is_same_padding(window, size) for size in source.shape[2:])
        if margin and not same:
            shape = (*source.shape[:2], *(size + 2 * margin for size in source.shape[2:]))
            padded = Tensor(f"{layer.output.name}.pad", shape)
            inputs = [x, self._integers([[0, 0], [margin, margin], [margin, margin], [0, 0]])]
            if fill == 0:
                x = self._emit(padded, "PAD", inputs, options("Pad"))
            else:
                inputs.append(self.writer.constant(fill, np.float32))
                x = self._emit(padded, "PADV2", inputs, options("PadV2"))
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        return x, {"padding": padding, "strideH": window.stride, "strideW": window.stride}

    def _integers(self, values: Sequence[Any]) -> int:
        return self.writer.constant(values, np.int32)

    def _emit(self, output: Tensor, builtin: str, inputs: list[int], table: Any) -> int:
        index = self.writer.tensor(_channels_last(output.shape), name=output.name)
        self.writer.operator(builtin, inputs, [index], table)
        return index
