"""Single quantized operators, within one step of the reference kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import Quantization, options
from forced_variant import launches
from tflite import strategies as some
from tflite.harness import (
    BUILTIN,
    IS_LITERT,
    RELU6,
    SAME,
    Delegated,
    Net,
    Session,
    assert_all_close,
    check,
    in_one_model,
)

both_types = pytest.mark.parametrize("dtype", [np.int8, np.uint8])


def levels(dtype, scale, zero_level):
    """`zero_level` counts from the type's lowest value."""
    return Quantization(scale, np.iinfo(dtype).min + zero_level)


def weights_and_bias(net, x, shape, axis, per_channel=True):
    """int8 weights are symmetric and may be per channel; uint8 ones have a zero point."""
    outputs = shape[axis]
    unit = 0.02 / np.sqrt(np.prod(shape) / outputs)
    if x.dtype == np.uint8:
        quantization = Quantization(unit, 121)
    else:
        scale = unit * net.random.uniform(0.5, 1.5, outputs if per_channel else 1)
        quantization = Quantization(scale, 0, axis)
    weights = np.maximum(net.values(shape, x.dtype), np.iinfo(x.dtype).min + 1).astype(x.dtype)
    bias_levels = Quantization(np.float32(quantization.scale) * np.float32(x.quantization.scale))
    bias = net.values(outputs, np.int32) * 20
    return net.constant(weights, quantization), net.constant(bias, bias_levels)


@pytest.mark.product
@in_one_model()
@some.few
@given(some.images(), some.channels, some.pairs(1, 3), some.quantized_types(), some.activations)
def test_convolutions(net, shape, outputs, size, element, activation):
    x = net.input(shape, *element)
    result = levels(x.dtype, 0.06, 90)
    common = {"padding": SAME, "strideH": 2, "strideW": 1, "fusedActivationFunction": activation}

    operands = [x, *weights_and_bias(net, x, (outputs, *size, shape[3]), 0)]
    net.op("CONV_2D", operands, options("Conv2D", **common), quantization=result)
    operands = [x, *weights_and_bias(net, x, (1, *size, shape[3]), 3)]
    attributes = options("DepthwiseConv2D", depthMultiplier=1, **common)
    net.op("DEPTHWISE_CONV_2D", operands, attributes, quantization=result)


@pytest.mark.product
@both_types
def test_transpose_conv(dtype):
    net = Net()
    x = net.input((1, 4, 5, 6), dtype, levels(dtype, 0.03, 77))
    weights, bias = weights_and_bias(net, x, (3, 3, 3, 6), 0)
    attributes = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    operands = [[1, 8, 10, 3], weights, x, bias]
    net.op("TRANSPOSE_CONV", operands, attributes, like=2, quantization=levels(dtype, 0.04, 140))
    check(net)


@pytest.mark.product
@pytest.mark.parametrize(
    ("dtype", "per_channel"), [(np.int8, True), (np.int8, False), (np.uint8, False)]
)
def test_fully_connected(dtype, per_channel):
    net = Net()
    x = net.input((3, 37), dtype, levels(dtype, 0.03, 77))
    operands = [x, *weights_and_bias(net, x, (10, 37), 0, per_channel)]
    attributes = options("FullyConnected", fusedActivationFunction=RELU6)
    net.op("FULLY_CONNECTED", operands, attributes, quantization=levels(dtype, 0.04, 20))
    check(net)


@pytest.mark.product
def test_batch_matmul():
    net = Net()
    operands = [
        net.input((2, 5, 9), np.int8, Quantization(0.03, -9)),
        net.input((9, 4), np.int8, Quantization(0.02, 14)),
    ]
    net.op("BATCH_MATMUL", operands, options("BatchMatMul"), quantization=Quantization(0.2, 3))
    check(net)


@both_types
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_arithmetic(dtype, precision):
    net = Net()
    x = net.input((2, 9, 12), dtype, levels(dtype, 0.03, 100))
    y = net.input((9, 1), dtype, levels(dtype, 0.05, 150))
    result = levels(dtype, 0.07, 120)
    for kind in ("Add", "Sub", "Mul"):
        net.op(kind.upper(), [x, y], options(kind), quantization=result)
    slopes = net.constant(net.values(12, dtype), levels(dtype, 0.004, 128))
    net.op("PRELU", [x, slopes], quantization=result)
    alike = net.input((2, 9, 12), dtype, x.quantization)
    net.op("MAXIMUM", [x, alike])
    net.op("LESS_EQUAL", [x, alike], dtype=bool)
    check(net, precision=precision)


@both_types
def test_activations_of_every_level(dtype):
    net = Net()
    x = net.feed(np.arange(256).astype(dtype).reshape(16, 16), levels(dtype, 0.05, 110))
    result = levels(dtype, 0.04, 60)
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH"):
        net.op(name, [x], quantization=result)
    net.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.2), quantization=result)
    net.op("GELU", [x], options("Gelu"), quantization=result)
    net.op("LOGISTIC", [x], quantization=levels(dtype, 1 / 256, 0))
    net.op("TANH", [x], quantization=levels(dtype, 1 / 128, 128))
    net.op("SOFTMAX", [x], options("Softmax", beta=1), quantization=levels(dtype, 1 / 256, 0))
    net.op("LOG_SOFTMAX", [x], quantization=levels(dtype, 16 / 256, 255))
    net.op("L2_NORMALIZATION", [x], options("L2Norm"), quantization=levels(dtype, 1 / 128, 128))
    check(net)


@both_types
def test_pools_and_reductions(dtype):
    net = Net()
    x = net.input((2, 7, 6, 8), dtype, levels(dtype, 0.05, 110))
    pool = options("Pool2D", padding=SAME, strideH=2, strideW=2, filterHeight=3, filterWidth=2)
    net.op("AVERAGE_POOL_2D", [x], pool)
    net.op("MAX_POOL_2D", [x], pool)
    net.op("RESIZE_BILINEAR", [x, [9, 13]], options("ResizeBilinear", halfPixelCenters=True))
    net.op(
        "MEAN", [x, [1, 2]], options("Reducer", keepDims=True), quantization=levels(dtype, 0.02, 90)
    )
    if IS_LITERT:  # tflite-runtime's reference kernel wraps around
        net.op("SUM", [x, [3]], options("Reducer"), quantization=levels(dtype, 0.3, 90))
    net.op("REDUCE_MAX", [x, [2]], options("Reducer"))
    check(net)


def test_concatenation_rescales_uint8_parts():
    net = Net()
    parts = [net.input((3, 5), np.uint8, Quantization(scale, 99)) for scale in (0.03, 0.05, 0.08)]
    net.op("CONCATENATION", parts, options("Concatenation", axis=1), like=1)
    check(net)


@in_one_model()
@given(some.shapes(), some.quantized_types(), some.quantized_types())
def test_conversions(net, shape, source, target):
    x = net.input(shape, *source)
    net.op("DEQUANTIZE", [x], dtype=np.float32)
    for operand in (x, net.input(shape)):
        net.op("QUANTIZE", [operand], dtype=target[0], quantization=target[1])


def test_conversions_per_channel():
    net = Net()
    quantization = Quantization([0.02, 0.05, 0.11], [-3, 0, 9], 1)
    net.op("QUANTIZE", [net.input((2, 3, 5))], dtype=np.int8, quantization=quantization)
    net.op("DEQUANTIZE", [net.input((2, 3, 5), np.int8, quantization)], dtype=np.float32)
    check(net)


def test_inner_tensors_are_rounded_and_clamped_in_the_producer():
    net = Net()
    x = net.feed(np.float32([-200, -1.26, -0.25, 0.24, 0.25, 0.75, 3.3, 200]))
    coarse = net.op("QUANTIZE", [x], dtype=np.int8, quantization=Quantization(0.5, 100))
    net.op("DEQUANTIZE", [coarse], dtype=np.float32)
    session = check(net)
    assert session(net.feeds)[0].tolist() == [-114, -1.5, -0.5, 0, 0.5, 1, 3.5, 13.5]
    assert launches(session.reports()[0]) == 1


@given(st.booleans())
def test_dynamic_range_weights_count_at_full_precision(per_channel):
    """The CPU also rounds the inputs of these nodes, so the float model is the better reference."""

    def build(quantized):
        net = Net()
        x = net.input((1, 6, 6, 8))
        for name, shape, attributes in [
            ("CONV_2D", (4, 3, 3, 8), options("Conv2D", strideH=1, strideW=1)),
            ("FULLY_CONNECTED", (4, 48), options("FullyConnected")),
        ]:
            stored = net.values(shape, np.int8)
            scale = net.random.uniform(0.01, 0.02, 4 if per_channel else 1).astype(np.float32)
            real = (stored.T * scale).T
            weights = net.constant(stored, Quantization(scale)) if quantized else real
            net.op(name, [x, weights, net.values(4)], attributes)
        return net.serialize(), net.feeds

    model, feeds = build(quantized=True)
    session = Delegated(model)
    session.assert_whole()
    assert_all_close(session(feeds), Session(build(quantized=False)[0], BUILTIN)(feeds))
