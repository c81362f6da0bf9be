import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clpace_models.tflite_writer import options
from tflite import strategies as some
from tflite.harness import Net, check, in_one_model

MODES = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]


@pytest.mark.parametrize("size", [(7, 8), (1, 1)])
def test_bilinear_in_every_mode(size):
    net = Net()
    x = net.input((1, 3, 5, 3))
    for mode in MODES:
        net.op("RESIZE_BILINEAR", [x, size], options("ResizeBilinear", **mode))
    check(net)


@in_one_model()
@given(some.images(), some.pairs(1, 20), st.sampled_from(MODES))
def test_bilinear(net, shape, size, mode):
    net.op("RESIZE_BILINEAR", [net.input(shape), size], options("ResizeBilinear", **mode))


@in_one_model(steps=0)
@given(some.images(), some.pairs(1, 20), some.element_types(np.uint8), st.booleans(), st.booleans())
def test_nearest_neighbor(net, shape, size, element, corners, centres):
    mode = options("ResizeNearestNeighbor", alignCorners=corners, halfPixelCenters=centres)
    net.op("RESIZE_NEAREST_NEIGHBOR", [net.input(shape, *element), size], mode)
