"""What the compiler keeps in fp32 of its own accord, so that no run has to be repeated."""

import numpy as np

import clpace
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, weights


def reasons_to_widen(net, *outputs):
    model = net.model(*outputs)
    session = opencl_session(model, optimize=False, precision="fp16")
    assert_same(session, cpu_session(model), net.feeds, 4e-3)
    report = clpace.reports()[-1]
    assert report["repeated_runs"] == 0
    return {entry["reason"] for entry in report["kept_in_fp32"]}


def test_a_sum_of_squares():
    net = Net()
    x = net.input(400 * floats(4, 64))
    net.add("Add", x, net.add("Sqrt", net.add("ReduceSum", net.add("Mul", x, x), [1])))
    assert reasons_to_widen(net)


def test_the_squares_inside_an_operator():
    net = Net()
    net.add("LRN", net.input(300 * floats(1, 8, 4, 4, low=0)), size=3)
    assert reasons_to_widen(net)


def test_a_mask_over_a_whole_row():
    mask = np.zeros((8, 8), np.float32)
    mask[:, 6:] = mask[7] = -1e9
    net = Net()
    scores = net.add("MatMul", net.input(floats(8, 16)), weights(16, 8))
    net.add("Softmax", net.add("Add", scores, net.input(mask)))
    assert reasons_to_widen(net) == {"it may hold a mask"}


def test_the_logarithm_of_a_spectrum_with_faint_bins():
    angles = 2 * np.pi * np.outer(np.arange(32), np.arange(8)) / 32
    samples = 3e4 * np.cos(angles[:, 3]) + 300 * floats(4, 32)
    net = Net()
    x = net.input(np.float32(samples))
    parts = [net.add("MatMul", x, np.float32(wave(angles))) for wave in (np.cos, np.sin)]
    net.add("Log", net.add("Add", *(net.add("Mul", part, part) for part in parts)))
    assert reasons_to_widen(net) == {"it feeds a logarithm"}


def test_weights_that_a_half_would_flush():
    net = Net()
    net.add("MatMul", net.input(1e4 * floats(8, 16)), 1e-7 * weights(16, 8))
    assert reasons_to_widen(net) == {"its weights are tiny"}


def test_an_index_that_passes_through_floats():
    net = Net()
    places = net.add("Cast", net.input(np.int32([2049, 4097, 5001, 3])), to=1)
    index = net.add("Cast", net.add("ReduceMax", net.add("Concat", places, [7.0], axis=0)), to=6)
    net.add("Gather", floats(6000), index)
    assert reasons_to_widen(net) == {"it becomes an integer"}


def test_a_softmax_that_is_spelled_out_keeps_its_product_in_half():
    net = Net()
    scores = net.add("MatMul", net.input(8 * floats(8, 16)), weights(16, 8))
    powers = net.add("Exp", net.add("Sub", scores, net.add("ReduceMax", scores, [1])))
    net.add("Div", powers, net.add("ReduceSum", powers, [1]))
    session = opencl_session(net.model(), optimize=False, precision="fp16")
    assert_same(session, cpu_session(net.model()), net.feeds, 1e-2)
    assert {entry["what"] for entry in clpace.reports()[-1]["kept_in_fp32"]} == {"tensor"}


def test_a_gated_update_of_a_state_that_is_fed_back():
    net = Net()
    x, state = net.input(floats(8, 16)), net.input(floats(8, 8))
    gate = net.add("Sigmoid", net.add("MatMul", x, weights(16, 8)))
    net.add("Add", net.add("Mul", gate, state), gate)
    assert reasons_to_widen(net) == {"it feeds a recurrent state"}
