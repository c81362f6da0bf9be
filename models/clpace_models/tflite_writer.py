"""Writes TFLite flatbuffers: any builtin operator, element type and quantization.

    writer = TfliteWriter()
    x = writer.input((1, 8))
    y = writer.tensor((1, 8))
    writer.operator("SOFTMAX", [x], [y], options("Softmax", beta=1.0))
    content = writer.serialize(outputs=[y])

The schema's bindings come from LiteRT. The tflite-runtime wheel has none; to use this module
there, put LiteRT's self-contained schema_py_generated.py on the module path.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

try:
    from ai_edge_litert import schema_py_generated as schema
except ImportError:
    import schema_py_generated as schema

__all__ = ["ABSENT", "CUSTOM_PREFIX", "Quantization", "TfliteWriter", "options", "schema"]

ABSENT = -1  # stands for an optional input that is left out
CUSTOM_PREFIX = "CUSTOM:"  # followed by its name, stands for a custom operator

_SCHEMA_VERSION = 3
_BUFFER_ALIGNMENT = 16


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), per tensor or, with several scales, along `axis`."""

    scale: ArrayLike
    zero_point: ArrayLike = 0
    axis: int = 0


def options(kind: str, **fields: Any) -> Any:
    """Returns the schema's `<kind>Options` table with `fields` set, under the schema's names."""
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        if not hasattr(table, name):
            raise ValueError(f"{kind}Options has no field {name}; it has {', '.join(vars(table))}")
        setattr(table, name, value)
    return table


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """Honours the schema's force_align, which the generated Python code ignores."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.data = np.frombuffer(data, np.uint8)

    def Pack(self, builder: flatbuffers.Builder) -> Any:
        builder.Prep(_BUFFER_ALIGNMENT, self.data.size)
        return super().Pack(builder)


def _quantization_table(quantization: Quantization) -> Any:
    table = schema.QuantizationParametersT()
    table.scale = np.atleast_1d(np.asarray(quantization.scale, np.float32))
    table.zeroPoint = np.full(table.scale.shape, quantization.zero_point, np.int64)
    table.quantizedDimension = quantization.axis
    return table


class TfliteWriter:
    """Collects the tensors and operators of one subgraph. Tensors are known by their index.

    `tensors` and `operators` hold the schema's tables, for fields that have no argument here.
    """

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self._inputs: list[int] = []
        self._buffers: list[Any] = [schema.BufferT()]  # buffer 0 means "no data"
        self._codes: dict[tuple[str, int], int] = {}

    def tensor(
        self,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        name: str | None = None,
        quantization: Quantization | None = None,
    ) -> int:
        """Adds a tensor without data. A dimension of -1 is dynamic, and starts as 1."""
        tensor = schema.TensorT()
        tensor.name = name or f"tensor{len(self.tensors)}"
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor.shape = [1 if size == -1 else int(size) for size in shape]
        if -1 in shape:
            tensor.shapeSignature = [int(size) for size in shape]
        if quantization is not None:
            tensor.quantization = _quantization_table(quantization)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(
        self,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        name: str | None = None,
        quantization: Quantization | None = None,
    ) -> int:
        """Adds the model's next input."""
        self._inputs.append(self.tensor(shape, dtype, name, quantization))
        return self._inputs[-1]

    def variable(
        self,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
    ) -> int:
        """Adds a tensor in which an operator keeps its state from call to call."""
        index = self.tensor(shape, dtype, None, quantization)
        self.tensors[index].isVariable = True
        return index

    def constant(
        self,
        values: ArrayLike,
        dtype: DTypeLike | None = None,
        name: str | None = None,
        quantization: Quantization | None = None,
    ) -> int:
        """Adds a tensor that holds `values`, converted to `dtype` if one is given."""
        array = np.asarray(values, dtype)
        index = self.tensor(array.shape, array.dtype, name, quantization)
        self.tensors[index].buffer = len(self._buffers)
        self._buffers.append(_AlignedBuffer(array.tobytes()))
        return index

    def operator(
        self,
        builtin: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        builtin_options: Any = None,
        version: int = 1,
    ) -> None:
        """Adds the operator that the schema calls `builtin`, such as "CONV_2D"."""
        operator = schema.OperatorT()
        operator.opcodeIndex = self._codes.setdefault((builtin, version), len(self._codes))
        operator.inputs = list(inputs)
        operator.outputs = list(outputs)
        if builtin_options is not None:
            kind = type(builtin_options).__name__.removesuffix("T")
            if hasattr(schema.BuiltinOptions, kind):
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
                operator.builtinOptions = builtin_options
            else:
                operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
                operator.builtinOptions2 = builtin_options
        self.operators.append(operator)

    def serialize(self, outputs: Sequence[int]) -> bytes:
        """Returns the content of the .tflite file."""
        subgraph = schema.SubGraphT()
        subgraph.name = "main"
        subgraph.tensors = self.tensors
        subgraph.operators = self.operators
        subgraph.inputs = self._inputs
        subgraph.outputs = list(outputs)

        model = schema.ModelT()
        model.version = _SCHEMA_VERSION
        model.subgraphs = [subgraph]
        model.buffers = self._buffers
        model.operatorCodes = [_operator_code(*key) for key in self._codes]

        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _operator_code(builtin: str, version: int) -> Any:
    code = schema.OperatorCodeT()
    if builtin.startswith(CUSTOM_PREFIX):
        builtin, code.customCode = "CUSTOM", builtin.removeprefix(CUSTOM_PREFIX)
    code.builtinCode = getattr(schema.BuiltinOperator, builtin)
    code.deprecatedBuiltinCode = min(
        code.builtinCode, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
    )
    code.version = version
    return code
