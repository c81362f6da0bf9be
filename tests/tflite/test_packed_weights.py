"""Quantized weights that meet float inputs stay packed on the device.

The CPU also rounds such inputs, so products are compared with a model of the weights' values.
"""

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, options, schema
from tflite.harness import BUILTIN, IS_LITERT, Delegated, Net, Session, assert_all_close, check

pytestmark = pytest.mark.needs_fp32

BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "INT8": 8}
needs_blocks = pytest.mark.skipif(not IS_LITERT, reason="this runtime lacks blockwise weights")


def codes_of(kind, *shape):
    low = 0 if kind.startswith("U") else 1 - 2 ** (BITS[kind] - 1)
    return np.random.default_rng(shape).integers(low, low + 2 ** BITS[kind] - 1, shape)


def scales_of(*shape):
    return np.random.default_rng(shape).uniform(0.01, 0.1, shape).astype(np.float16)


def packed(net, kind, codes, quantization=None):
    bits = BITS[kind]
    fields = codes.reshape(-1, 8 // bits) % 2**bits << np.arange(0, 8, bits)
    tensor = net.constant(fields.sum(axis=1).astype(np.uint8), quantization)
    table = net.writer.tensors[tensor.index]
    table.type, table.shape = getattr(schema.TensorType, kind), list(codes.shape)
    return tensor


def by_rows(net, kind, as_floats):
    codes, scales = codes_of(kind, 48, 128), np.float32(scales_of(48))
    if as_floats:
        return np.float32(codes) * scales[:, None]
    return packed(net, kind, codes, Quantization(scales))


def in_blocks(net, kind, as_floats=False, *, shaped=False, zero_points=None):
    codes, scales = codes_of(kind, 48, 128), scales_of(48, 4)
    if as_floats:
        return np.float32(codes) * np.float32(scales).repeat(32, axis=1)
    details = schema.BlockwiseQuantizationT()
    details.scales = net.constant(scales).index
    details.zeroPoints = -1 if zero_points is None else net.constant(zero_points).index
    details.blockSize, details.blockShape = (0, [1, 32]) if shaped else (32, None)
    tensor = packed(net, kind, codes)
    table = net.writer.tensors[tensor.index].quantization = schema.QuantizationParametersT()
    table.detailsType, table.details = schema.QuantizationDetails.BlockwiseQuantization, details
    return tensor


def fully_connected(net, weights, version=1):
    operands = [net.input((3, 128)), weights, None]
    return net.op("FULLY_CONNECTED", operands, options("FullyConnected"), version=version)


def check_against_floats(build):
    """`build` returns the bytes that its weights take in the file."""
    net, plain = Net(), Net()
    in_file = build(net, False)
    build(plain, True)
    session = Delegated(net.serialize())
    session.assert_whole()
    actual = session(net.feeds)
    assert_all_close(actual, Session(plain.serialize())(net.feeds))
    assert session.reports()[0]["weight_bytes"] <= 1.05 * in_file
    return net, actual


def test_dynamic_range_products():
    def build(net, as_floats):
        fully_connected(net, by_rows(net, "INT8", as_floats))
        fully_connected(net, by_rows(net, "INT4", as_floats))
        codes = codes_of("INT8", 2, 128, 48)
        stacked = (
            np.float32(codes / 64)
            if as_floats
            else packed(net, "INT8", codes, Quantization(1 / 64))
        )
        net.op("BATCH_MATMUL", [net.input((2, 3, 128)), stacked], options("BatchMatMul"))
        return 3.5 * 48 * 128 + 8 * 48

    check_against_floats(build)


@needs_blocks
def test_blockwise_products():
    def build(net, as_floats):
        fully_connected(net, in_blocks(net, "INT4", as_floats), version=10)
        fully_connected(net, in_blocks(net, "INT2", as_floats, shaped=True), version=17)
        return 0.75 * 48 * 128 + 4 * 48 * 4

    net, actual = check_against_floats(build)
    assert_all_close(actual, Session(net.serialize())(net.feeds), tolerance=2e-2)


def look_up(net, table, version=1):
    ids = net.feed(np.int32([47, 0, 5]))
    return net.op("EMBEDDING_LOOKUP", [ids, table], dtype=np.float32, version=version)


def test_int8_tables():
    net = Net()
    codes = np.int8(codes_of("INT8", 48, 128))
    look_up(net, net.constant(codes, Quantization(0.25)))
    operands = [net.constant(codes[::-1], Quantization(0.5, 3)), net.feed(np.int32([47, 0]))]
    net.op("DEQUANTIZE", [net.op("GATHER", operands, options("Gather"))], dtype=np.float32)
    assert check(net, resolver=BUILTIN).reports()[0]["weight_bytes"] <= 1.05 * 2 * codes.size


@needs_blocks
def test_packed_tables():
    net = Net()
    look_up(net, by_rows(net, "INT4", False), version=4)
    look_up(net, in_blocks(net, "INT4"), version=4)
    centred = np.float32(scales_of(48, 4)) + 7.5
    look_up(net, in_blocks(net, "UINT4", shaped=True, zero_points=centred), version=6)
    assert check(net, resolver=BUILTIN).reports()[0]["weight_bytes"] <= 1.25 * 3 * 48 * 64


@needs_blocks
def test_a_quantization_spec_is_declined():
    net = Net()
    fully_connected(net, by_rows(net, "INT2", False), version=15)
    reason = "a quantization spec is not supported"
    assert Delegated(net.serialize()).left() == [("FULLY_CONNECTED", reason)]


@needs_blocks
@pytest.mark.parametrize(
    ("kind", "zero_points", "reason"),
    [
        ("INT4", np.int32([3]), "its blocks have zero points"),
        ("INT4", np.ones((48, 4), np.int32), "its blocks have zero points"),
        ("UINT4", None, "its blocks are unsigned"),
    ],
)
def test_blocks_of_rows_with_an_offset_are_declined(kind, zero_points, reason):
    """The CPU's lookup takes no notice of zero points, and its product refuses them."""
    net = Net()
    look_up(net, in_blocks(net, kind, zero_points=zero_points), version=4)
    assert Delegated(net.serialize()).left() == [("EMBEDDING_LOOKUP", reason)]
