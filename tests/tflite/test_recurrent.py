"""LSTMs, RNNs and SVDF, over several calls."""

import numpy as np
import pytest

from clpace_models.tflite_writer import Quantization, options
from tflite.harness import (
    NONE,
    RELU,
    RELU6,
    TANH,
    Delegated,
    Net,
    Session,
    assert_all_close,
    check,
)

FEATURES = 12
CALLS = 3


def floats(net):
    """Makes weights that keep a gate's sum near 1."""
    return lambda *shape: net.values(shape) / np.float32(2 * shape[-1] ** 0.5)


def integers(net, dtype, scale, most=127):
    return lambda *shape: net.constant(
        net.random.integers(-most, most + 1, shape).astype(dtype), Quantization(scale)
    )


def lstm_weights(matrix, vector, size, *, bias=None, coupled=False, peepholes=False, hidden=None):
    """An LSTM's 17 weights and biases. A `hidden` size brings a projection."""
    bias = bias or vector

    def gates(make, *shape, count=4):
        return [None if coupled else make(*shape), *(make(*shape) for _ in range(count - 1))]

    return [
        *gates(matrix, size, FEATURES),
        *gates(matrix, size, hidden or size),
        *(gates(vector, size, count=3) if peepholes else [None] * 3),
        *gates(bias, size),
        *([matrix(hidden, size), bias(hidden)] if hidden else [None] * 2),
    ]


def add_lstm(net, x, batch, size, *, matrix=None, norms=False, table=None, **kind):
    make = floats(net)
    operands = [x, *lstm_weights(matrix or make, make, size, **kind)]
    operands += [net.variable((batch, kind.get("hidden", size))), net.variable((batch, size))]
    operands += [net.values(size) if norms else None for _ in range(4)]
    table = table or options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    is_step = type(table).__name__.startswith("LSTM")
    return net.op("LSTM" if is_step else "UNIDIRECTIONAL_SEQUENCE_LSTM", operands, table)


def rnn_weights(net, batch, size):
    make = floats(net)
    return [make(size, FEATURES), make(size, size), make(size), net.variable((batch, size))]


def add_integer_lstm(net, x, batch, size, *, clip=0.0, **kind):
    weights = lstm_weights(
        integers(net, np.int8, 0.004),
        integers(net, np.int16, 3e-5, 30_000),
        size,
        bias=integers(net, np.int32, 1e-4, 9000),
        **kind,
    )
    levels = Quantization(0.011 if "hidden" in kind else 0.007, -9)
    states = [
        net.variable((batch, kind.get("hidden", size)), np.int8, levels),
        net.variable((batch, size), np.int16, Quantization(2.0**-12)),
    ]
    table = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=clip, projClip=clip
    )
    operands = [x, *weights, *states, *[None] * 4]
    y = net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, table, quantization=levels)
    inner = [*[Quantization(2.0**-12)] * 4, Quantization(0.007, -9)]
    net.writer.operators[-1].intermediates = [
        net.writer.tensor((0,), np.int8, None, quantization) for quantization in inner
    ]
    return y


def time_loops(session):
    return [kernel["name"] for kernel in session.reports()[0]["kernels"]].count("recurrence")


def test_lstms_in_one_launch():
    net = Net()
    add_lstm(net, net.input((2, 5, FEATURES)), 2, 16)
    clipped = {"fusedActivationFunction": RELU6, "cellClip": 0.6, "projClip": 0.3}
    table = options("UnidirectionalSequenceLSTM", timeMajor=True, **clipped)
    kind = {"coupled": True, "peepholes": True, "hidden": 7}
    add_lstm(net, net.input((5, 3, FEATURES)), 3, 18, table=table, **kind)
    assert time_loops(check(net, calls=CALLS)) == 2


def test_a_normalized_lstm_cell():
    net = Net()
    table = options("LSTM", fusedActivationFunction=TANH)
    add_lstm(net, net.input((2, FEATURES)), 2, 16, norms=True, table=table)
    check(net, calls=CALLS)


@pytest.mark.parametrize("second_input", ["none", "backward", "weighted"])
def test_both_directions(second_input):
    net, batch, size = Net(), 2, 16
    make, weighted = floats(net), second_input == "weighted"
    x = net.input((5, batch, FEATURES))
    second = None if second_input == "none" else net.input((5, batch, FEATURES))
    shared = {"fusedActivationFunction": TANH, "timeMajor": True, "mergeOutputs": weighted}
    count = 1 if weighted else 2

    def more_weights(count):
        return [make(size, FEATURES) if weighted else None for _ in range(count)]

    operands = [x, *lstm_weights(make, make, size), *lstm_weights(make, make, size)]
    operands += [*(net.variable((batch, size)) for _ in range(4)), second, *more_weights(8)]
    table = options("BidirectionalSequenceLSTM", **shared)
    net.op("BIDIRECTIONAL_SEQUENCE_LSTM", operands, table, count=count)
    operands = [x, *rnn_weights(net, batch, size), *rnn_weights(net, batch, size)]
    table = options("BidirectionalSequenceRNN", **shared)
    net.op("BIDIRECTIONAL_SEQUENCE_RNN", [*operands, second, *more_weights(2)], table, count=count)
    check(net, calls=CALLS)


def test_rnns_and_svdf():
    net = Net()
    x, make = net.input((2, FEATURES)), floats(net)
    net.op("RNN", [x, *rnn_weights(net, 2, 16)], options("RNN", fusedActivationFunction=TANH))
    operands = [net.input((2, 5, FEATURES)), *rnn_weights(net, 2, 16)]
    table = options("SequenceRNN", fusedActivationFunction=TANH)
    net.op("UNIDIRECTIONAL_SEQUENCE_RNN", operands, table)
    operands = [x, make(16, FEATURES), make(16, 3), make(8), net.variable((2, 48))]
    net.op("SVDF", operands, options("SVDF", rank=2, fusedActivationFunction=RELU))
    check(net, calls=CALLS + 1)


def test_int8_weights_act_as_the_floats_that_they_stand_for():
    scale = np.float32(0.004)
    hybrid, plain = Net(), Net()
    matrices = {
        hybrid: integers(hybrid, np.int8, scale),
        plain: lambda *shape: np.float32(plain.random.integers(-127, 128, shape)) * scale,
    }
    for net, matrix in matrices.items():
        add_lstm(net, net.input((2, 5, FEATURES)), 2, 16, matrix=matrix)
    session = Delegated(hybrid.serialize())
    session.assert_whole()
    results = session(hybrid.feeds)
    assert_all_close(results, Session(plain.serialize())(plain.feeds), 4e-3)
    # The CPU also rounds the inputs and the hidden state to 8 bits.
    assert_all_close(results, Session(hybrid.serialize())(hybrid.feeds), 3e-2)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_int8_lstms_are_exact(precision):
    net = Net()
    x = net.input((2, 9, FEATURES), np.int8, Quantization(0.02, 5))
    add_integer_lstm(net, x, 2, 18)
    add_integer_lstm(net, x, 2, 18, clip=0.9, coupled=True, peepholes=True, hidden=18)
    session, cpu = Delegated(net.serialize(), precision=precision), Session(net.serialize())
    session.assert_whole()
    assert time_loops(session) == 2
    states = [index for index, tensor in enumerate(net.writer.tensors) if tensor.isVariable]
    for _ in range(CALLS):
        assert_all_close(session(net.feeds), cpu(net.feeds))
        assert_all_close(*(map(each.interpreter.get_tensor, states) for each in (session, cpu)))


def test_int8_svdf():
    net = Net()
    operands = [
        net.input((2, FEATURES), np.int8, Quantization(0.02, 5)),
        integers(net, np.int8, 0.004)(16, FEATURES),
        integers(net, np.int16, 2e-4, 3000)(16, 3),
        integers(net, np.int32, 4e-8, 10**7)(8),
        net.variable((2, 48), np.int16, Quantization(2e-4)),
    ]
    table = options("SVDF", rank=2, fusedActivationFunction=RELU)
    net.op("SVDF", operands, table, quantization=Quantization(0.03, -20))
    check(net, calls=CALLS + 1)


def test_an_lstm_without_an_activation_is_declined():
    net = Net()
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=NONE)
    add_lstm(net, net.input((2, 5, FEATURES)), 2, 16, table=table)
    assert Delegated(net.serialize()).left() == [
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "it has no activation")
    ]
