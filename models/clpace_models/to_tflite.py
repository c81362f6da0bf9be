"""Emits a network as TFLite: channels last, with activations fused as the converter fuses them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clpace_models import layers
from clpace_models.layers import Layer, Network, Tensor, Window
from clpace_models.tflite_writer import ABSENT, TfliteWriter, options, schema

_FUSED_ACTIVATIONS = {
    "none": schema.ActivationFunctionType.NONE,
    "relu": schema.ActivationFunctionType.RELU,
    "relu6": schema.ActivationFunctionType.RELU6,
}

_Shape = Sequence[int]
_Operator = tuple[str, list[int], Any]  # a builtin's name, its inputs and its options


def to_tflite(network: Network) -> bytes:
    emitter = _Emitter(network.input)
    for layer in network.layers:
        emitter.add_layer(layer)
    return emitter.writer.serialize([emitter.indices[output] for output in network.outputs])


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return (tensor.shape[0], *tensor.extent, tensor.channels)


def _is_same_padding(window: Window, size: int) -> bool:
    """Whether TFLite's SAME, which pads less in front, places the windows as `window` does."""
    output_size = -(-size // window.stride)
    total = max((output_size - 1) * window.stride + window.size - size, 0)
    return output_size == window.output_size(size) and total // 2 == window.padding


class _Emitter:
    def __init__(self, x: Tensor) -> None:
        self.writer = TfliteWriter()
        self.indices = {x: self.writer.input(_shape(x), x.dtype, x.name)}

    def add_layer(self, layer: Layer) -> None:
        name, shape = layer.output.name, _shape(layer.output)
        if isinstance(layer.operation, layers.MoveChannels):  # they are always last
            self.indices[layer.output] = self.indices[layer.inputs[0]]
            return
        operator = self._lower(layer)
        if layer.activation not in _FUSED_ACTIVATIONS:
            operator = self._activate(layer, self._emit(f"{name}.linear", shape, *operator))
        self.indices[layer.output] = self._emit(name, shape, *operator)

    def _activate(self, layer: Layer, x: int) -> _Operator:
        match layer.activation:
            case "leaky_relu":
                return "LEAKY_RELU", [x], options("LeakyRelu", alpha=layers.LEAKY_SLOPE)
            case "gelu":
                return "GELU", [x], options("Gelu")
            case "silu":
                gate = self._emit(
                    f"{layer.output.name}.gate", _shape(layer.output), "LOGISTIC", [x]
                )
                return "MUL", [x, gate], options("Mul")
        return "LOGISTIC", [x], None

    def _lower(self, layer: Layer) -> _Operator:
        """Emits what must precede the layer's last operator, and describes that operator."""
        inputs = [self.indices[tensor] for tensor in layer.inputs]
        name, shape = layer.output.name, _shape(layer.output)
        activation = _FUSED_ACTIVATIONS.get(layer.activation, schema.ActivationFunctionType.NONE)
        fused = {"fusedActivationFunction": activation}
        constant = self.writer.constant
        match layer.operation:
            case layers.Conv() as conv:
                return self._convolve(layer, conv, fused)
            case layers.Dense() as dense:
                return self._project(dense, inputs[0], keepNumDims=len(shape) > 2, **fused)
            case layers.SelfAttention() as attention:
                return self._attend(attention, inputs[0], name, shape)
            case layers.LayerNorm() as norm:
                return self._normalize(norm, inputs[0], name, shape)
            case layers.Embedding(table):
                return "GATHER", [constant(table), *inputs], options("Gather")
            case layers.AddPositions(table):
                return "ADD", [*inputs, constant(table[None])], options("Add")
            case layers.PrependToken(token):
                tokens = constant(np.tile(token, (shape[0], 1, 1)))
                return "CONCATENATION", [tokens, *inputs], options("Concatenation", axis=1)
            case layers.FirstToken():
                return "GATHER", [*inputs, constant(0, np.int32)], options("Gather", axis=1)
            case layers.Flatten() | layers.MoveChannels():
                return self._reshape(inputs[0], shape)
            case layers.Scale(factors):
                return "MUL", [*inputs, constant(factors)], options("Mul")
            case layers.ScaleShift(scale, shift):
                inputs.append(constant(scale))
                x = self._emit(f"{name}.scaled", shape, "MUL", inputs, options("Mul"))
                return "ADD", [x, constant(shift)], options("Add", **fused)
            case layers.MaxPool(window):
                x, fields = self._slide(layer, window, fill=-np.inf)
                size = {"filterHeight": window.size, "filterWidth": window.size}
                return "MAX_POOL_2D", [x], options("Pool2D", **fields, **size)
            case layers.GlobalAveragePool(keeps_rank):
                inputs.append(self._integers([1, 2]))
                return "MEAN", inputs, options("Reducer", keepDims=keeps_rank)
            case layers.Add():
                return "ADD", inputs, options("Add", **fused)
            case layers.Multiply():
                return "MUL", inputs, options("Mul", **fused)
            case layers.ConcatChannels():
                return "CONCATENATION", inputs, options("Concatenation", axis=3)
            case layers.SliceChannels(start, _):
                begin = self._integers([0, 0, 0, start])
                sizes = self._integers([-1, -1, -1, layer.output.channels])
                return "SLICE", [*inputs, begin, sizes], options("Slice")
            case layers.UpsampleNearest():
                inputs.append(self._integers(layer.output.shape[2:]))
                return "RESIZE_NEAREST_NEIGHBOR", inputs, options("ResizeNearestNeighbor")

    def _convolve(self, layer: Layer, conv: layers.Conv, fused: dict[str, int]) -> _Operator:
        """A sequence is convolved as an image of one row."""
        name, shape = layer.output.name, _shape(layer.output)
        x, fields = self._slide(layer, conv.window, fill=0.0)
        weight, is_sequence = conv.weight, len(shape) == 3
        if is_sequence:
            row = (shape[0], 1, *self.writer.tensors[x].shape[1:])
            x, weight = self._emit(f"{name}.row", row, *self._reshape(x, row)), weight[:, :, None]
        weight = weight.transpose((1, 2, 3, 0) if conv.depthwise else (0, 2, 3, 1))
        inputs = [x, self.writer.constant(weight), self.writer.constant(conv.bias)]
        operator = "CONV_2D", inputs, options("Conv2D", **fields, **fused)
        if conv.depthwise:
            table = options("DepthwiseConv2D", depthMultiplier=1, **fields, **fused)
            operator = "DEPTHWISE_CONV_2D", inputs, table
        if not is_sequence:
            return operator
        y = self._emit(f"{name}.convolved", (shape[0], 1, *shape[1:]), *operator)
        return self._reshape(y, shape)

    def _project(self, dense: layers.Dense, x: int, **fields: int) -> _Operator:
        weight = self.writer.constant(dense.weight)
        bias = ABSENT if dense.bias is None else self.writer.constant(dense.bias)
        return "FULLY_CONNECTED", [x, weight, bias], options("FullyConnected", **fields)

    def _attend(
        self, attention: layers.SelfAttention, x: int, name: str, shape: _Shape
    ) -> _Operator:
        batch, tokens, channels = shape
        depth = channels // attention.heads
        by_token = (batch, tokens, attention.heads, depth)
        by_head = (batch, attention.heads, tokens, depth)
        scores, swap = (*by_head[:3], tokens), self._integers([0, 2, 1, 3])

        def heads(part: str, dense: layers.Dense) -> int:
            y = self._emit(part, shape, *self._project(dense, x, keepNumDims=True))
            y = self._emit(f"{part}.split", by_token, *self._reshape(y, by_token))
            return self._emit(
                f"{part}.heads", by_head, "TRANSPOSE", [y, swap], options("Transpose")
            )

        query = heads(f"{name}.query", attention.query)
        key = heads(f"{name}.key", attention.key)
        value = heads(f"{name}.value", attention.value)
        scale = self.writer.constant(depth**-0.5, np.float32)
        query = self._emit(f"{name}.query.scaled", by_head, "MUL", [query, scale], options("Mul"))
        table = options("BatchMatMul", adjY=True)
        y = self._emit(f"{name}.scores", scores, "BATCH_MATMUL", [query, key], table)
        y = self._emit(f"{name}.weights", scores, "SOFTMAX", [y], options("Softmax", beta=1.0))
        y = self._emit(f"{name}.heads", by_head, "BATCH_MATMUL", [y, value], options("BatchMatMul"))
        y = self._emit(f"{name}.split", by_token, "TRANSPOSE", [y, swap], options("Transpose"))
        return self._reshape(y, shape)

    def _normalize(self, norm: layers.LayerNorm, x: int, name: str, shape: _Shape) -> _Operator:
        """TFLite has no such operator, so converters spell it out."""
        constant = self.writer.constant
        rows, axis = (*shape[:-1], 1), self._integers([len(shape) - 1])
        reducer, epsilon = options("Reducer", keepDims=True), constant(norm.epsilon, np.float32)
        mean = self._emit(f"{name}.mean", rows, "MEAN", [x, axis], reducer)
        centred = self._emit(f"{name}.centred", shape, "SUB", [x, mean], options("Sub"))
        y = self._emit(f"{name}.squares", shape, "MUL", [centred, centred], options("Mul"))
        y = self._emit(f"{name}.variance", rows, "MEAN", [y, axis], reducer)
        y = self._emit(f"{name}.padded", rows, "ADD", [y, epsilon], options("Add"))
        y = self._emit(f"{name}.factor", rows, "RSQRT", [y])
        y = self._emit(f"{name}.normal", shape, "MUL", [centred, y], options("Mul"))
        y = self._emit(f"{name}.scaled", shape, "MUL", [y, constant(norm.scale)], options("Mul"))
        return "ADD", [y, constant(norm.shift)], options("Add")

    def _slide(self, layer: Layer, window: Window, fill: float) -> tuple[int, dict[str, int]]:
        """Returns the input and options of a windowed operator, padding first where SAME cannot."""
        source = layer.inputs[0]
        x, margin = self.indices[source], window.padding
        same = all(_is_same_padding(window, size) for size in source.extent)
        if margin and not same:
            name = f"{layer.output.name}.pad"
            margins = [0, *[margin] * len(source.extent), 0]
            shape = [size + 2 * side for size, side in zip(_shape(source), margins, strict=True)]
            inputs = [x, self._integers([[side, side] for side in margins])]
            if fill == 0:
                x = self._emit(name, shape, "PAD", inputs, options("Pad"))
            else:
                inputs.append(self.writer.constant(fill, np.float32))
                x = self._emit(name, shape, "PADV2", inputs, options("PadV2"))
        padding = schema.Padding.SAME if same else schema.Padding.VALID
        down = window.stride if len(source.extent) == 2 else 1
        return x, {"padding": padding, "strideH": down, "strideW": window.stride}

    def _reshape(self, x: int, shape: _Shape) -> _Operator:
        return "RESHAPE", [x, self._integers(shape)], None

    def _integers(self, values: Sequence[Any]) -> int:
        return self.writer.constant(values, np.int32)

    def _emit(
        self, name: str, shape: _Shape, builtin: str, inputs: list[int], table: Any = None
    ) -> int:
        index = self.writer.tensor(shape, name=name)
        self.writer.operator(builtin, inputs, [index], table)
        return index
