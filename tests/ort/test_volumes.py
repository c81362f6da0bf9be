"""3-D convolutions. Their pools are in test_layers.py."""

import pytest

from forced_variant import launches
from ort.harness import Net, check_node, floats, weights

WINDOW = {"strides": [2, 1, 3], "dilations": [2, 3, 1], "pads": [3, 0, 1, 1, 2, 0]}


@pytest.mark.product
@pytest.mark.parametrize(
    ("filters", "groups"), [((6, 2, 3, 2, 2), 2), ((4, 1, 3, 2, 2), 4)], ids=["groups", "depthwise"]
)
def test_conv_is_one_launch(filters, groups):
    net = Net()
    x = net.input(floats(2, 4, 7, 6, 8))
    net.add(
        "Relu", net.add("Conv", x, weights(*filters), floats(filters[0]), group=groups, **WINDOW)
    )
    assert launches(net.check(optimize=False)) == 3  # the others change the layout


@pytest.mark.product
@pytest.mark.parametrize(
    "attributes",
    [WINDOW | {"output_padding": [1, 0, 2]}, {"strides": [3, 2, 2]}],
    ids=["gaps", "tiles"],
)
def test_conv_transpose(attributes):
    operands = floats(2, 4, 3, 4, 5), weights(4, 3, 3, 2, 2), floats(3)
    check_node("ConvTranspose", *operands, **attributes)
