"""Emits a network as ONNX, the way PyTorch exports one: channels first, activations unfused."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from clpace_models import layers
from clpace_models.layers import Layer, Network, Tensor, Window

_OPSET = 17
_IR_VERSION = 8


def to_onnx(network: Network) -> bytes:
    emitter = _Emitter()
    for layer in network.layers:
        emitter.add_layer(layer)
    graph = helper.make_graph(
        emitter.nodes,
        network.name,
        [_value_info(network.input)],
        [_value_info(output) for output in network.outputs],
        emitter.initializers,
    )
    model = helper.make_model(
        graph,
        producer_name="clpace",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    content: bytes = model.SerializeToString()
    return content


def _value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, onnx.TensorProto.FLOAT, tensor.shape)


def _window_attributes(window: Window) -> dict[str, list[int]]:
    return {
        "kernel_shape": [window.size] * 2,
        "strides": [window.stride] * 2,
        "pads": [window.padding] * 4,
    }


class _Emitter:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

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

    def _add_operation(self, layer: Layer, output: str) -> None:
        inputs = [tensor.name for tensor in layer.inputs]
        match layer.operation:
            case layers.Conv(weight, bias, window, depthwise):
                inputs += map(self._constant, (weight, bias))
                group = len(weight) if depthwise else 1
                self._node("Conv", inputs, output, group=group, **_window_attributes(window))
            case layers.Dense(weight, bias):
                inputs += map(self._constant, (weight, bias))
                self._node("Gemm", inputs, output, transB=1)
            case layers.ScaleShift(scale, shift):
                mean, variance = np.zeros_like(scale), np.ones_like(scale)
                inputs += map(self._constant, (scale, shift, mean, variance))
                self._node("BatchNormalization", inputs, output, epsilon=0.0)
            case layers.MaxPool(window):
                self._node("MaxPool", inputs, output, **_window_attributes(window))
            case layers.GlobalAveragePool():
                self._node("GlobalAveragePool", inputs, f"{output}.pooled")
                self._node("Flatten", [f"{output}.pooled"], output, axis=1)
            case layers.Add():
                self._node("Add", inputs, output)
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

    def _constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def _node(self, op_type: str, inputs: Sequence[str], output: str, **attributes: Any) -> None:
        self.nodes.append(helper.make_node(op_type, inputs, [output], name=output, **attributes))
