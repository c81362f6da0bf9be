"""int16 tensors, quantized and plain, against the reference kernels."""

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, options
from tflite.harness import IS_LITERT, RELU, SAME, Delegated, Net, check

STEPS = Quantization(2e-4)
UNIT = Quantization(2**-15)


def full_range(net, shape, quantization=STEPS):
    return net.feed(net.random.integers(-32768, 32768, shape).astype(np.int16), quantization)


def weights_and_bias(net, shape, axis, per_channel=True):
    scale = net.random.uniform(1e-3, 2e-3, shape[axis] if per_channel else 1).astype(np.float32)
    weights = np.maximum(net.values(shape, np.int8), -127)
    bias = net.values(shape[axis], np.int64) * 30_000
    return (
        net.constant(weights, Quantization(scale, 0, axis)),
        net.constant(bias, Quantization(scale * np.float32(STEPS.scale))),
    )


@pytest.mark.product
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_sums_with_int64_biases(precision):
    net = Net()
    x = full_range(net, (1, 6, 7, 8))
    window = {"padding": SAME, "strideH": 2, "strideW": 1}
    operands = [x, *weights_and_bias(net, (8, 3, 3, 8), 0)]
    x = net.op("CONV_2D", operands, options("Conv2D", fusedActivationFunction=RELU, **window))
    operands = [x, *weights_and_bias(net, (1, 3, 3, 8), 3)]
    net.op("DEPTHWISE_CONV_2D", operands, options("DepthwiseConv2D", depthMultiplier=1, **window))
    operands = [x, *weights_and_bias(net, (5, 56), 0, per_channel=False)]
    net.op("FULLY_CONNECTED", operands, options("FullyConnected"))
    check(net, precision=precision)


def test_arithmetic_and_windows():
    net = Net()
    x, y = full_range(net, (1, 6, 7, 8)), full_range(net, 8, Quantization(3e-4))
    wider = Quantization(4e-4)
    net.op("SUB", [x, y], options("Sub", potScaleInt16=False), quantization=wider)
    net.op("MUL", [x, y], options("Mul"), quantization=wider)
    pool = options("Pool2D", padding=SAME, strideH=2, strideW=2, filterHeight=3, filterWidth=2)
    net.op("AVERAGE_POOL_2D", [x], pool)
    net.op("RESIZE_BILINEAR", [x, [9, 13]], options("ResizeBilinear", halfPixelCenters=True))
    net.op("QUANTIZE", [x], dtype=np.int8, quantization=Quantization(0.04, 5))
    check(net)


def test_curves_are_within_the_error_of_the_cpu_s_tables():
    net = Net()
    x = full_range(net, (4, 64))
    net.op("TANH", [x], quantization=UNIT)
    net.op("SOFTMAX", [x], options("Softmax", beta=1), quantization=UNIT)
    check(net, steps=8)


def test_plain_integers():
    net = Net()
    x, y = full_range(net, (3, 8), None), full_range(net, 8, None)
    net.op("FLOOR_MOD", [x, y])
    net.op("GATHER", [x, net.feed(np.int16([2, 0]))], options("Gather"))
    if IS_LITERT:
        net.op("MUL", [x, y], options("Mul"))
        net.op("ADD", [x, y], options("Add", fusedActivationFunction=RELU))
    check(net)


def test_a_negation_that_the_cpu_would_not_rescale_is_declined():
    net = Net()
    net.op("NEG", [full_range(net, 4)], quantization=UNIT)
    assert Delegated(net.serialize()).left() == [
        ("NEG", "its input and output differ in type or quantization")
    ]


def test_plain_division_is_declined():
    net = Net()
    net.op("DIV", [net.input(4, np.int16), net.input(4, np.int16)], options("Div"))
    [(_, reason)] = Delegated(net.serialize()).left()
    assert "only as quantized" in reason
