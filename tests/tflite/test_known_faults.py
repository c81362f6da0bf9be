"""Faults that users of other GPU back ends have met."""

import os
import subprocess
import sys

import numpy as np
import pytest

from clpace_models.tflite_writer import options
from tflite.harness import VALID, Delegated, Net, Session, assert_all_close, check

precisions = pytest.mark.parametrize("precision", ["fp32", "fp16"])


def run_whole(net, **delegate_options):
    session = Delegated(net.serialize(), **delegate_options)
    session.assert_whole()
    return session(net.feeds)


def computed(net, shape, value):
    """A tensor that lives on the device, in its precision, and not in the caller's array."""
    x = net.feed(np.full(shape, value, np.float32))
    return net.op(
        "MAX_POOL_2D", [x], options("Pool2D", strideH=1, strideW=1, filterHeight=2, filterWidth=2)
    )


@precisions
def test_mean_of_many_tens_is_ten(precision):
    net = Net()
    x = computed(net, (1, 112, 112, 32), 10)
    net.op("MEAN", [x, [1, 2]], options("Reducer"))
    whole = options(
        "Pool2D", padding=VALID, strideH=1, strideW=1, filterHeight=112, filterWidth=112
    )
    net.op("AVERAGE_POOL_2D", [x], whole)
    for mean in run_whole(net, precision=precision):
        np.testing.assert_allclose(mean, 10, rtol=1e-6)


@precisions
def test_sums_inside_softmax_and_norms_do_not_overflow(precision):
    count = 2**17  # more than the largest half-precision number
    net = Net()
    x = computed(net, (1, 1, 1, count), 300)
    net.op("SOFTMAX", [x], options("Softmax", beta=1))
    net.op("LOG_SOFTMAX", [x])
    net.op("L2_NORMALIZATION", [x], options("L2Norm"))
    expected = [1 / count, -np.log(count), count**-0.5]
    for result, value in zip(run_whole(net, precision=precision), expected, strict=True):
        np.testing.assert_allclose(result, value, rtol=1e-3)


@pytest.mark.parametrize("other", [(1, 10, 3), (3,)])
def test_mul_broadcasts_a_last_axis_of_one(other):
    net = Net()
    x, y = net.input((1, 10, 1)), net.input(other)
    for operands in ([x, y], [y, x], [x, net.values(other)]):
        net.op("MUL", operands, options("Mul"))
    check(net)


def conv(net, x, depth, outputs, stride=1):
    attributes = options("Conv2D", padding=VALID, strideH=stride, strideW=stride)
    return net.op(
        "CONV_2D", [x, net.values((outputs, 3, 3, depth)), net.values(outputs)], attributes
    )


def test_fusion_keeps_results_that_are_outputs():
    net = Net()
    first = conv(net, net.input((1, 9, 9, 4)), 4, 8)
    activated = net.op("RELU", [first])
    check(net, [first, activated, conv(net, activated, 8, 8)])


def test_an_output_may_be_an_input_or_repeat_another():
    net = Net()
    x = net.input((2, 5))
    y = net.op("TANH", [x])
    check(net, [x, y, net.op("RESHAPE", [x, [2, 5]]), net.op("RESHAPE", [y, [10]]), y])


def test_a_node_may_use_a_tensor_twice():
    net = Net()
    y = conv(net, net.input((1, 6, 6, 4)), 4, 4)
    for kind in ("Add", "Mul", "Sub"):
        net.op(kind.upper(), [y, y], options(kind))
    net.op("BATCH_MATMUL", [y, y], options("BatchMatMul"))
    check(net)


@pytest.mark.parametrize("padding", [0, 1])
def test_nan_in_spare_lanes_and_reused_memory_does_not_leak(padding):
    net = Net()
    x = net.op("TRANSPOSE", [net.input((1, 3, 231, 231)), [0, 2, 3, 1]])
    x = net.op("PAD", [x, [[0, 0], [padding] * 2, [padding] * 2, [0, 0]]])
    wide = conv(net, x, 3, 45, stride=2)
    narrow = conv(net, conv(net, wide, 45, 7, stride=2), 7, 5)
    model = net.serialize([net.op("TRANSPOSE", [wide, [0, 3, 1, 2]]), narrow])

    session = Delegated(model)
    session.assert_whole()
    assert np.isnan(session([np.full_like(net.feeds[0], np.nan)])[1]).all()
    assert_all_close(session(net.feeds), Session(model)(net.feeds))


def test_nan_stays_in_its_own_window():
    net = Net()
    image = net.values((2, 8, 8, 3))
    image[0, 4, 4, 0] = np.nan
    conv(net, conv(net, net.feed(image), 3, 5), 5, 6)
    result = run_whole(net)[0]
    assert np.isnan(result[0]).any()
    assert not np.isnan(result[1]).any()


def test_softmax_over_1001_classes():
    net = Net()
    net.op("SOFTMAX", [net.input((2, 1001))], options("Softmax", beta=1))
    net.op("MEAN", [net.input((1, 30, 30, 8)), [1, 2]], options("Reducer"))
    conv(net, net.input((1, 20, 20, 16)), 16, 32)
    check(net)


def test_work_groups_of_only_12_items():
    """PoCL reads its limit when it is loaded. Other drivers run the test as it is."""
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_softmax_over_1001_classes"]
    environment = {**os.environ, "POCL_MAX_WORK_GROUP_SIZE": "12"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
