"""The subjects that the networks' vocabulary cannot express, for TensorFlow Lite."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clpace_models.tflite_writer import ABSENT, Quantization, TfliteWriter, options, schema


def _operator(
    builtin: str, shape: Sequence[int], result: Sequence[int], table: Any, *integers: ArrayLike
) -> bytes:
    writer = TfliteWriter()
    operands = [writer.input(shape), *(writer.constant(each, np.int32) for each in integers)]
    output = writer.tensor(result)
    writer.operator(builtin, operands, [output], table)
    return writer.serialize([output])


def _quantized_convolution(dtype: type[np.integer[Any]], middle: int, weight_zero: int) -> bytes:
    writer, random = TfliteWriter(), np.random.default_rng(0)
    weights = random.integers(middle - 127, middle + 128, (28, 3, 3, 20))
    bias = random.integers(-9999, 9999, 28)
    operands = [
        writer.input((1, 29, 27, 20), dtype, quantization=Quantization(0.02, middle - 5)),
        writer.constant(weights, dtype, quantization=Quantization(0.01, weight_zero)),
        writer.constant(bias, np.int32, quantization=Quantization(0.02 * 0.01)),
    ]
    output = writer.tensor((1, 29, 27, 28), dtype, quantization=Quantization(0.4, middle + 3))
    table = options("Conv2D", padding=schema.Padding.SAME, strideH=1, strideW=1)
    writer.operator("CONV_2D", operands, [output], table)
    return writer.serialize([output])


def _recurrent() -> bytes:
    """Every call gives the same answer, because the state forgets within the sequence."""
    writer, random = TfliteWriter(), np.random.default_rng(0)
    shapes = [(37, 22), (37, 37), (37,)]
    weights = [writer.constant(random.normal(0, 0.05, shape), np.float32) for shape in shapes]
    operands = [writer.input((2, 40, 22)), *weights, writer.variable((2, 37))]
    sequence, last = writer.tensor((2, 40, 37)), writer.tensor((2, 9, 37))
    table = options("SequenceRNN", fusedActivationFunction=schema.ActivationFunctionType.TANH)
    writer.operator("UNIDIRECTIONAL_SEQUENCE_RNN", operands, [sequence], table)
    window = [writer.constant(each, np.int32) for each in ([0, 31, 0], [2, 9, 37])]
    writer.operator("SLICE", [sequence, *window], [last], options("Slice"))
    return writer.serialize([last])


def _vector_product() -> bytes:
    writer = TfliteWriter()
    weights = writer.constant(np.random.default_rng(0).normal(0, 0.7, (70, 301)), np.float32)
    operands, output = [writer.input((1, 301)), weights, ABSENT], writer.tensor((1, 70))
    writer.operator("FULLY_CONNECTED", operands, [output], options("FullyConnected"))
    return writer.serialize([output])


def _scattering() -> bytes:
    writer = TfliteWriter()
    rows, shape = (writer.constant(it, np.int32) for it in ([[36], [0], [7], [7], [20]], [37, 22]))
    output = writer.tensor((37, 22))
    writer.operator("SCATTER_ND", [rows, writer.input((5, 22)), shape], [output])
    return writer.serialize([output])


def _ranking() -> bytes:
    writer = TfliteWriter()
    outputs = [writer.tensor((3, 50)), writer.tensor((3, 50), np.int32)]
    writer.operator("TOPK_V2", [writer.input((3, 1001)), writer.constant(50, np.int32)], outputs)
    return writer.serialize(outputs[:1])


def _suppression() -> bytes:
    writer = TfliteWriter()
    operands = [
        writer.constant(np.random.default_rng(0).uniform(0, 1, (301, 4)), np.float32),
        writer.input((301,)),
        writer.constant(70, np.int32),
        *(writer.constant(limit, np.float32) for limit in (0.2, -np.inf, 0)),
    ]
    outputs = [writer.tensor((70,), np.int32), writer.tensor((70,)), writer.tensor((), np.int32)]
    writer.operator("NON_MAX_SUPPRESSION_V5", operands, outputs)
    return writer.serialize(outputs[1:2])


def _attention(*, projected: bool) -> bytes:
    """Its input is the keys and the values. A projection and a norm may follow."""
    writer, random = TfliteWriter(), np.random.default_rng(0)

    def noise(*shape: int) -> int:
        return writer.constant(random.normal(0, 0.7, shape), np.float32)

    def add(builtin: str, operands: list[int], columns: int, table: Any) -> int:
        result = writer.tensor((19, columns))
        writer.operator(builtin, operands, [result], table)
        return result

    x = writer.input((301, 44))
    y = add("BATCH_MATMUL", [noise(19, 44), x], 301, options("BatchMatMul", adjY=True))
    y = add("ADD", [y, noise(19, 301)], 301, options("Add"))
    y = add("SOFTMAX", [y], 301, options("Softmax", beta=1.0))
    y = add("BATCH_MATMUL", [y, x], 44, options("BatchMatMul"))
    if projected:
        y = add("BATCH_MATMUL", [y, noise(44, 52)], 52, options("BatchMatMul"))
        squares = add("MUL", [y, y], 52, options("Mul"))
        axis, epsilon = writer.constant([1], np.int32), writer.constant(1e-5, np.float32)
        mean = add("MEAN", [squares, axis], 1, options("Reducer", keepDims=True))
        root = add("RSQRT", [add("ADD", [mean, epsilon], 1, options("Add"))], 1, None)
        y = add("MUL", [y, root], 52, options("Mul"))
    return writer.serialize([y])


SUBJECTS = {
    "attention": partial(_attention, projected=False),
    "encoder": partial(_attention, projected=True),
    "padding": lambda: _operator(
        "PAD", (9, 7, 22), (12, 11, 22), options("Pad"), [[1, 2], [3, 1], [0, 0]]
    ),
    "lookup": lambda: _operator("GATHER", (37, 22), (5, 22), options("Gather"), [36, 0, 7, 7, 20]),
    "scattering": _scattering,
    "ranking": _ranking,
    "suppression": _suppression,
    "bilinear": lambda: _operator(
        "RESIZE_BILINEAR", (1, 9, 7, 22), (1, 20, 17, 22), options("ResizeBilinear"), [20, 17]
    ),
    "softmax": lambda: _operator("SOFTMAX", (3, 1001), (3, 1001), options("Softmax", beta=1.0)),
    "recurrent": _recurrent,
    "vector": _vector_product,
    "signed": partial(_quantized_convolution, np.int8, 0, 0),
    "asymmetric": partial(_quantized_convolution, np.uint8, 128, 121),
}
