"""Faults that users of other GPU back ends have met. test_layers.py has those of single layers."""

import numpy as np
import pytest

from ort.harness import Net, assert_same, check_node, cpu_session, floats, opencl_session, weights

TENS = np.full((1, 32, 112, 112), 10, np.float32)


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("GlobalAveragePool", [], 10),
        ("ReduceMean", [[2, 3]], 10),
        ("InstanceNormalization", [np.ones(32, np.float32), np.full(32, 3, np.float32)], 3),
    ],
)
def test_sums_do_not_overflow_in_fp16(op, operands, expected):
    net = Net()
    net.add(op, net.input(TENS), *operands)
    (result,) = opencl_session(net.model(), precision="fp16").run(None, net.feeds)
    np.testing.assert_allclose(result, expected, rtol=1e-3)


def test_softmax_sum_does_not_overflow_in_fp16():
    net = Net()
    net.add("LogSoftmax", net.input(TENS.reshape(1, -1)))
    (result,) = opencl_session(net.model(), precision="fp16").run(None, net.feeds)
    np.testing.assert_allclose(result, -np.log(TENS.size), rtol=1e-3)


@pytest.mark.parametrize("other", [(1, 10, 3), (3,), ()])
@pytest.mark.parametrize("fed", [1, 2])
def test_either_operand_broadcasts(other, fed):
    check_node("Mul", floats(1, 10, 1), floats(*other), fed=fed)
    check_node("Mul", floats(*other), floats(1, 10, 1), fed=fed)


def test_results_inside_a_fused_chain_are_outputs():
    net = Net()
    first = net.add("Conv", net.input(floats(1, 3, 8, 8)), weights(5, 3, 3, 3))
    activated = net.add("Relu", first)
    net.check(first, activated, net.add("Conv", activated, weights(4, 5, 3, 3)))


def test_output_that_is_an_input_and_operand_used_twice():
    net = Net()
    x = net.input(floats(2, 3))
    copy, square = net.add("Identity", x), net.add("Mul", x, x)
    net.check(x, copy, square, net.add("Concat", square, square, axis=1), optimize=False)


def test_nan_from_an_earlier_run_does_not_leak():
    net = Net()
    x = net.input(floats(1, 3, 31, 31))
    for inputs, outputs in ((3, 45), (45, 7), (7, 5)):
        x = net.add("Conv", x, weights(outputs, inputs, 3, 3), strides=[2, 2], pads=[1, 1, 1, 1])
    session = opencl_session(net.model())
    (poisoned,) = session.run(None, {"input0": np.full((1, 3, 31, 31), np.nan, np.float32)})
    assert np.isnan(poisoned).all()
    assert_same(session, cpu_session(net.model()), net.feeds)
