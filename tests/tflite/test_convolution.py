import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import options
from tflite import strategies as some
from tflite.harness import (
    BUILTIN,
    IS_LITERT,
    SAME,
    VALID,
    Delegated,
    Net,
    Session,
    assert_all_close,
    check,
    in_one_model,
)


@st.composite
def sliding_windows(draw, depths=some.channels):
    """An image's shape, a filter size that fits it, and the remaining attributes."""
    size, stride, dilation = (draw(some.pairs(1, high)) for high in (5, 3, 3))
    span = [(taps - 1) * gap + 1 for taps, gap in zip(size, dilation, strict=True)]
    padding = draw(some.paddings)
    shape = draw(some.images(span if padding == VALID else (1, 1), depths))
    return (
        shape,
        size,
        {
            "padding": padding,
            "strideH": stride[0],
            "strideW": stride[1],
            "dilationHFactor": dilation[0],
            "dilationWFactor": dilation[1],
            "fusedActivationFunction": draw(some.activations),
        },
    )


def filters(net, shape):
    """Small enough that a clipping activation leaves most results alone."""
    return net.values(shape) / np.float32(4 * np.sqrt(np.prod(shape[1:])))


@pytest.mark.product
@in_one_model()
@given(sliding_windows(), some.channels)
def test_conv_2d(net, window, outputs):
    shape, size, attributes = window
    operands = [net.input(shape), filters(net, (outputs, *size, shape[3])), net.values(outputs)]
    net.op("CONV_2D", operands, options("Conv2D", **attributes))


@pytest.mark.product
@in_one_model()
@some.few
@given(some.images(), some.channels, st.sampled_from([1, 3]), st.integers(1, 2), some.paddings)
def test_common_conv_2d_with_a_residual(net, shape, outputs, size, stride, padding):
    x = net.input((shape[0], shape[1] + 2, shape[2] + 2, shape[3]))
    attributes = options("Conv2D", padding=padding, strideH=stride, strideW=stride)
    branches = [
        net.op(
            "CONV_2D",
            [x, filters(net, (outputs, size, size, shape[3])), net.values(outputs)],
            attributes,
        )
        for _ in range(2)
    ]
    net.op("RELU", [net.op("ADD", branches, options("Add"))])


@pytest.mark.product
@in_one_model()
@some.few
@given(some.images((3, 3), st.sampled_from([16, 24, 64])), some.channels, some.paddings)
def test_3x3_conv_2d_that_suits_winograd(net, shape, outputs, padding):
    operands = [net.input(shape), filters(net, (16 + outputs, 3, 3, shape[3]))]
    attributes = options("Conv2D", padding=padding, strideH=1, strideW=1)
    net.op("CONV_2D", [*operands, net.values(16 + outputs)], attributes)


@pytest.mark.product
@in_one_model()
@given(sliding_windows(st.sampled_from([2, 1, 3, 4, 8])), st.integers(2, 4), st.integers(1, 5))
def test_grouped_conv_2d(net, window, groups, outputs_per_group):
    (*image, depth), size, attributes = window
    outputs = groups * outputs_per_group
    x = net.input((*image, depth * groups))
    operands = [x, filters(net, (outputs, *size, depth)), net.values(outputs)]
    net.op("CONV_2D", operands, options("Conv2D", **attributes))


@pytest.mark.product
@in_one_model()
@given(sliding_windows(), st.sampled_from([1, 1, 2, 3]))
def test_depthwise_conv_2d(net, window, multiplier):
    shape, size, attributes = window
    outputs = shape[3] * multiplier
    operands = [net.input(shape), net.values((1, *size, outputs)) / 8, net.values(outputs)]
    attributes = options("DepthwiseConv2D", depthMultiplier=multiplier, **attributes)
    net.op("DEPTHWISE_CONV_2D", operands, attributes)


@pytest.mark.product
def test_filters_and_biases_may_be_inputs():
    net = Net()
    x = net.input((2, 6, 7, 5))
    strides = {"strideH": 1, "strideW": 2}
    net.op("CONV_2D", [x, net.input((6, 3, 2, 5)), net.input(6)], options("Conv2D", **strides))
    depthwise = options("DepthwiseConv2D", depthMultiplier=1, **strides)
    net.op("DEPTHWISE_CONV_2D", [x, net.input((1, 3, 2, 5)), net.input(5)], depthwise)
    net.op("FULLY_CONNECTED", [x, net.input((3, 35)), net.input(3)], options("FullyConnected"))
    check(net)


@pytest.mark.product
@in_one_model()
@given(some.images(), some.channels, some.pairs(1, 4), some.pairs(1, 3), st.data())
def test_transpose_conv(net, shape, outputs, size, stride, data):
    padding = data.draw(some.paddings)
    target = []
    for pixels, taps, step in zip(shape[1:3], size, stride, strict=True):
        # Several output sizes convolve to the same input size.
        least = (pixels - 1) * step + (taps if padding == VALID else 1)
        target.append(least + data.draw(st.integers(0, step - 1)))
    operands = [
        [shape[0], *target, outputs],
        filters(net, (outputs, *size, shape[3])),
        net.input(shape),
    ]
    if data.draw(st.booleans()):
        operands.append(net.values(outputs))
    attributes = options(
        "TransposeConv",
        padding=padding,
        strideH=stride[0],
        strideW=stride[1],
        fusedActivationFunction=data.draw(some.activations),
    )
    net.op("TRANSPOSE_CONV", operands, attributes, like=2)


@pytest.mark.product
def test_transpose_conv_whose_filter_tiles_the_output():
    net = Net()
    operands = [[2, 10, 12, 3], net.values((3, 2, 3, 6)), net.input((2, 5, 4, 6)), net.values(3)]
    net.op("TRANSPOSE_CONV", operands, options("TransposeConv", strideH=2, strideW=3), like=2)
    check(net)


@pytest.mark.product
@pytest.mark.parametrize(
    ("padding", "size", "target"),
    [(SAME, (2, 3), (8, 18)), (SAME, (4, 5), (8, 18)), (VALID, (3, 4), (9, 19))],
)
def test_mediapipe_transpose_conv_with_bias(padding, size, target):
    """The builtin kernels lack this operator. At these sizes it equals TRANSPOSE_CONV."""
    custom, builtin = Net(), Net()
    x, weights, bias = (custom.values(shape) for shape in [(1, 4, 6, 5), (3, *size, 5), 3])
    attributes = struct.pack("<3i", padding + 1, 3, 2)
    custom.custom("Convolution2DTransposeBias", [custom.feed(x), weights, bias], attributes)
    attributes = options("TransposeConv", padding=padding, strideH=2, strideW=3)
    builtin.op(
        "TRANSPOSE_CONV", [[1, *target, 3], weights, builtin.feed(x), bias], attributes, like=2
    )

    session = Delegated(custom.serialize())
    session.assert_whole()
    assert_all_close(session([x]), Session(builtin.serialize())([x]))


@pytest.mark.product
@in_one_model()
@given(
    some.shapes(1, 4), some.channels, some.channels, some.activations, st.booleans(), st.booleans()
)
def test_fully_connected(net, shape, depth, outputs, activation, keep_rank, biased):
    x = net.input((*shape[1:], depth))
    operands = [x, filters(net, (outputs, depth)), net.values(outputs) if biased else None]
    attributes = options(
        "FullyConnected", fusedActivationFunction=activation, keepNumDims=keep_rank
    )
    net.op("FULLY_CONNECTED", operands, attributes)


@pytest.mark.product
@in_one_model(resolver=BUILTIN)  # tflite-runtime's reference kernel skips some batches
@given(
    some.broadcast_shapes(max_rank=3),
    st.tuples(*[some.channels] * 3),
    st.tuples(*[st.booleans()] * 3),
)
def test_batch_matmul(net, batches, sizes, flags):
    (m, k, n), (flip_left, flip_right, constant) = sizes, flags
    if not IS_LITERT and batches[0] and batches[1][-1:] == (1,):
        flip_left = False  # tflite-runtime merges the batches first, and leaves results at zero
    left = net.input((*batches[0], *((k, m) if flip_left else (m, k))))
    make_right = net.values if constant else net.input
    right = make_right((*batches[1], *((n, k) if flip_right else (k, n))))
    net.op("BATCH_MATMUL", [left, right], options("BatchMatMul", adjX=flip_left, adjY=flip_right))


def pool_options(size, stride, **attributes):
    height, width = size
    strides = {"strideH": stride[0], "strideW": stride[1]}
    return options("Pool2D", filterHeight=height, filterWidth=width, **strides, **attributes)


@in_one_model()
@given(some.pairs(1, 5), some.pairs(1, 3), some.paddings, some.activations, st.data())
def test_pools(net, size, stride, padding, activation, data):
    x = net.input(data.draw(some.images(size if padding == VALID else (1, 1))))
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        net.op(
            name,
            [x],
            pool_options(size, stride, padding=padding, fusedActivationFunction=activation),
        )


@in_one_model()
@given(some.images())
def test_global_pools(net, shape):
    x = net.input(shape)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        net.op(name, [x], pool_options(shape[1:3], (1, 1), padding=VALID))


@pytest.mark.product
@pytest.mark.parametrize("fill", [0, -1.5])
def test_padding_before_a_window_keeps_its_value(fill):
    net = Net()
    margins = [[0, 0], [2, 1], [0, 3], [0, 0]]
    x = net.op("PADV2", [net.input((1, 7, 6, 4)), margins, np.float32(fill)])
    attributes = {"padding": SAME, "strideH": 2, "strideW": 1}
    net.op("CONV_2D", [x, net.values((8, 3, 3, 4)), net.values(8)], options("Conv2D", **attributes))
    depthwise = options("DepthwiseConv2D", depthMultiplier=1, **{**attributes, "padding": VALID})
    net.op("DEPTHWISE_CONV_2D", [x, net.values((1, 3, 3, 4)), net.values(4)], depthwise)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        net.op(name, [x], pool_options((3, 3), (2, 2), padding=SAME))
    check(net)
