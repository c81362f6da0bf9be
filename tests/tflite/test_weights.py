"""Weights stored in half precision, in four bits or sparsely."""

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, options, schema
from forced_variant import launches
from tflite.harness import BUILTIN, Delegated, Net, Session, assert_all_close, check


def int_vector(values):
    vector = schema.Int32VectorT()
    vector.values = np.asarray(values, np.int32)
    return schema.SparseIndexVector.Int32Vector, vector


def sparse_matrix(net, shape, block, dtype):
    """Adds a matrix in block CSR form with about half of its blocks zero."""
    rows, columns = shape[0] // block[0], shape[1] // block[1]
    present = net.values((rows, columns), bool)
    tensor = net.constant(net.values((present.sum(), *block), dtype))

    blocked_axes = [axis for axis in (0, 1) if block[axis] > 1]
    sizes = [rows, columns, *(block[axis] for axis in blocked_axes)]
    levels = [schema.DimensionMetadataT() for _ in sizes]
    for level, size in zip(levels, sizes, strict=True):
        level.denseSize = size
    compressed = levels[1]
    compressed.format = schema.DimensionType.SPARSE_CSR
    segments = [0, *present.sum(axis=1).cumsum()]
    compressed.arraySegmentsType, compressed.arraySegments = int_vector(segments)
    compressed.arrayIndicesType, compressed.arrayIndices = int_vector(present.nonzero()[1])

    table = net.writer.tensors[tensor.index]
    table.shape = list(shape)
    table.sparsity = schema.SparsityParametersT()
    table.sparsity.traversalOrder = list(range(len(sizes)))
    table.sparsity.blockMap = blocked_axes
    table.sparsity.dimMetadata = levels
    return tensor


def multiply_by(net, weights, depth):
    return net.op(
        "FULLY_CONNECTED", [net.input((3, depth)), weights, None], options("FullyConnected")
    )


def test_half_precision_weights_cost_no_launch():
    net = Net()
    multiply_by(net, net.op("DEQUANTIZE", [net.values((8, 12), np.float16)], dtype=np.float32), 12)
    assert launches(check(net).reports()[0]) == 1


def test_half_precision_inputs_and_outputs():
    net = Net()
    x = net.op("DEQUANTIZE", [net.input((3, 5), np.float16)], dtype=np.float32)
    net.op("TANH", [x])
    check(net)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 3)])
def test_densify(block, dtype):
    net = Net()
    weights = net.op("DENSIFY", [sparse_matrix(net, (8, 12), block, dtype)])
    if dtype == np.float16:
        weights = net.op("DEQUANTIZE", [weights], dtype=np.float32)
    multiply_by(net, weights, 12)
    assert launches(check(net).reports()[0]) == 1


def test_sparse_weights_without_densify():
    net = Net()
    multiply_by(net, sparse_matrix(net, (8, 12), (1, 4), np.float32), 12)
    check(net, resolver=BUILTIN)


def test_a_sparse_index_out_of_range_is_declined():
    net = Net()
    weights = sparse_matrix(net, (8, 12), (1, 1), np.float32)
    net.writer.tensors[weights.index].sparsity.dimMetadata[1].arrayIndices.values[-1] = 12
    multiply_by(net, weights, 12)
    assert Delegated(net.serialize()).left() == [
        ("FULLY_CONNECTED", "the sparse tensor's index is malformed")
    ]


def test_int4_weights():
    def build(packed):
        net = Net()
        stored = net.values((6, 10), np.int8) // 16
        if not packed:
            multiply_by(net, stored * np.float32(0.25), 10)
            return net
        nibbles = stored.view(np.uint8).reshape(-1, 2) & 15
        weights = net.constant(nibbles[:, 0] | nibbles[:, 1] << 4, Quantization(0.25))
        table = net.writer.tensors[weights.index]
        table.type, table.shape = schema.TensorType.INT4, [6, 10]
        multiply_by(net, weights, 10)
        return net

    net = build(packed=True)
    session = Delegated(net.serialize())
    session.assert_whole()
    assert_all_close(session(net.feeds), Session(build(packed=False).serialize())(net.feeds))
