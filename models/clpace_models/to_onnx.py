"""Emits a network as ONNX, the way PyTorch exports one: channels first, activations unfused."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper

from clpace_models import layers
from clpace_models.layers import Layer, Network, Tensor, Window

_OPSET = 17
_IR_VERSION = 8


def to_onnx(network: Network) -> bytes:
    outputs = [_value_info(output) for output in network.outputs]
    model = helper.make_model(
        helper.make_graph([], network.name, [_value_info(network.input)], outputs),
        producer_name="clpace",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    emitter = _Emitter(model.graph)  # in place, since each of the helpers would copy the weights
    for layer in network.layers:
        emitter.add_layer(layer)
    content: bytes = model.SerializeToString()
    return content


def _value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))
    return helper.make_tensor_value_info(tensor.name, element, tensor.shape)


def _window_attributes(window: Window, axes: int) -> dict[str, list[int]]:
    return {
        "kernel_shape": [window.size] * axes,
        "strides": [window.stride] * axes,
        "pads": [window.padding] * 2 * axes,
    }


class _Emitter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def add_layer(self, layer: Layer) -> None:
        name = layer.output.name
        linear = name if layer.activation == "none" else f"{name}.linear"
        self._add_operation(layer, linear)
        match layer.activation:
            case "relu":
                self._node("Relu", [linear], name)
            case "relu6":
                self._node("Clip", [linear, self._constant(0), self._constant(6)], name)
            case "leaky_relu":
                self._node("LeakyRelu", [linear], name, alpha=layers.LEAKY_SLOPE)
            case "sigmoid":
                self._node("Sigmoid", [linear], name)
            case "silu":
                self._node("Mul", [linear, self._node("Sigmoid", [linear], f"{name}.gate")], name)
            case "gelu":
                x = self._node("Div", [linear, self._constant(math.sqrt(2))], f"{name}.scaled")
                x = self._node("Erf", [x], f"{name}.erf")
                x = self._node("Add", [x, self._constant(1)], f"{name}.gate")
                x = self._node("Mul", [linear, x], f"{name}.doubled")
                self._node("Mul", [x, self._constant(0.5)], name)

    def _add_operation(self, layer: Layer, output: str) -> None:
        inputs = [tensor.name for tensor in layer.inputs]
        shape, axes = layer.output.shape, len(layer.inputs[0].extent)
        match layer.operation:
            case layers.Conv(weight, bias, window, depthwise):
                inputs += map(self._constant, (weight, bias))
                group = len(weight) if depthwise else 1
                self._node("Conv", inputs, output, group=group, **_window_attributes(window, axes))
            case layers.Dense(weight, bias) if not axes and bias is not None:
                inputs += map(self._constant, (weight, bias))
                self._node("Gemm", inputs, output, transB=1)
            case layers.Dense() as dense:
                self._project(dense, inputs[0], output)
            case layers.SelfAttention() as attention:
                self._attend(attention, layer.inputs[0], output)
            case layers.LayerNorm(scale, shift, epsilon):
                inputs += map(self._constant, (scale, shift))
                self._node("LayerNormalization", inputs, output, axis=-1, epsilon=epsilon)
            case layers.Embedding(table):
                self._node("Gather", [self._constant(table), *inputs], output)
            case layers.AddPositions(table):
                self._node("Add", [*inputs, self._constant(table[None])], output)
            case layers.PrependToken(token):
                tokens = self._constant(np.tile(token, (shape[0], 1, 1)))
                self._node("Concat", [tokens, *inputs], output, axis=1)
            case layers.FirstToken():
                self._node("Gather", [*inputs, self._constant(0, np.int64)], output, axis=1)
            case layers.MoveChannels():
                self._node("Transpose", inputs, output, perm=layers.channel_move(layer.output))
            case layers.Flatten():
                self._reshape(inputs[0], shape, output)
            case layers.Scale(factors):
                self._node("Mul", [self._constant(factors[:, None, None]), *inputs], output)
            case layers.ScaleShift(scale, shift):
                mean, variance = np.zeros_like(scale), np.ones_like(scale)
                inputs += map(self._constant, (scale, shift, mean, variance))
                self._node("BatchNormalization", inputs, output, epsilon=0.0)
            case layers.MaxPool(window):
                self._node("MaxPool", inputs, output, **_window_attributes(window, axes))
            case layers.GlobalAveragePool(keeps_rank=True):
                self._node("GlobalAveragePool", inputs, output)
            case layers.GlobalAveragePool():
                self._node("GlobalAveragePool", inputs, f"{output}.pooled")
                self._node("Flatten", [f"{output}.pooled"], output, axis=1)
            case layers.Add():
                self._node("Add", inputs, output)
            case layers.Multiply():
                self._node("Mul", inputs, output)
            case layers.ConcatChannels():
                self._node("Concat", inputs, output, axis=1)
            case layers.SliceChannels(start, stop):
                inputs += (self._constant([value], np.int64) for value in (start, stop, 1))
                self._node("Slice", inputs, output)
            case layers.UpsampleNearest(factor):
                self._node(
                    "Resize",
                    [*inputs, "", self._constant([1, 1, factor, factor])],
                    output,
                    mode="nearest",
                    nearest_mode="floor",
                    coordinate_transformation_mode="asymmetric",
                )

    def _project(self, dense: layers.Dense, x: str, output: str) -> str:
        inputs = [x, self._constant(dense.weight.T)]
        if dense.bias is None:
            return self._node("MatMul", inputs, output)
        product = self._node("MatMul", inputs, f"{output}.product")
        return self._node("Add", [self._constant(dense.bias), product], output)

    def _attend(self, attention: layers.SelfAttention, x: Tensor, output: str) -> None:
        """The exporter gives the queries and the keys the root of the scale each."""
        depth = x.channels // attention.heads

        def heads(name: str, dense: layers.Dense, order: list[int]) -> str:
            y = self._project(dense, x.name, name)
            y = self._reshape(y, (*x.shape[:2], attention.heads, depth), f"{name}.split")
            return self._node("Transpose", [y], f"{name}.heads", perm=order)

        query = heads(f"{output}.query", attention.query, [0, 2, 1, 3])
        key = heads(f"{output}.key", attention.key, [0, 2, 3, 1])
        value = heads(f"{output}.value", attention.value, [0, 2, 1, 3])
        root = self._constant([depth**-0.25])
        scaled = [self._node("Mul", [y, root], f"{y}.scaled") for y in (query, key)]
        y = self._node("MatMul", scaled, f"{output}.scores")
        y = self._node("Softmax", [y], f"{output}.weights", axis=-1)
        y = self._node("MatMul", [y, value], f"{output}.heads")
        y = self._node("Transpose", [y], f"{output}.split", perm=[0, 2, 1, 3])
        self._reshape(y, x.shape, output)

    def _reshape(self, x: str, shape: Sequence[int], output: str) -> str:
        return self._node("Reshape", [x, self._constant(shape, np.int64)], output)

    def _constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant{len(self._graph.initializer)}"
        array = np.asarray(values, np.dtype(dtype).newbyteorder("<"))
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.initializer.add(
            name=name, data_type=element, dims=array.shape, raw_data=array.tobytes()
        )
        return name

    def _node(self, op_type: str, inputs: Sequence[str], output: str, **attributes: Any) -> str:
        self._graph.node.append(helper.make_node(op_type, inputs, [output], output, **attributes))
        return output
