"""Reads ONNX files, and makes altered copies of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from onnx import helper

from clpace_tools.checking.outline import Node, Outline, Tensor
from clpace_tools.model import Model


def operators(model: Model) -> set[str]:
    """Of a file in ONNX Runtime's own format, only the operators that quantize are found."""
    if model.is_ort_format:
        content = Path(model.name).read_bytes()
        names = ("QuantizeLinear", "DynamicQuantize", "QLinear")
        return {name for name in names if name.encode() in content}
    return {node.op_type for graph in _graphs(_load(model, False).graph) for node in graph.node}


def with_exact_sigmoids(model: Model) -> bytes | None:
    """ONNX Runtime's sigmoid is good to only 1e-7, which is all of a score near zero.

    exp(-softplus(-x)) is the same function, to full precision. Returns None if nothing changes.
    """
    if model.is_ort_format or "Sigmoid" not in operators(model):
        return None
    proto = _load(model)
    for graph in list(_graphs(proto.graph))[::-1]:  # an outer graph copies its inner ones
        nodes = [new for node in graph.node for new in _without_sigmoid(node)]
        copies = onnx.GraphProto(node=nodes)
        del graph.node[:]
        graph.node.extend(copies.node)
    return bytes(proto.SerializeToString())


def _without_sigmoid(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    if node.op_type != "Sigmoid" or node.domain:
        return [node]
    (x,), (y,) = node.input, node.output
    negated, logarithm, back = (f"{y}/clpace/{step}" for step in range(3))
    return [
        helper.make_node("Neg", [x], [negated]),
        helper.make_node("Softplus", [negated], [logarithm]),
        helper.make_node("Neg", [logarithm], [back]),
        helper.make_node("Exp", [back], [y]),
    ]


def outline(model: Model) -> Outline:
    proto = _load(model)
    graph = proto.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in constants]
    outputs = [value.name for value in graph.output]

    def with_outputs(tensors: Sequence[Tensor]) -> bytes:
        del graph.output[len(outputs) :]
        graph.output.extend(onnx.ValueInfoProto(name=str(name)) for name in tensors)
        return bytes(proto.SerializeToString())

    return Outline(list(map(_node, graph.node)), inputs, outputs, with_outputs)


def _node(node: onnx.NodeProto) -> Node:
    inner = (each for graph in _bodies(node) for each in graph.node)
    inputs = [name for each in (node, *inner) for name in each.input if name]
    outputs = list(filter(None, node.output))
    return Node(node.name or "".join(outputs[:1]), node.op_type, inputs, outputs)


def _load(model: Model, weights: bool = True) -> onnx.ModelProto:
    source = model.source()
    if isinstance(source, bytes):
        return onnx.load_from_string(source)
    return onnx.load(source, format="protobuf", load_external_data=weights)


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        yield from _bodies(node)


def _bodies(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from _graphs(attribute.g)
