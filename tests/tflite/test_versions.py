"""The newer versions of operators, which add float16 tensors and narrower weights."""

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, options, schema
from tflite.harness import BUILTIN, IS_LITERT, Net, check

pytestmark = pytest.mark.skipif(not IS_LITERT, reason="this runtime lacks these versions")

HALF_STEP = 2**-10


def test_float16_arithmetic():
    net = Net()
    x, y = net.input((3, 8), np.float16), net.input(8, np.float16)
    net.op("ADD", [x, y], options("Add"), version=6)
    net.op("MUL", [x, y], options("Mul"), version=8)
    net.op("SIN", [x], version=2)
    net.op("COS", [x], version=2)
    net.op("GELU", [x], options("Gelu"), version=3)
    net.op("GREATER", [x, y], dtype=bool, version=3)
    net.op("SOFTMAX", [x], options("Softmax", beta=1), version=4)
    check(net, resolver=BUILTIN, tolerance=2 * HALF_STEP)


def test_float16_moves():
    net = Net()
    x = net.op("BROADCAST_TO", [net.input((3, 1, 4), np.float16), [3, 2, 4]], version=5)
    x = net.op("CONCATENATION", [x, x], options("Concatenation", axis=1), version=6)
    x = net.op("TRANSPOSE", [x, [1, 2, 0]], version=9)
    x = net.op("SLICE", [x, [1, 0, 1], [2, 3, 2]], version=8)
    net.op("UNPACK", [x], options("Unpack", axis=0, num=2), count=2, version=5)
    check(net, resolver=BUILTIN, tolerance=0)


@pytest.mark.parametrize(("kind", "bits", "zero"), [("INT2", 2, 0), ("UINT4", 4, 7)])
def test_packed_weights(kind, bits, zero):
    net = Net()
    weights = net.constant(net.values(3 * bits, np.uint8), Quantization(0.25, zero))
    table = net.writer.tensors[weights.index]
    table.type, table.shape = getattr(schema.TensorType, kind), [3, 8]
    widened = net.op("DEQUANTIZE", [weights], dtype=np.float32, version=8)
    net.op("ADD", [net.input((3, 8)), widened], options("Add"))
    check(net, resolver=BUILTIN)
