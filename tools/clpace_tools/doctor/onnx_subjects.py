"""The subjects that the networks' vocabulary cannot express, for ONNX Runtime."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper


def _operator(
    op_type: str,
    shape: tuple[int, ...],
    *constants: ArrayLike,
    dtype: DTypeLike = np.float32,
    outputs: tuple[str, ...] = ("y",),
    **attributes: Any,
) -> bytes:
    stored = [numpy_helper.from_array(np.asarray(c), f"c{i}") for i, c in enumerate(constants)]
    node = helper.make_node(op_type, ["x", *(each.name for each in stored)], outputs, **attributes)
    return _model([node], shape, stored, dtype)


def _model(
    nodes: list[NodeProto],
    shape: tuple[int, ...],
    stored: list[TensorProto],
    dtype: DTypeLike = np.float32,
    outputs: tuple[str, ...] = ("y",),
) -> bytes:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x = helper.make_tensor_value_info("x", element, shape)
    results = [helper.make_tensor_value_info(name, element, None) for name in outputs]
    graph = helper.make_graph(nodes, nodes[0].op_type, [x], results, stored)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
    content: bytes = model.SerializeToString()
    return content


def _quantized_convolution(
    dtype: type[np.integer[Any]], middle: int, weight_zero: int, reach: int
) -> bytes:
    random = np.random.default_rng(0)
    weights = random.integers(middle - reach, middle + reach + 1, (28, 20, 3, 3)).astype(dtype)
    return _operator(
        "QLinearConv",
        (1, 20, 29, 27),
        *(np.float32(0.02), dtype(middle - 5)),
        *(weights, np.float32(1.27 / reach), dtype(weight_zero)),
        *(np.float32(0.4), dtype(middle + 3)),
        random.integers(-9999, 9999, 28, np.int32),
        dtype=dtype,
        pads=[1] * 4,
    )


def _recurrent() -> bytes:
    random = np.random.default_rng(0)
    weights = (random.normal(0, 0.1, (1, 37, size)).astype(np.float32) for size in (22, 37))
    return _operator("RNN", (9, 2, 22), *weights, hidden_size=37)


def _four_bit_product() -> bytes:
    random = np.random.default_rng(0)
    codes, zero_points = (random.integers(0, 256, s, np.uint8) for s in [(70, 10, 16), (70, 5)])
    scales = random.uniform(0.01, 0.1, 70 * 10).astype(np.float32)
    sizes: dict[str, Any] = {"K": 301, "N": 70, "bits": 4, "block_size": 32}
    return _operator(
        "MatMulNBits", (3, 301), codes, scales, zero_points, domain="com.microsoft", **sizes
    )


def _noise(*shape: int) -> ArrayLike:
    return np.random.default_rng(0).normal(0, 0.7, shape).astype(np.float32)


def _stored(constants: dict[str, ArrayLike]) -> list[TensorProto]:
    return [numpy_helper.from_array(np.asarray(c), name) for name, c in constants.items()]


def _attention(*, projected: bool) -> bytes:
    """Its input is the keys and the values. A projection and a norm may follow."""
    constants = {"queries": _noise(19, 44), "bias": _noise(19, 301)}
    nodes = [
        helper.make_node("Gemm", ["queries", "x", "bias"], ["scores"], transB=1),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "x"], ["mixed" if projected else "y"]),
    ]
    if projected:
        constants |= {"matrix": _noise(44, 52), "gain": _noise(52)}
        nodes += [
            helper.make_node("MatMul", ["mixed", "matrix"], ["product"]),
            helper.make_node("LayerNormalization", ["product", "gain"], ["y"]),
        ]
    return _model(nodes, (301, 44), _stored(constants))


def _heads() -> bytes:
    """Its input attends to itself, so all three operands can be halves."""
    nodes = [
        helper.make_node("Gemm", ["x", "x", "bias"], ["scores"], transB=1, alpha=0.05),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "x"], ["y"]),
    ]
    return _model(nodes, (301, 48), _stored({"bias": _noise(301, 301)}))


def _token() -> bytes:
    """Its input is a cache, from which the query and one more key and value are made."""
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["mean"], axes=[0]),
        helper.make_node("LayerNormalization", ["mean", "gain"], ["row"]),
        helper.make_node("MatMul", ["row", "matrix"], ["query"]),
        helper.make_node("Slice", ["x", "start", "end"], ["key"]),
        helper.make_node("ReduceMax", ["x"], ["value"], axes=[0]),
        helper.make_node("Concat", ["x", "key"], ["keys"], axis=0),
        helper.make_node("Concat", ["x", "value"], ["values"], axis=0),
        helper.make_node("Gemm", ["query", "keys"], ["scores"], transB=1, alpha=0.005),
        helper.make_node("Softmax", ["scores"], ["weights"]),
        helper.make_node("MatMul", ["weights", "values"], ["y"]),
    ]
    stored = _stored({"start": [7], "end": [8], "gain": _noise(44), "matrix": _noise(44, 44)})
    return _model(nodes, (301, 44), stored, outputs=("y", "keys", "values"))


SUBJECTS = {
    "heads": _heads,
    "token": _token,
    "attention": lambda: _attention(projected=False),
    "encoder": lambda: _attention(projected=True),
    "padding": lambda: _operator("Pad", (9, 7, 22), np.array([1, 3, 0, 2, 1, 0], np.int64)),
    "lookup": lambda: _operator("Gather", (37, 22), [36, 0, 7, 7, 20]),
    "scattering": lambda: _operator(
        "ScatterND", (37, 22), [[36], [0], [7], [7], [20]], _noise(5, 22), reduction="add"
    ),
    "ranking": lambda: _operator("TopK", (3, 1001), [50], outputs=("y", "positions")),
    "warping": lambda: _operator("GridSample", (2, 22, 9, 7), _noise(2, 11, 5, 2), mode="bicubic"),
    "bilinear": lambda: _operator(
        "Resize",
        (1, 22, 9, 7),
        np.zeros(0, np.float32),
        np.array([1, 1, 2, 3], np.float32),
        mode="linear",
    ),
    "softmax": lambda: _operator("Softmax", (3, 1001)),
    "recurrent": _recurrent,
    "vector": lambda: _operator("MatMul", (1, 301), _noise(301, 70)),
    "packed": _four_bit_product,
    # With signed weights of more than 7 bits, the runtime's own x86 kernels can saturate.
    "signed": lambda: _quantized_convolution(np.int8, 0, 0, reach=63),
    "asymmetric": lambda: _quantized_convolution(np.uint8, 128, 121, reach=127),
}
