"""Products of 8-bit tensors. Every scale is a power of two, so the answers must be exact."""

import numpy as np
import pytest

from ort.harness import Net, floats, integers

SPLIT = "prologues,integer tile_rows=2 tile_columns=8 row_items=8 column_items=2 split=4,integer"


def stored(dtype, *shape):
    return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype)


def pixels(net, zero_point, *shape):
    x = net.input(stored(zero_point.dtype, *shape))
    return net.add("DequantizeLinear", x, 2.0**-4, zero_point)


def per_tensor(net, zero_point, *shape):
    return net.add("DequantizeLinear", stored(zero_point.dtype, *shape), 2.0**-9, zero_point)


def per_channel(net, *shape, axis=0):
    scales = np.float32(2.0 ** integers(shape[axis], low=-10, high=-8))
    return net.add("DequantizeLinear", stored(np.int8, *shape), scales, axis=axis)


def requantized(net, x, zero_point):
    steps = net.add("QuantizeLinear", x, 2.0**-4, zero_point)
    return net.add("DequantizeLinear", steps, 2.0**-4, zero_point)


def single_products(net):
    """Returns the results, each of which takes one launch of a product."""
    shallow = pixels(net, np.uint8(3), 2, 3, 9, 7)
    odd = pixels(net, np.int8(-128), 1, 21, 6, 5)
    padded = {"pads": [1, 2, 0, 1], "strides": [2, 1]}
    return [
        net.add("Conv", shallow, per_tensor(net, np.uint8(201), 10, 3, 3, 3), **padded),
        net.add("Conv", odd, per_channel(net, 13, 21, 3, 2), dilations=[1, 2], **padded),
        net.add("Conv", odd, per_tensor(net, np.int8(-77), 15, 7, 2, 2), group=3, **padded),
        net.add("ConvTranspose", odd, per_channel(net, 21, 6, 3, 3, axis=1), strides=[2, 3]),
        net.add("MatMul", pixels(net, np.int8(127), 2, 3, 5, 18), per_channel(net, 18, 9, axis=1)),
        net.add(
            "MatMul", pixels(net, np.uint8(0), 2, 3, 5, 18), per_tensor(net, np.uint8(9), 3, 18, 7)
        ),
    ]


def fused_products(net):
    """A depthwise prologue, merged siblings, and a concatenation: four launches of products."""
    zero = np.uint8(100)
    x = pixels(net, np.int8(5), 1, 24, 7, 6)
    x = requantized(net, net.add("Conv", x, per_channel(net, 24, 1, 3, 3), group=24), zero)
    x = requantized(net, net.add("Conv", x, per_channel(net, 16, 24, 1, 1)), zero)
    siblings = [
        net.add("Conv", x, per_channel(net, 32, 16, 1, 1)),
        net.add("Conv", x, per_channel(net, 20, 16, 3, 3), pads=[1] * 4),
    ]
    x = requantized(net, net.add("Concat", *siblings, axis=1), np.int8(-20))
    pooled = net.add("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
    joined = net.add("Concat", x, pooled, axis=1)
    x = requantized(net, net.add("Conv", joined, per_channel(net, 7, 104, 1, 1)), zero)
    return [net.add("Conv", x, per_tensor(net, np.int8(0), 5, 7, 1, 1))]


def check_exact(*builders):
    """Returns the report's entries for the products."""
    net = Net()
    results = [result for build in builders for result in build(net)]
    report = net.check(*results, optimize=False, tolerance=0)
    return [kernel for kernel in report["kernels"] if "tile_rows" in kernel["variant"]]


@pytest.mark.product
def test_any_variant_reads_bytes():
    check_exact(fused_products)


@pytest.mark.needs_fp32
def test_untuned_products_are_integer():
    products = check_exact(single_products, fused_products)
    assert len(products) == 10
    # A GPU may share a prologue through local memory, which the integer kernel does not.
    assert {kernel["name"] for kernel in products if "parts" not in kernel} == {"integer"}


def test_split_planes_and_prologues(monkeypatch):
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", SPLIT)
    products = check_exact(single_products, fused_products)
    assert {kernel["name"] for kernel in products} == {"integer"}
    assert sum(kernel["variant"].endswith("split=4") for kernel in products) >= 6
    assert any("parts" in kernel for kernel in products)


def test_float_weights_stay_floats():
    net = Net()
    net.add("Conv", pixels(net, np.uint8(3), 1, 8, 5, 5), floats(8, 8, 3, 3))
    assert "integer" not in [kernel["name"] for kernel in net.check(optimize=False)["kernels"]]


def test_rounded_and_clipped_floats_keep_a_nan():
    x = floats(1, 8, 4, 4, low=-200, high=200)
    x[0, 3, 1, 2] = np.nan
    net = Net()
    whole = net.add("Clip", net.add("Round", net.input(x)), -128.0, 127.0)
    product = net.add("Conv", whole, np.float32(integers(8, 8, 1, 1, low=1)))
    net.check(product, optimize=False, tolerance=0)
