"""RNN, GRU and LSTM: in one launch, and step by step."""

import numpy as np
import pytest

import clpace
from ort.harness import (
    Net,
    assert_same,
    cpu_session,
    floats,
    integers,
    mixed_session,
    opencl_session,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def add_layer(net, op, x, size, *, lengths=None, peepholes=False, outputs=None, **attributes):
    """Adds a layer with biases, whose input and first states arrive at run time."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    sums = GATES[op] * size
    states = [floats(directions, x.shape[1], size) * sign for sign in (1, -1)]
    if attributes.get("layout"):
        x, *states = (np.ascontiguousarray(each.swapaxes(0, 1)) for each in (x, *states))
    operands = [
        net.input(x),
        floats(directions, sums, x.shape[2]) / 3,
        floats(directions, sums, size) / np.float32(2 * size**0.5),
        floats(directions, 2 * sums) / 2,
        None if lengths is None else net.input(np.int32(lengths)),
        net.input(states[0]),
    ]
    if op == "LSTM":
        operands += [net.input(states[1]), floats(directions, 3 * size) if peepholes else None]
    outputs = outputs or (3 if op == "LSTM" else 2)
    return net.add(op, *operands, outputs=outputs, hidden_size=size, **attributes)


def variants(report):
    return [kernel["name"] for kernel in report["kernels"] if kernel["nodes"]]


def test_a_small_layer_takes_two_launches():
    net = Net()
    add_layer(net, "LSTM", floats(7, 2, 12), 16, outputs=1, direction="bidirectional")
    assert variants(net.check())[1:] == ["recurrence"]


def test_options_in_one_launch(monkeypatch):
    monkeypatch.setenv("CLPACE_FORCE_VARIANT", "recurrence group=32")  # a CPU would pick 1
    net, x = Net(), floats(5, 3, 12)
    both = {"direction": "bidirectional", "lengths": [5, 0, 2]}
    outputs = [
        *add_layer(net, "LSTM", x, 37, peepholes=True, clip=1.5, **both),
        *add_layer(net, "GRU", x, 7, direction="reverse"),
        *add_layer(net, "GRU", x, 7, linear_before_reset=1),
    ]
    assert variants(net.check(*outputs)).count("recurrence") == 3


def test_a_large_layer_goes_step_by_step():
    net = Net()
    add_layer(net, "LSTM", floats(3, 2, 12), 260, direction="bidirectional", input_forget=1)
    assert "recurrence" not in variants(net.check())


def test_each_direction_has_its_own_activation():
    net = Net()
    activations = {"activations": ["LeakyRelu", "Softsign"], "activation_alpha": [0.3, 0.0]}
    add_layer(net, "RNN", floats(4, 2, 12), 16, direction="bidirectional", **activations)
    net.check()


def test_batch_first_layout():
    """The CPU provider lacks it."""
    nets = [Net(), Net()]
    for layout, net in enumerate(nets):
        add_layer(net, "GRU", floats(5, 3, 12), 7, linear_before_reset=1, layout=layout)
    sequence, last = cpu_session(nets[0].model()).run(None, nets[0].feeds)
    ours = opencl_session(nets[1].model()).run(None, nets[1].feeds)
    np.testing.assert_allclose(ours[0], sequence.transpose(2, 0, 1, 3), atol=1e-5)
    np.testing.assert_allclose(ours[1], last.swapaxes(0, 1), atol=1e-5)


def test_a_length_out_of_range_fails_the_run():
    net = Net()
    add_layer(net, "RNN", floats(4, 2, 12), 16, lengths=[4, 1], outputs=1)
    session = opencl_session(net.model())
    for length in (5, -1):
        with pytest.raises(Exception, match="out of range"):
            session.run(None, net.feeds | {"input1": np.int32([1, length])})
    assert_same(session, cpu_session(net.model()), net.feeds)


def test_a_parameter_without_an_agreed_default_is_declined():
    net = Net()
    add_layer(net, "GRU", floats(4, 2, 12), 16, activations=["Sigmoid", "ThresholdedRelu"])
    with pytest.raises(clpace.Error, match="ambiguous"):
        mixed_session(net.model())


@pytest.mark.parametrize(("dtype", "zero_point", "axes"), [("i1", 0, (2, 64)), ("u1", 120, (2,))])
def test_quantized_weights_act_as_the_floats_that_they_stand_for(dtype, zero_point, axes):
    quantized, plain = Net(), Net()
    x, scales = floats(7, 2, 12), floats(*axes, low=0.004, high=0.008)
    # With more than 7 bits, the CPU's products saturate on AVX2.
    steps = [integers(2, size, 64, low=-63, high=63) for size in (12, 16)]
    levels = [scales, np.full(axes, zero_point, dtype)] * 2
    shared = {"hidden_size": 16, "direction": "bidirectional"}
    operands = [*((each + zero_point).astype(dtype) for each in steps), *[None] * 5, *levels]
    quantized.add(
        "DynamicQuantizeLSTM", quantized.input(x), *operands, domain="com.microsoft", **shared
    )
    weights = [np.float32(each).swapaxes(1, 2) * scales.reshape(2, -1, 1) for each in steps]
    plain.add("LSTM", plain.input(x), *weights, **shared)
    session = opencl_session(quantized.model())
    assert_same(session, opencl_session(plain.model()), plain.feeds)
    # The CPU also rounds the inputs and the hidden state to 8 bits.
    assert_same(session, cpu_session(quantized.model()), plain.feeds, 2e-2)
