"""3-D convolutions."""

import pytest

from clpace_models.tflite_writer import options
from tflite.harness import RELU, SAME, Net, check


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
