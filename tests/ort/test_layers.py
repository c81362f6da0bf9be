"""Convolutions, pools, matrix products, normalizations and resizing."""

import numpy as np
import onnxruntime
import pytest

from forced_variant import launches
from ort.harness import Net, check_node, floats, integers, weights

COORDINATE_MODES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


@pytest.mark.product
@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        (
            (2, 5, 9, 11),
            (7, 5, 3, 2),
            {"strides": [2, 1], "dilations": [1, 3], "pads": [0, 2, 1, 3]},
        ),
        ((1, 6, 8, 7), (9, 2, 3, 3), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ((1, 5, 8, 7), (10, 1, 2, 4), {"group": 5, "auto_pad": "SAME_UPPER"}),
        ((2, 3, 17), (5, 3, 4), {"strides": [3], "pads": [2, 1]}),
        ((1, 3, 231, 231), (45, 3, 3, 3), {"strides": [2, 2]}),
        ((1, 3, 231, 231), (45, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ],
)
@pytest.mark.parametrize("fed", [1, 3], ids=["constant weights", "fed weights"])
def test_conv(image, filters, attributes, fed):
    check_node("Conv", floats(*image), weights(*filters), floats(filters[0]), fed=fed, **attributes)


@pytest.mark.product
@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ((2, 4, 3, 5), (4, 3, 2, 2), {"strides": [2, 2]}),
        ((1, 4, 3, 5), (4, 3, 3, 2), {"strides": [2, 3], "pads": [1, 0, 2, 1], "group": 2}),
        ((1, 4, 3, 5), (4, 1, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1], "group": 4}),
        ((1, 4, 3, 5), (4, 3, 3, 3), {"strides": [3, 2], "output_padding": [2, 1]}),
        ((1, 4, 3, 5), (4, 3, 3, 3), {"strides": [2, 2], "output_shape": [6, 10]}),
        ((1, 4, 3, 5), (4, 3, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 4, 3, 5), (4, 3, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((2, 4, 6), (4, 3, 3), {"strides": [2], "dilations": [2], "pads": [1, 2]}),
    ],
)
def test_conv_transpose(image, filters, attributes):
    bias = floats(filters[1] * attributes.get("group", 1))
    check_node("ConvTranspose", floats(*image), weights(*filters), bias, **attributes)


@pytest.mark.skipif(onnxruntime.__version__.startswith("1.24."), reason="its CPU provider lacks it")
def test_deformable_conv():
    offsets, mask = floats(2, 24, 3, 6), floats(2, 12, 3, 6)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    net = Net()
    operands = net.input(floats(2, 8, 7, 6)), weights(6, 4, 3, 2), offsets, floats(6), mask
    net.add("DeformConv", *operands, group=2, offset_group=2, **window)
    net.check()


def test_col2im_keeps_an_infinity_in_its_place():
    blocks = floats(2, 18, 12)
    blocks[0, 0, 0] = np.inf
    check_node("Col2Im", blocks, [6, 9], [3, 2], strides=[2, 3], pads=[0, 0, 1, 2])


@pytest.mark.parametrize(
    ("op", "options"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [3], "strides": [2], "pads": [1, 2]},
        {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 1], "ceil_mode": 1},
        {"kernel_shape": [2, 3], "dilations": [2, 1], "pads": [1, 1, 0, 2]},
        {"kernel_shape": [2, 4], "strides": [1, 2], "auto_pad": "SAME_LOWER"},
        {"kernel_shape": [2, 3, 2], "strides": [2, 1, 2], "pads": [1, 1, 0, 0, 2, 1]},
    ],
)
def test_pool(op, options, window):
    if options and len(window["kernel_shape"]) == 3 and onnxruntime.__version__.startswith("1.24."):
        pytest.skip("this CPU provider miscounts the padding of 3-D windows")
    check_node(op, floats(2, 5, *[7, 9, 4][: len(window["kernel_shape"])]), **window, **options)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("height", [1, 2])
def test_window_larger_than_the_input(op, height):
    net = Net()
    net.add(
        op, net.input(floats(1, 5, height, 9), list("nchw")), kernel_shape=[3, 3], strides=[2, 2]
    )
    net.check()


def test_max_pool_of_bytes():
    image = integers(1, 3, 5, 5, low=-128, high=127, dtype=np.int8)
    check_node("MaxPool", image, kernel_shape=[2, 2], pads=[1, 1, 1, 1])


@pytest.mark.product
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((2, 4, 5), (5, 3)),
        ((2, 1, 3, 4, 5), (3, 1, 5, 6)),
        ((3, 0), (0, 2)),
    ],
)
@pytest.mark.parametrize("fed", [1, 2])
def test_matmul(left, right, fed):
    check_node("MatMul", floats(*left), floats(*right), fed=fed)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_follows_its_opset(op, opset):
    check_node(op, floats(2, 5, 3), axis=1, opset=opset)


@pytest.mark.product
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc, bchw -> bqhw", [(2, 3, 5), (2, 5, 4, 2)]),
        ("...ij,...jk", [(2, 1, 4, 5), (1, 3, 5, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ij,k->ki", [(2, 3), (4,)]),
        ("ij,ij->", [(2, 3), (2, 3)]),
        ("ba", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    check_node("Einsum", *(floats(*shape) for shape in shapes), fed=len(shapes), equation=equation)


@pytest.mark.parametrize("centered", [True, False], ids=["layer", "RMS"])
def test_spelled_out_normalization_is_one_launch(centered):
    net = Net(11)
    x = net.input(floats(2, 3, 40) * 500 + 100)  # The squares would overflow fp16.
    if centered:
        x = net.add("Sub", x, net.add("ReduceMean", x, axes=[-1]))
    variance = net.add("ReduceMean", net.add("Pow", x, 2.0), axes=[-1])
    deviation = net.add("Sqrt", net.add("Add", variance, 3e4))
    net.add("Mul", net.add("Div", x, deviation), floats(40))
    assert launches(net.check(optimize=False)) == 1
    net.check(optimize=False, precision="fp16", tolerance=2e-3)


def test_group_normalization():
    check_node(
        "GroupNormalization", floats(2, 6, 3, 5), floats(6), floats(6), num_groups=3, opset=21
    )


@pytest.mark.parametrize("size", [(7, 8), (1, 1), (2, 5)])
@pytest.mark.parametrize("coordinates", COORDINATE_MODES)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_to_size(mode, coordinates, size):
    region = [0, 0, 0.1, -0.2, 1, 1, 0.8, 1.1] if coordinates == "tf_crop_and_resize" else None
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    check_node("Resize", floats(1, 3, 5, 3), region, None, [1, 3, *size], **attributes)


@pytest.mark.parametrize("size", [(7, 8), (1, 1)])
@pytest.mark.parametrize("coordinates", COORDINATE_MODES[:-1])
def test_resize_with_channels_last(coordinates, size):
    attributes = {"mode": "linear", "coordinate_transformation_mode": coordinates}
    check_node("Resize", floats(1, 3, 5, 3), None, None, [1, *size, 3], **attributes)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "tf_half_pixel_for_nn"])
def test_nearest_pixel(coordinates, rounding):
    attributes = {"nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
    check_node("Resize", floats(1, 2, 6, 8), np.float32([]), [1, 1, 2, 0.5], opset=11, **attributes)


def test_scale_that_changes_no_size():
    check_node("Resize", floats(1, 3, 5, 3), None, [1, 1, 1.1, 1.1], mode="linear")


def test_resize_other_ranks_and_types():
    check_node("Resize", floats(1, 2, 3, 4, 5), None, [1, 1, 2, 1.5, 0.6], mode="linear")
    check_node("Resize", integers(2, 3, 4, dtype=np.int8), None, [2, 1, 1.5])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(mode):
    image = floats(1, 2, 6, 5)
    check_node("Upsample", image, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    check_node("Upsample", image, [1, 1, 2, 1.5], mode=mode, opset=9)
    check_node("Resize", image, [1, 1, 0.6, 1.5], mode=mode, opset=10)


@pytest.mark.usefixtures("without_blocks")
def test_activations_and_transposes_cost_no_launch():
    net = Net()
    x = net.add("Transpose", net.input(floats(1, 6, 6, 8)), perm=[0, 3, 1, 2])
    x = net.add("Clip", net.add("Conv", x, weights(8, 8, 3, 3), floats(8)), 0.0, 6.0)
    x = net.add("Conv", x, weights(8, 8, 1, 1))
    net.add("Transpose", net.add("Mul", x, net.add("Sigmoid", x)), perm=[0, 2, 3, 1])
    assert launches(net.check(optimize=False)) == 2
