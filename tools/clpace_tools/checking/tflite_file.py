"""Reads TFLite files, and makes altered copies of them."""

import struct
from collections.abc import Sequence
from pathlib import Path

from clpace_models.tflite_writer import ABSENT, schema
from clpace_tools.checking.outline import Node, Outline, Tensor
from clpace_tools.model import Model

_OUTPUTS_SLOT = 8  # of `outputs`, a subgraph's third field, in its table of offsets


def outline(model: Model) -> Outline:
    source = model.source()
    content = source if isinstance(source, bytes) else Path(source).read_bytes()
    root = schema.Model.GetRootAs(content)
    graph = root.Subgraphs(0)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}

    def node(index: int) -> Node:
        operator = graph.Operators(index)
        code = root.OperatorCodes(operator.OpcodeIndex())
        builtin = names.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "unknown")
        inputs = [operator.Inputs(i) for i in range(operator.InputsLength())]
        outputs = [operator.Outputs(i) for i in range(operator.OutputsLength())]
        name = graph.Tensors(outputs[0]).Name() if outputs else None
        return Node(
            name.decode(errors="replace") if name else f"node {index}",
            code.CustomCode().decode(errors="replace") if builtin == "CUSTOM" else builtin,
            [tensor for tensor in inputs if tensor != ABSENT],
            outputs,
        )

    outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]

    def with_outputs(tensors: Sequence[Tensor]) -> bytes:
        """Appends a new list and points the subgraph at it, so that no weight moves."""
        copy = bytearray(content + bytes(-len(content) % 4))
        field = graph._tab.Pos + graph._tab.Offset(_OUTPUTS_SLOT)
        struct.pack_into("<I", copy, field, len(copy) - field)
        listed = [*outputs, *tensors]
        return bytes(copy + struct.pack(f"<I{len(listed)}i", len(listed), *listed))

    inputs = [graph.Inputs(i) for i in range(graph.InputsLength())]
    return Outline(list(map(node, range(graph.OperatorsLength()))), inputs, outputs, with_outputs)
