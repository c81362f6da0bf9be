"""3-D convolutions and pools."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.lib.stride_tricks import sliding_window_view

from clpace_models.tflite_writer import Quantization, options
from tflite.harness import RELU, SAME, Delegated, Net, assert_close, check


@pytest.mark.product
def test_conv_3d_and_its_transpose():
    net = Net()
    strides = {"strideD": 2, "strideH": 1, "strideW": 3}
    dilations = {"dilationDFactor": 1, "dilationHFactor": 2, "dilationWFactor": 3}
    window = options("Conv3D", padding=SAME, fusedActivationFunction=RELU, **strides, **dilations)
    shape = [2, 6, 5, 8, 4]
    x = net.op("CONV_3D", [net.input(shape), net.values((3, 2, 2, 4, 8)), net.values(8)], window)
    operands = [shape, net.values((3, 2, 2, 4, 8)), x, net.values(4)]
    net.op("CONV_3D_TRANSPOSE", operands, window, like=2)
    check(net)


def pool_attributes(sizes, strides, padding):
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.String("data_format", "NDHWC")
        builder.String("padding", padding)
        for name, values in ("ksize", sizes), ("strides", strides):
            builder.Key(name)
            builder.TypedVectorFromElements(values)
    return bytes(builder.Finish())


def test_pools_against_numpy():
    """The stock interpreter has no kernels for them."""
    net = Net()
    floats, steps = (
        net.input((2, 5, 6, 7, 4)),
        net.input((2, 5, 6, 7, 4), np.int8, Quantization(1, 3)),
    )
    net.custom("MaxPool3D", [floats], pool_attributes([1, 3, 2, 4, 1], [1, 2, 1, 3, 1], "VALID"))
    net.custom("AvgPool3D", [steps], pool_attributes([1, 3, 2, 4, 1], [1, 2, 1, 3, 1], "SAME"))
    session = Delegated(net.serialize())
    session.assert_whole()
    largest, mean = session(net.feeds)

    def windows(x):
        return sliding_window_view(x, (3, 2, 4), (1, 2, 3))[:, ::2, :, ::3]

    assert_close(largest, windows(net.feeds[0]).max((5, 6, 7)), 0)
    margins = [(0, 0), (1, 1), (0, 1), (1, 2), (0, 0)]
    padded = np.pad(np.float64(net.feeds[1]), margins, constant_values=np.nan)
    assert np.abs(mean - np.nanmean(windows(padded), (5, 6, 7))).max() <= 0.501


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        (pool_attributes([1, 2, 2, 2, 2], [1] * 5, "SAME"), "ksize [1,2,2,2,2] is not for depth"),
        (pool_attributes([1] * 5, [1, 0, 1, 1, 1], "SAME"), "strides [1,0,1,1,1] is not for depth"),
        (bytes(flexbuffers.Dumps({"padding": 1})), "attribute padding is missing"),
    ],
    ids=["channels", "no stride", "no text"],
)
def test_a_pool_with_other_attributes_is_declined(attributes, reason):
    net = Net()
    net.custom("MaxPool3D", [net.input((1, 4, 4, 4, 4))], attributes)
    assert reason in Delegated(net.serialize()).left()[0][1]
