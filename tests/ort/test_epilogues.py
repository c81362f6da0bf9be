"""Work that looks like a launch of its own, and joins the layer before it."""

import numpy as np
import pytest

import forced_variant
from ort.harness import Net, floats, weights


@pytest.mark.parametrize(("channels", "wider", "value"), [(8, 12, 0.0), (6, 15, -0.5)])
def test_a_shortcut_is_padded_where_it_is_added(channels, wider, value):
    """As in BlazeFace. The lanes that are padding lie over the next pixel, here a NaN."""
    net = Net()
    pixels = floats(2, 3, 5, 7)
    pixels[0, :, 2, 3] = np.nan
    x = net.add("Conv", net.input(pixels), weights(channels, 3, 1, 1))
    padded = net.add("Pad", x, [0, 0, 0, 0, 0, wider - channels, 0, 0], value)
    net.add("Add", net.add("Conv", x, weights(wider, channels, 1, 1)), padded)
    assert forced_variant.launches(net.check(optimize=False)) == 2


def test_a_residual_joins_a_product_of_flattened_pixels():
    """As in ConvNeXt."""
    net = Net()
    x = net.input(floats(1, 5, 3, 8))
    rows = net.add("Reshape", net.add("LayerNormalization", x, floats(8)), [15, 8])
    y = net.add("Reshape", net.add("Gemm", rows, weights(8, 8), floats(8)), [1, 5, 3, 8])
    net.add("Add", net.add("Mul", y, floats(8)), x)
    assert forced_variant.launches(net.check(optimize=False)) == 2
